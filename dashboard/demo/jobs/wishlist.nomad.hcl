# What customers would like to be given. A release that fails is rolled back.
variable "release" {
  type    = string
  default = "3.1.0"
}

job "wishlist" {
  datacenters = ["fra1"]
  node_pool   = "batch"

  update {
    canary      = 1
    auto_revert = true
  }

  group "api" {
    count = 2

    task "api" {
      driver = "docker"

      config {
        image = "shop/wishlist:${var.release}"
      }

      resources {
        cpu    = 100
        memory = 128
      }
    }
  }
}
