# Scores the day's orders, and matters more than anything else in the batch pool.
job "fraud-scan" {
  type        = "batch"
  priority    = 90
  node_pool   = "batch"
  datacenters = ["fra1", "ams1"]

  constraint {
    attribute = "${node.class}"
    value     = "compute"
  }

  group "scan" {
    count = 2

    task "scan" {
      driver = "docker"

      config {
        image = "shop/fraud-scan:1.4.0"
      }

      resources {
        cpu    = 12000
        memory = 4096
      }
    }
  }
}
