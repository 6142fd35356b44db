# The orders database and its replicas.
job "postgres" {
  datacenters = ["fra1", "ams1"]

  constraint {
    attribute = "${node.class}"
    value     = "storage"
  }

  group "db" {
    count = 4

    constraint {
      distinct_hosts = true
    }

    volume "data" {
      type   = "host"
      source = "pg-data"
    }

    network {
      port "db" {
        static = 5432
      }
    }

    task "db" {
      driver = "docker"

      config {
        image = "postgres:16"
      }

      volume_mount {
        volume      = "data"
        destination = "/var/lib/postgresql/data"
      }

      resources {
        cpu    = 12000
        memory = 24576
      }
    }
  }
}
