# Renders product images with whatever the batch pool has to spare.
job "thumbnails" {
  type        = "batch"
  priority    = 20
  node_pool   = "batch"
  datacenters = ["fra1", "ams1"]

  group "render" {
    count = 12

    task "render" {
      driver = "docker"

      config {
        image = "shop/thumbnails:1.4.0"
      }

      resources {
        cpu    = 13000
        memory = 4096
      }
    }
  }
}
