use std::path::PathBuf;
use std::time::Duration;

use anyhow::ensure;
use hostplane_runtime::flags::parse_duration;

use super::agents::Strategy;
use super::ciphers::MinVersion;
use crate::{klog, startup};

/// Take CONNECT requests, and pass each through an agent to its target
#[derive(clap::Args)]
pub struct Flags {
    /// Must be http-connect
    #[arg(long, default_value = "grpc", hide_default_value = true)]
    mode: String,

    /// Take CONNECT requests on this Unix socket, without TLS, and open no port for them
    #[arg(
        long,
        value_name = "FILE",
        default_value = "",
        hide_default_value = true
    )]
    pub(super) uds_name: String,
    /// The certificate shown to CONNECT clients on the port
    #[arg(long, value_name = "FILE", required_unless_present = "uds_name")]
    pub(super) server_cert: Option<PathBuf>,
    /// Its key
    #[arg(long, value_name = "FILE", required_unless_present = "uds_name")]
    pub(super) server_key: Option<PathBuf>,
    /// Admit only clients with a certificate from these authorities
    #[arg(long, value_name = "FILE", default_value = "")]
    pub(super) server_ca_cert: String,
    /// The certificate shown to agents
    #[arg(long, value_name = "FILE")]
    pub(super) cluster_cert: PathBuf,
    /// Its key
    #[arg(long, value_name = "FILE")]
    pub(super) cluster_key: PathBuf,
    /// Admit only agents with a certificate from these authorities
    #[arg(long, value_name = "FILE", default_value = "")]
    pub(super) cluster_ca_cert: String,
    /// The suites allowed with TLS 1.2, by Go's names
    #[arg(long, value_name = "NAME,...", value_delimiter = ',')]
    pub(super) cipher_suites: Vec<String>,
    /// The oldest TLS version allowed
    #[arg(long, value_name = "VERSION", default_value = "VersionTLS12")]
    pub(super) tls_min_version: MinVersion,

    /// The port for CONNECT clients
    #[arg(long, value_name = "PORT", default_value_t = 8090)]
    pub(super) server_port: u16,
    /// Its address; empty for all
    #[arg(long, value_name = "HOST", default_value = "")]
    pub(super) server_bind_address: String,
    /// The port for agents
    #[arg(long, value_name = "PORT", default_value_t = 8091)]
    pub(super) agent_port: u16,
    /// Its address; empty for all
    #[arg(long, value_name = "HOST", default_value = "")]
    pub(super) agent_bind_address: String,
    /// Let apiserver-proxy reach this port of 127.0.0.1, through the port for agents
    #[arg(long, value_name = "PORT")]
    pub(super) apiserver_port: Option<u16>,
    /// The port for /healthz, /readyz and /metrics
    #[arg(long, value_name = "PORT", default_value_t = 8092)]
    pub(super) health_port: u16,
    /// Its address; empty for all
    #[arg(long, value_name = "HOST", default_value = "")]
    pub(super) health_bind_address: String,
    /// The port for /metrics alone
    #[arg(long, value_name = "PORT", default_value_t = 8095)]
    pub(super) admin_port: u16,
    /// Its address; empty for all
    #[arg(long, value_name = "HOST", default_value = "127.0.0.1")]
    pub(super) admin_bind_address: String,

    /// How to pick an agent; tried in order
    #[arg(long, value_name = "NAME,...", value_delimiter = ',', default_value = "default", action = clap::ArgAction::Set)]
    pub(super) proxy_strategies: Vec<Strategy>,
    /// The name by which agents tell servers apart; random if empty
    #[arg(long, value_name = "ID", env = "PROXY_SERVER_ID", default_value = "")]
    pub(super) server_id: String,
    /// How many servers each agent must find behind the one address
    #[arg(long, value_name = "COUNT", default_value_t = 1)]
    pub(super) server_count: u32,
    /// The pause between pings to an agent
    #[arg(long, value_name = "DURATION", value_parser = parse_duration, default_value = "1h")]
    pub(super) keepalive_time: Duration,
    /// How long an agent has to answer a dial; 0 for the default
    #[arg(long, value_name = "DURATION", value_parser = parse_duration, default_value = "0")]
    backend_dial_timeout: Duration,

    /// Upstream uses it only in gRPC mode.
    #[arg(long, hide = true, value_parser = parse_duration)]
    frontend_keepalive_time: Option<Duration>,
    /// A socket that an earlier process left is always replaced.
    #[arg(long, hide = true)]
    delete_existing_uds_file: bool,
    #[arg(long, hide = true, default_value = "")]
    agent_namespace: String,
    #[arg(long, hide = true, default_value = "")]
    agent_service_account: String,
    #[arg(long, hide = true, default_value = "")]
    authentication_audience: String,
    #[command(flatten)]
    _klog: klog::Ignored,
}

impl Flags {
    pub(super) fn refuse_unsupported(&self) -> anyhow::Result<()> {
        ensure!(
            self.mode == "http-connect",
            "mode {:?} is not supported; pass --mode=http-connect",
            self.mode
        );
        ensure!(
            self.apiserver_port.is_none() || !self.cluster_ca_cert.is_empty(),
            "--apiserver-port needs --cluster-ca-cert"
        );
        startup::refuse_tokens("--agent-namespace", &self.agent_namespace)?;
        startup::refuse_tokens("--agent-service-account", &self.agent_service_account)?;
        startup::refuse_tokens("--authentication-audience", &self.authentication_audience)
    }

    /// By default twice what an agent allows itself, so that its own reason comes first.
    pub(super) fn dial_timeout(&self) -> Duration {
        if self.backend_dial_timeout.is_zero() {
            Duration::from_secs(10)
        } else {
            self.backend_dial_timeout
        }
    }
}
