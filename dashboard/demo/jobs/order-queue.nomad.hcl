# The queue of orders. It is the one writer that its volume allows.
job "order-queue" {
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
        image = "rabbitmq:3.13"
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
