# Converts product videos on the spot machines.
job "video-transcode" {
  type        = "batch"
  datacenters = ["fra1", "ams1"]

  constraint {
    attribute = "${meta.lifecycle}"
    value     = "spot"
  }

  group "ffmpeg" {
    count = 2

    task "ffmpeg" {
      driver = "docker"

      config {
        image = "shop/video-transcode:1.4.0"
      }

      resources {
        cpu    = 1500
        memory = 1024
      }
    }
  }
}
