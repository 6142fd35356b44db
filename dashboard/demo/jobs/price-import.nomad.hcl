# Reads the suppliers' price lists, on the two general nodes that the catalog leaves spare.
job "price-import" {
  type        = "batch"
  datacenters = ["fra1", "ams1"]

  constraint {
    attribute = "${node.class}"
    value     = "general"
  }

  group "import" {
    count = 2

    task "import" {
      driver = "docker"

      config {
        image = "shop/price-import:1.2.0"
      }

      resources {
        cpu    = 9000
        memory = 6144
      }
    }
  }
}
