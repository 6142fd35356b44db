# Three more copies of 290 MHz fit in the quota, however many nodes are tried and rejected on the way.
job "refunds" {
  namespace   = "payments"
  datacenters = ["fra1", "ams1"]

  constraint {
    attribute = "${node.class}"
    value     = "general"
  }

  group "worker" {
    count = 3

    task "worker" {
      driver = "docker"

      config {
        image = "shop/refunds:1.4.0"
      }

      resources {
        cpu    = 290
        memory = 256
      }
    }
  }
}
