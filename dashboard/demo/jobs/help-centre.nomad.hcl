# Copied from another cluster, with that cluster's datacenter and its idea of a tier.
job "help-centre" {
  datacenters = ["fra2"]

  group "site" {
    count = 1

    constraint {
      attribute = "${meta.tier}"
      operator  = ">="
      value     = "3"
    }

    network {
      port "http" {
        to = 80
      }
    }

    task "site" {
      driver = "docker"

      config {
        image = "shop/help-centre:1.4.0"
      }

      resources {
        cpu    = 200
        memory = 256
      }
    }
  }
}
