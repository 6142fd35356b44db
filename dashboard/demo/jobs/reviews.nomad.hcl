# Customers' ratings. Its heap is larger than what any general node has left.
job "reviews" {
  datacenters = ["fra1", "ams1"]

  constraint {
    attribute = "${node.class}"
    value     = "general"
  }

  group "api" {
    count = 1

    task "api" {
      driver = "docker"

      config {
        image = "shop/reviews:2.0.0"
      }

      resources {
        cpu    = 1000
        memory = 12288
      }
    }
  }
}
