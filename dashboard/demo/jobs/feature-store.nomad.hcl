# What the recommender knows about each product.
variable "zones" {
  type    = string
  default = "a,b,c"
}

job "feature-store" {
  datacenters = ["fra1", "ams1"]

  constraint {
    attribute = "${node.class}"
    value     = "highmem"
  }

  constraint {
    attribute = "${meta.zone}"
    operator  = "set_contains_any"
    value     = var.zones
  }

  group "store" {
    count = 1

    task "store" {
      driver = "docker"

      config {
        image = "shop/feature-store:1.4.0"
      }

      resources {
        cpu    = 4000
        memory = 20480
      }
    }
  }
}
