# Serves the recommendation model.
job "recommender" {
  node_pool   = "gpu"
  datacenters = ["fra1"]

  group "model" {
    count = 5

    task "model" {
      driver = "docker"

      config {
        image = "shop/recommender:1.4.0"
      }

      resources {
        cpu    = 8000
        memory = 12288

        device "nvidia/gpu" {
          count = 1
        }
      }
    }
  }
}
