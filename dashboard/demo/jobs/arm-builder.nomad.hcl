# Builds the arm64 images.
job "arm-builder" {
  datacenters = ["fra1", "ams1"]

  constraint {
    attribute = "${attr.cpu.arch}"
    value     = "arm64"
  }

  group "runner" {
    count = 1

    task "runner" {
      driver = "docker"

      config {
        image = "shop/arm-builder:1.4.0"
      }

      resources {
        cpu    = 8000
        memory = 4096
      }
    }
  }
}
