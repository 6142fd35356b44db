# Wants plenty of memory and a fast disk.
job "session-store" {
  datacenters = ["fra1", "ams1"]

  constraint {
    attribute = "${node.class}"
    value     = "highmem"
  }

  constraint {
    attribute = "${meta.disk}"
    value     = "nvme"
  }

  group "store" {
    count = 2

    task "store" {
      driver = "docker"

      config {
        image = "valkey/valkey:8"
      }

      resources {
        cpu    = 2000
        memory = 4096
      }
    }
  }
}
