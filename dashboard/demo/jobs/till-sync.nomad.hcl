# Carries prices out to the tills.
job "till-sync" {
  datacenters = ["ams1"]
  node_pool   = "shops"

  group "app" {
    task "app" {
      driver = "docker"

      config {
        image = "shop/till-sync:2.0.1"
      }

      resources {
        cpu    = 500
        memory = 2048
      }
    }
  }
}
