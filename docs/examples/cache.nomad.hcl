job "cache" {
  datacenters = ["fra1", "ams1"]

  constraint {
    attribute = "${node.class}"
    value     = "general"
  }

  group "redis" {
    count = 2

    network {
      port "redis" {
        to = 6379
      }
    }

    task "redis" {
      driver = "docker"

      config {
        image = "redis:7.4"
      }

      resources {
        cpu    = 500
        memory = 8192
      }
    }
  }
}
