# Sends prices to comparison sites every hour, from the one address that they accept.
job "price-feed" {
  type        = "batch"
  datacenters = ["ams1"]
  node_pool   = "batch"

  periodic {
    crons            = ["@hourly"]
    prohibit_overlap = true
  }

  constraint {
    attribute = "${attr.unique.hostname}"
    value     = "spot-ams-03"
  }

  group "export" {
    task "export" {
      driver = "docker"

      config {
        image = "shop/price-feed:2.2.0"
      }

      resources {
        cpu    = 100
        memory = 128
      }
    }
  }
}
