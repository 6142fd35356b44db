# Labels new product photos.
job "image-tagger" {
  node_pool   = "gpu"
  datacenters = ["fra1"]

  group "tagger" {
    count = 1

    task "tagger" {
      driver = "docker"

      config {
        image = "shop/image-tagger:1.4.0"
      }

      resources {
        cpu    = 4000
        memory = 4096

        device "nvidia/gpu" {
          count = 1
        }
      }
    }
  }
}
