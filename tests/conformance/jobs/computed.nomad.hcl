# A job that is mostly worked out from its variables.
variable "stage" {
  type        = string
  description = "Where this runs."
  default     = "test"
  validation {
    condition     = contains(["test", "live"], var.stage)
    error_message = "The stage must be test or live."
  }
}

variable "queues" {
  type = map(object({
    workers = number
    ports   = list(string)
  }))
  default = {
    mail   = { workers = "2", ports = ["smtp", "admin"] }
    images = { workers = 5, ports = [] }
  }
}

variables {
  memory_mb = 300
}

locals {
  image = "${local.registry}/worker:${var.stage == "live" ? "stable" : "latest"}"
  peers = <<-TEXT
    %{ for name, queue in var.queues ~}
    ${name}=${queue.workers}%{ if length(queue.ports) > 0 } (${join(", ", queue.ports)})%{ endif }
    %{ endfor ~}
  TEXT
}

locals {
  registry = "registry.example.com"
}

job "queues" {
  datacenters = [for zone in range(1, 4) : format("%s-%02d", var.stage, zone) if zone != 2]

  dynamic "group" {
    for_each = var.queues
    iterator = queue
    labels   = [queue.key]

    content {
      count = var.stage == "live" ? queue.value.workers : 1

      network {
        dynamic "port" {
          for_each = queue.value.ports
          labels   = [port.value]
          content { to = 8000 + port.key }
        }
      }

      task "work" {
        driver = "docker"
        env    = merge({ for port in queue.value.ports : upper(port) => "$${NOMAD_PORT_${port}}" }, { PEERS = local.peers })
        config {
          image  = local.image
          ports  = queue.value.ports
          labels = merge({ queue = queue.key }, { host = attr.unique.hostname })
        }
        resources {
          memory = ceil(var.memory_mb * 1.25)
        }
      }
    }
  }
}
