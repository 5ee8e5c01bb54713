use std::net::SocketAddr;

pub const PORT: u16 = 8443;
pub const HEALTH_PORT: u16 = 9444;
pub const HEALTH_PATH: &str = "/haproxy_ready";
/// Only Azure's own resolver knows a vault's private endpoint.
pub const AZURE_RESOLVER: &str = "168.63.129.16:53";

/// Each host must have passed as a DNS name, since it goes into the file as it is.
#[derive(Default)]
pub struct Table {
    pub named: Vec<Backend>,
    /// It takes all other connections, since its clients use many names, or an address and so none.
    pub api_server: Option<SocketAddr>,
    /// The API server's pods reach this host through the router.
    pub key_vault: Option<String>,
}

pub struct Backend {
    pub name: &'static str,
    pub host: String,
    pub address: SocketAddr,
}

impl Table {
    pub fn render(&self) -> String {
        let (mut rules, mut sections) = (String::new(), String::new());
        let mut add = |name: &str, host: Option<&str>, server: String| {
            rules += &match host {
                Some(host) => format!("  use_backend {name} if {{ req.ssl_sni -i {host} }}\n"),
                None => format!("  default_backend {name}\n"),
            };
            sections += &format!("\nbackend {name}\n  server only {server}\n");
        };
        self.named.iter().for_each(|backend| {
            add(
                backend.name,
                Some(&backend.host),
                backend.address.to_string(),
            )
        });
        if let Some(address) = self.api_server {
            add("kube-apiserver", None, address.to_string());
        }
        if let Some(host) = &self.key_vault {
            add(
                "key-vault",
                Some(host),
                format!("{host}:443 resolvers azure init-addr none"),
            );
            sections += &format!("\nresolvers azure\n  nameserver only {AZURE_RESOLVER}\n");
        }
        // A watch or a tunnel may be silent for hours.
        format!(
            "global
  maxconn 20000
  log stdout local0

defaults
  timeout connect 10s
  timeout queue 1m
  timeout client 1d
  timeout server 1d

frontend health
  mode http
  bind :::{HEALTH_PORT} v4v6
  timeout http-request 30s
  monitor-uri {HEALTH_PATH}

frontend clients
  mode tcp
  bind :::{PORT} v4v6
  log global
  option tcplog
  option dontlognull
  tcp-request inspect-delay 5s
  tcp-request content accept if {{ req.ssl_hello_type 1 }}
{rules}{sections}"
        )
    }
}
