# Takes all the CPU that the ingress leaves on two edge nodes.
job "load-test" {
  type        = "batch"
  datacenters = ["ams1"]

  constraint {
    attribute = "${node.class}"
    value     = "edge"
  }

  group "traffic" {
    count = 2

    task "traffic" {
      driver = "docker"

      config {
        image = "grafana/k6:0.55.0"
      }

      resources {
        cpu    = 5500
        memory = 256
      }
    }
  }
}
