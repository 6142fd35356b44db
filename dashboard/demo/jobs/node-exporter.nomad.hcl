# Host metrics from every node.
job "node-exporter" {
  type        = "system"
  node_pool   = "all"
  datacenters = ["*"]

  group "exporter" {
    network {
      port "metrics" {
        static = 9100
      }
    }

    task "exporter" {
      driver = "docker"

      config {
        image = "prom/node-exporter:v1.8.2"
      }

      resources {
        cpu    = 100
        memory = 128
      }
    }
  }
}
