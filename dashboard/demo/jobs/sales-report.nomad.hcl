# Builds the day's figures, a shard to an allocation.
job "sales-report" {
  namespace   = "analytics"
  type        = "batch"
  datacenters = ["fra1", "ams1"]

  constraint {
    attribute = "${node.class}"
    value     = "general"
  }

  group "shard" {
    count = 4

    task "shard" {
      driver = "docker"

      config {
        image = "shop/sales-report:1.4.0"
      }

      resources {
        cpu    = 1000
        memory = 1024
      }
    }
  }
}
