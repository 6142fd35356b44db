# Screens the requests that reach the ingress in Frankfurt.
job "waf" {
  datacenters = ["fra1"]

  constraint {
    attribute = "${node.class}"
    value     = "edge"
  }

  group "filter" {
    count = 2

    constraint {
      distinct_hosts = true
    }

    ephemeral_disk {
      size = 150000 # the requests that it turned away
    }

    task "filter" {
      driver = "docker"

      config {
        image = "shop/waf:1.4.0"
      }

      resources {
        cpu    = 2000
        memory = 640
      }
    }
  }
}
