# Collects page views for the analysts.
job "clickstream" {
  namespace   = "analytics"
  datacenters = ["fra1", "ams1"]

  constraint {
    attribute = "${node.class}"
    value     = "general"
  }

  group "collector" {
    count = 3

    task "collector" {
      driver = "docker"

      config {
        image = "shop/clickstream:1.4.0"
      }

      resources {
        cpu    = 1500
        memory = 2048
      }
    }
  }
}
