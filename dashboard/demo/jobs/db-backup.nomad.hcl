# Writes a dump of the orders database to the archive.
job "db-backup" {
  type        = "batch"
  datacenters = ["fra1", "ams1"]

  group "dump" {
    count = 1

    volume "archive" {
      type   = "host"
      source = "archive"
    }

    task "dump" {
      driver = "docker"

      config {
        image = "postgres:16"
      }

      volume_mount {
        volume      = "archive"
        destination = "/archive"
      }

      resources {
        cpu    = 1000
        memory = 1024
      }
    }
  }
}
