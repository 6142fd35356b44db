# Keeps the shelves' figures in step with the tills.
job "stock-count" {
  datacenters = ["ams1"]
  node_pool   = "shops"

  group "app" {
    task "app" {
      driver = "docker"

      config {
        image = "shop/stock-count:2.0.1"
      }

      resources {
        cpu    = 500
        memory = 2048
      }
    }
  }
}
