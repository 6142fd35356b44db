# Products and prices, held in memory.
job "catalog" {
  datacenters = ["fra1", "ams1"]

  constraint {
    attribute = "${node.class}"
    value     = "general"
  }

  group "api" {
    count = 16

    constraint {
      distinct_hosts = true
    }

    network {
      port "http" {
        to = 8080
      }
    }

    service {
      name     = "catalog"
      port     = "http"
      provider = "nomad"
    }

    task "api" {
      driver = "docker"

      config {
        image = "shop/catalog:1.4.0"
      }

      resources {
        cpu    = 7000
        memory = 7168
      }
    }
  }
}
