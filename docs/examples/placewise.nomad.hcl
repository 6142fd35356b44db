# A mirror of a Nomad cluster, run by that cluster. See ../service.md.

variable "nomad_address" {
  description = "The Nomad to follow, as the task can reach it."
  type        = string
}

variable "url" {
  description = "The address at which your proxy serves Placewise."
  type        = string
}

variable "workload_identity" {
  description = "With false, the token is the item NOMAD_TOKEN of the variable nomad/jobs/placewise."
  type        = bool
  default     = true
}

variable "program" {
  description = "Where Placewise is installed on the clients. The exec driver shows a task /usr, but not /opt."
  type        = string
  default     = "/usr/local/lib/placewise/bin/placewise"
}

job "placewise" {
  # Its own, since the task's files and log show the whole cluster and the first password.
  namespace = "placewise"

  group "mirror" {
    network {
      port "http" {}
    }

    # Keeps users and tokens through an update. The copy of the cluster is read again anyway.
    ephemeral_disk {
      size    = 2000
      sticky  = true
      migrate = true
    }

    service {
      name     = "placewise"
      provider = "nomad"
      port     = "http"

      # Passes while the mirror is stale too: the pages then say so, which is better than no page.
      check {
        type     = "http"
        path     = "/v1/agent/health?type=server"
        interval = "10s"
        timeout  = "3s"
      }
    }

    task "serve" {
      driver         = "exec"
      shutdown_delay = "5s"
      kill_timeout   = "15s"

      config {
        command = var.program
        args    = ["serve", "--follow", var.nomad_address, "--port", "${NOMAD_PORT_http}"]
      }

      env {
        PLACEWISE_URL      = var.url
        PLACEWISE_BIND     = "${NOMAD_IP_http}"
        PLACEWISE_DATA_DIR = "${NOMAD_ALLOC_DIR}/data/placewise"
      }

      identity {
        env = var.workload_identity
      }

      # Each item of the job's variable, if there is one, is a setting.
      template {
        destination = "secrets/placewise.env"
        env         = true
        data        = <<-EOT
          {{ if nomadVarExists "nomad/jobs/placewise" }}{{ with nomadVar "nomad/jobs/placewise" }}
          {{ range .Tuples }}{{ .K }}={{ .V | toJSON }}
          {{ end }}{{ end }}{{ end }}
        EOT
      }

      resources {
        cpu    = 1000
        memory = 1024
      }
    }
  }
}
