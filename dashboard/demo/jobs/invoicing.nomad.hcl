# Prints invoices. It has yet to move into a container.
job "invoicing" {
  datacenters = ["fra1", "ams1"]

  group "printer" {
    count = 1

    task "printer" {
      driver = "java"

      config {
        jar_path = "/opt/invoicing/invoicing.jar"
      }

      resources {
        cpu    = 1000
        memory = 1024
      }
    }
  }
}
