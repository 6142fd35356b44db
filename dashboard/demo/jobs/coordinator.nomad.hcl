# Holds locks and elects leaders. One member runs in each zone.
variable "release" {
  type    = string
  default = "2.0.3"
}

job "coordinator" {
  datacenters = ["fra1", "ams1"]

  constraint {
    attribute = "${node.class}"
    value     = "general"
  }

  update {
    canary            = 1
    progress_deadline = "0s" # wait for room, however long it takes
  }

  group "member" {
    count = 3

    constraint {
      attribute = "${meta.zone}"
      operator  = "distinct_property"
    }

    task "member" {
      driver = "docker"

      config {
        image = "shop/coordinator:${var.release}"
      }

      resources {
        cpu    = 500
        memory = 512
      }
    }
  }
}
