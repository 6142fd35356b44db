# Takes 2000 of the 3000 MHz that the payments quota allows. Since the night's outage, it is all in one site.
job "ledger" {
  namespace   = "payments"
  datacenters = ["fra1", "ams1"]

  constraint {
    attribute = "${node.class}"
    value     = "general"
  }

  spread {
    attribute = "${node.datacenter}"
    weight    = 100
  }

  group "books" {
    count = 4

    task "books" {
      driver = "docker"

      config {
        image = "shop/ledger:1.4.0"
      }

      resources {
        cpu    = 500
        memory = 512
      }
    }
  }
}
