# Prints and mails receipts for the tills in the shops.
job "receipts" {
  datacenters = ["ams1"]
  node_pool   = "shops"

  group "app" {
    task "app" {
      driver = "docker"

      config {
        image = "shop/receipts:2.0.1"
      }

      resources {
        cpu    = 500
        memory = 2048
      }
    }
  }
}
