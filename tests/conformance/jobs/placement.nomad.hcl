# Everything that decides where a job goes.
job "render-farm" {
  region      = "global"
  namespace   = "default"
  type        = "service"
  priority    = "70"
  all_at_once = "false"
  datacenters = ["north-*", "south"]
  node_pool   = "default"

  constraint {
    attribute = attr.kernel.name
    value     = "linux"
  }
  constraint {
    attribute = "${node.unique.name}"
    regexp    = "^render-\\d+$"
  }
  constraint {
    attribute = "${attr.driver.docker.version}"
    version   = ">= 24.0, < 28"
  }
  constraint {
    attribute = "${meta.toolchain}"
    semver    = ">= 2.1.0-beta"
  }
  affinity {
    attribute        = "${meta.codecs}"
    set_contains_any = "av1,vp9"
    weight           = -20
  }
  spread {
    attribute = "${node.datacenter}"
    weight    = 80
    target "north-1" { percent = 70 }
    target "*" { percent = 30 }
  }

  group "workers" {
    count = "4"

    constraint { distinct_hosts = true }
    constraint {
      distinct_property = "${meta.rack}"
      value             = 2
    }
    constraint {
      attribute    = "${meta.features}"
      set_contains = "avx2,fma"
    }
    constraint {
      attribute = "${meta.retired}"
      operator  = "is_not_set"
    }

    network {
      mode     = "bridge"
      hostname = "render-${NOMAD_ALLOC_INDEX}"
      port "control" {}
      port "frames" {
        static       = 7400
        to           = 7000
        host_network = "storage"
      }
      dns {
        servers  = ["10.0.0.53"]
        searches = ["farm.internal"]
        options  = ["ndots:2"]
      }
      cni {
        args = { tier = "render" }
      }
    }
    ephemeral_disk {
      size    = 2048
      sticky  = true
      migrate = true
    }
    volume "scratch" {
      type   = "host"
      source = "scratch"
    }
    volume "assets" {
      type            = "csi"
      source          = "assets"
      read_only       = true
      per_alloc       = true
      access_mode     = "single-node-reader-only"
      attachment_mode = "file-system"
      mount_options {
        fs_type     = "xfs"
        mount_flags = ["noatime"]
      }
    }

    task "render" {
      driver = "docker"
      config { image = "render:4" }
      volume_mount {
        volume      = "assets"
        destination = "/assets"
        read_only   = true
      }
      resources {
        cores      = 4
        memory     = 8 * 1024
        memory_max = 12 * 1024
        secrets    = 2
        numa { affinity = "none" }
        device "nvidia/gpu" {
          count = 2
          constraint {
            attribute = "${device.attr.memory}"
            operator  = ">="
            value     = "8 GiB"
          }
          affinity {
            attribute = "${device.model}"
            regexp    = "^A[0-9]+"
            weight    = 50
          }
        }
      }
    }
  }
}
