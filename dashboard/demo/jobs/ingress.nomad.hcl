# Ends TLS on the edge nodes.
job "ingress" {
  datacenters = ["fra1", "ams1"]

  constraint {
    attribute = "${node.class}"
    value     = "edge"
  }

  group "proxy" {
    count = 4

    network {
      port "https" {
        static = 443
      }
    }

    task "proxy" {
      driver = "docker"

      config {
        image = "traefik:v3.2"
      }

      resources {
        cpu    = 4000
        memory = 2560
      }
    }
  }
}
