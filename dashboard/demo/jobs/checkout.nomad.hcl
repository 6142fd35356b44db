# Baskets and orders.
variable "release" {
  type    = string
  default = "3.8.1"
}

variable "memory" {
  type    = number
  default = 2048
}

job "checkout" {
  priority    = 55
  datacenters = ["fra1", "ams1"]

  constraint {
    attribute = "${node.class}"
    value     = "general"
  }

  update {
    max_parallel      = 2
    progress_deadline = "0s" # wait for room, however long it takes
  }

  group "api" {
    count = 4

    network {
      port "http" {
        to = 8080
      }
    }

    service {
      name     = "checkout"
      port     = "http"
      provider = "nomad"
    }

    task "api" {
      driver = "docker"

      config {
        image = "shop/checkout:${var.release}"
      }

      resources {
        cpu    = 2000
        memory = var.memory
      }
    }
  }
}
