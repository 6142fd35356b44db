# Takes over from order-queue under a new name, but nobody has stopped that one.
job "order-broker" {
  datacenters = ["fra1", "ams1"]

  group "queue" {
    volume "data" {
      type            = "csi"
      source          = "orders-queue"
      access_mode     = "single-node-writer"
      attachment_mode = "file-system"
    }

    task "queue" {
      driver = "docker"

      config {
        image = "rabbitmq:4.1"
      }

      volume_mount {
        volume      = "data"
        destination = "/var/lib/rabbitmq"
      }

      resources {
        cpu    = 200
        memory = 128
      }
    }
  }
}
