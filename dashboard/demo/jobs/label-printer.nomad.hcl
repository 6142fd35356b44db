# Its printers are cabled to one machine, so it is not replaced while that is out of reach.
job "label-printer" {
  datacenters = ["dc1"]

  constraint {
    attribute = "${attr.unique.hostname}"
    value     = "old-dc1-01"
  }

  group "spooler" {
    count = 2

    disconnect {
      lost_after = "720h"
      replace    = false
    }

    # The network has two addresses, so each allocation gets this port.
    network {
      port "raw" {
        static       = 9100
        host_network = "printers"
      }
    }

    task "spooler" {
      driver = "docker"

      config {
        image = "shop/label-printer:2.0.3"
      }

      resources {
        cpu    = 100
        memory = 128
      }
    }
  }
}
