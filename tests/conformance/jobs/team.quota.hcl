name        = "team"
description = "What the équipe may use"

limit {
  region          = "global"
  variables_limit = 4
  region_limit = {
    cpu = "2500", "memory" = 1000
    memory_max = -1
    device "nvidia/gpu" { count = 1 }
    storage { variables = 10 host_volumes = "2 GB" }
    node_pool "batch" {
      cores = 2
    }
  }
}
