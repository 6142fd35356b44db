# Forwards the access log of every edge node.
job "log-shipper" {
  type        = "system"
  datacenters = ["fra1", "ams1"]

  constraint {
    attribute = "${node.class}"
    value     = "edge"
  }

  group "vector" {
    ephemeral_disk {
      size = 50000 # a day of logs, should the collector be away
    }

    task "vector" {
      driver = "docker"

      config {
        image = "timberio/vector:0.43.1-alpine"
      }

      resources {
        cpu    = 200
        memory = 192
      }
    }
  }
}
