/* Policies, and everything that prepares and runs a task. */
job "ledger" {
  id   = "ledger-eu"
  name = "Ledger (Zürich)"
  type = "batch"
  meta = {
    "owner.team" = "accounts"
    retries      = 3
  }

  periodic {
    crons            = ["0 2 * * *", "@monthly"]
    time_zone        = "Europe/Zurich"
    prohibit_overlap = true
  }
  parameterized {
    payload       = "required"
    meta_required = ["period"]
    meta_optional = ["dry_run"]
  }
  multiregion {
    strategy {
      max_parallel = 1
      on_failure   = "fail_local"
    }
    region "eu" {
      count       = 2
      datacenters = ["eu-1"]
      meta { currency = "EUR" }
    }
  }
  ui {
    description = "Closes the **books**."
    link {
      label = "Runbook"
      url   = "https://example.com/ledger"
    }
  }
  update {
    stagger           = "1m30s"
    max_parallel      = 2
    health_check      = "task_states"
    min_healthy_time  = "1.5s"
    healthy_deadline  = "4m"
    progress_deadline = 0
    canary            = 1
    auto_promote      = true
    auto_revert       = true
  }
  vault { role = "ledger" }
  secret "bank" {
    provider = "nomad"
    path     = "ledger/bank"
    config { namespace = "default" }
  }

  task "notify" {
    driver = "exec"
    config { command = "/bin/true" }
  }

  group "close" {
    shutdown_delay = "5s"
    restart {
      attempts         = 2
      interval         = "1h"
      delay            = "500ms"
      mode             = "fail"
      render_templates = true
    }
    reschedule {
      attempts       = 3
      interval       = "24h"
      delay          = "10s"
      delay_function = "fibonacci"
      max_delay      = "5m"
      unlimited      = false
    }
    migrate { max_parallel = 3 }
    disconnect {
      lost_after = "6h"
      replace    = false
      reconcile  = "keep_original"
    }
    consul { partition = "finance" }
    scaling {
      min = 1
      max = 5
      policy {
        cooldown = "2m"
        check "queue" {
          source = "prometheus"
          strategy "target-value" { target = 0.7 }
        }
      }
    }

    task "export" {
      driver       = "docker"
      user         = "nobody"
      leader       = true
      kill_timeout = "45s"
      kill_signal  = "SIGINT"

      config {
        image  = "ledger:9"
        args   = ["--dir", "${NOMAD_TASK_DIR}", 8, true]
        labels = { "com.example.tier" = "batch" }
        mount {
          type = "tmpfs"
          tmpfs_options { size = 100000 }
        }
        mount { type = "bind" }
        logging {
          config = { tag = "ledger" }
        }
      }
      env {
        PERIOD  = "${NOMAD_META_period}"
        VERBOSE = false
        SHELLED = "$${HOME:-/root}"
      }
      vault {
        env           = false
        change_mode   = "signal"
        change_signal = "SIGHUP"
      }
      identity { env = true }
      identity {
        name = "bank"
        aud  = ["bank.example.com"]
        file = true
        ttl  = "1h"
      }
      artifact {
        source      = "https://example.com/rates.tgz"
        destination = "local/rates"
        mode        = "dir"
        options { archive = "tgz" }
        headers { User-Agent = "ledger" }
      }
      template {
        destination = "local/ledger.ini"
        perms       = 600
        change_mode = "script"
        data        = <<-INI
          [bank]
            url = {{ key "bank/url" }}\n

          dir = ${NOMAD_ALLOC_DIR}
        INI
        change_script {
          command = "/bin/reload"
          args    = ["--soft"]
        }
        wait {
          min = "2s"
          max = "10s"
        }
      }
      dispatch_payload { file = "period.json" }
      logs {
        max_files     = 3
        max_file_size = 5
      }
      action "recount" {
        command = "/bin/ledger"
        args    = ["recount"]
      }
      schedule {
        cron {
          start    = "0 30 1 * * * *"
          end      = "0 6"
          timezone = "UTC"
        }
      }
      scaling "mem" { max = 4096 }
    }

    task "storage" {
      driver = "docker"
      lifecycle {
        hook    = "prestart"
        sidecar = true
      }
      csi_plugin {
        id             = "archive"
        type           = "node"
        mount_dir      = "/csi"
        health_timeout = "1m"
      }
      resources {
        network {
          mbits = 10
          port "old" { static = 9100 }
        }
      }
    }
  }
}
