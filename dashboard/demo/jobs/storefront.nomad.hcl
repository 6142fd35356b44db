# The shop's pages. One copy runs on every general node.
variable "release" {
  type    = string
  default = "7.2.0"
}

job "storefront" {
  datacenters = ["fra1", "ams1"]

  constraint {
    attribute = "${node.class}"
    value     = "general"
  }

  update {
    max_parallel = 9
    auto_revert  = true
  }

  group "web" {
    count = 18

    constraint {
      distinct_hosts = true
    }

    network {
      port "http" {
        to = 3000
      }
    }

    service {
      name     = "storefront"
      port     = "http"
      provider = "nomad"
    }

    task "web" {
      driver = "docker"

      config {
        image = "shop/storefront:${var.release}"
      }

      resources {
        cpu    = 6000
        memory = 4096
      }
    }
  }
}
