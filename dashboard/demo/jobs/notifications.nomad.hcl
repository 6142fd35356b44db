# Sends order mail.
job "notifications" {
  datacenters = ["fra1", "ams1"]

  constraint {
    attribute = "${attr.kernal.name}"
    value     = "linux"
  }

  group "mailer" {
    count = 2

    task "mailer" {
      driver = "docker"

      config {
        image = "shop/notifications:1.4.0"
      }

      resources {
        cpu    = 300
        memory = 256
      }
    }
  }
}
