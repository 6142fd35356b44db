# Should stay up when the shop is down, so it runs on the edge.
job "status-page" {
  datacenters = ["fra1", "ams1"]

  constraint {
    attribute = "${node.class}"
    value     = "edge"
  }

  group "page" {
    count = 1

    network {
      port "https" {
        static = 443
      }
    }

    task "page" {
      driver = "docker"

      config {
        image = "shop/status-page:1.4.0"
      }

      resources {
        cpu    = 200
        memory = 128
      }
    }
  }
}
