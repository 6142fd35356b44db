# Keeps the whole product index in memory.
variable "datacenter" {
  type    = string
  default = "fra1"
}

job "search-index" {
  datacenters = [var.datacenter]

  constraint {
    attribute = "${node.class}"
    value     = "highmem"
  }

  group "index" {
    count = 1

    task "index" {
      driver = "docker"

      config {
        image = "opensearchproject/opensearch:2.18.0"
      }

      resources {
        cpu    = 8000
        memory = 49152
      }
    }
  }
}
