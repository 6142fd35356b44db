// Services, checks, sidecars and gateways.
job "shop" {
  group "cart" {
    network {
      mode = "bridge"
      port "metrics" { to = -1 }
    }
    service {
      name        = "cart"
      port        = 8080
      tags        = ["route=Host(`cart.example.com`)", "${NOMAD_DC}"]
      canary_tags = ["canary"]
      meta { version = 2 }
      tagged_addresses { wan = "203.0.113.7" }
      weights {
        passing = 5
        warning = 1
      }
      check {
        type     = "http"
        path     = "/health"
        interval = "10s"
        timeout  = "2s"
        expose   = true
        header { Accept = ["text/plain"] }
        check_restart {
          limit = 3
          grace = "90s"
        }
      }
      check {
        type            = "grpc"
        grpc_service    = "cart.Health"
        grpc_use_tls    = true
        tls_skip_verify = true
        interval        = "5s"
        timeout         = "1s"
      }
      connect {
        sidecar_service {
          disable_default_tcp_check = true
          proxy {
            config { protocol = "http" }
            upstreams {
              destination_name = "stock"
              local_bind_port  = 9001
              mesh_gateway { mode = "local" }
            }
            expose {
              path {
                path            = "/metrics"
                protocol        = "http"
                local_path_port = 8080
                listener_port   = "metrics"
              }
            }
            transparent_proxy {
              exclude_outbound_ports = [5432]
              exclude_outbound_cidrs = ["10.9.0.0/16"]
              no_dns                 = true
            }
          }
        }
        sidecar_task {
          env { LEVEL = "warn" }
          resources {
            cpu    = 50
            memory = 64
          }
        }
      }
    }
    task "cart" {
      driver = "docker"
      config { image = "cart:2" }
    }
  }

  group "edge" {
    network { mode = "bridge" }
    service {
      name = "way-in"
      connect {
        gateway {
          proxy {
            connect_timeout = "500ms"
            envoy_gateway_bind_addresses "public" {
              address = "0.0.0.0"
              port    = 8443
            }
          }
          ingress {
            tls {
              enabled         = true
              tls_min_version = "TLSv1_2"
              sds {
                cluster_name  = "certificates"
                cert_resource = "shop"
              }
            }
            listener {
              port     = 8443
              protocol = "http"
              service {
                name            = "cart"
                hosts           = ["cart.example.com"]
                max_connections = 100
                request_headers {
                  set { X-Edge = "1" }
                  remove = ["Cookie"]
                }
              }
            }
          }
        }
      }
    }
    service {
      name = "way-out"
      connect {
        gateway {
          terminating {
            service {
              name    = "payments"
              ca_file = "/etc/ssl/ca.pem"
              sni     = "pay.example.com"
            }
          }
        }
      }
    }
    service {
      name = "way-across"
      connect {
        gateway {
          mesh {}
        }
      }
    }
  }
}
