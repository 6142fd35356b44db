# Forwards the access log of every edge node.
job "log-shipper" {
  type        = "system"
  datacenters = ["fra1", "ams1"]

  constraint {
    attribute = "${node.class}"
    value     = "edge"
  }

  group "vector" {
    task "vector" {
      driver = "docker"

      config {
        image = "timberio/vector:0.43.1-alpine"
      }

      resources {
        cpu    = 200
        memory = 320
      }
    }
  }
}
