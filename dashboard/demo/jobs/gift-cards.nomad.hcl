# Sells and redeems gift cards. A person looks at each canary before the rest follow.
variable "release" {
  type    = string
  default = "1.8.0"
}

job "gift-cards" {
  datacenters = ["fra1"]
  node_pool   = "batch"

  update {
    canary      = 1
    auto_revert = true
  }

  group "api" {
    count = 4

    task "api" {
      driver = "docker"

      config {
        image = "shop/gift-cards:${var.release}"
      }

      resources {
        cpu    = 100
        memory = 128
      }
    }
  }
}
