# Computed prices, with a copy in each of two zones.
job "price-cache" {
  datacenters = ["fra1", "ams1"]

  constraint {
    attribute = "${node.class}"
    value     = "highmem"
  }

  group "redis" {
    count = 2

    constraint {
      distinct_hosts = true
    }

    constraint {
      attribute = "${meta.zone}"
      operator  = "!="
      value     = "c"
    }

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
        cpu    = 4000
        memory = 24576
      }
    }
  }
}
