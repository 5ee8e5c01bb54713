use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use hostplane_net::Host;
use hostplane_runtime::flags::parse_duration;
use hostplane_runtime::tls::Identity;
use http::HeaderValue;

use crate::identifiers::Identifiers;
use crate::{klog, startup};

/// Hold a link to each konnectivity server, and dial targets for them
#[derive(clap::Args)]
pub struct Flags {
    /// The address of the servers, which their certificates must name
    #[arg(long, value_name = "HOST", default_value = "127.0.0.1")]
    pub(super) proxy_server_host: Host,
    /// Their port for agents
    #[arg(long, value_name = "PORT", default_value_t = 8091, value_parser = clap::value_parser!(u16).range(1..))]
    pub(super) proxy_server_port: u16,
    /// The authorities that sign the servers' certificates
    #[arg(long, value_name = "FILE")]
    pub(super) ca_cert: PathBuf,
    /// The certificate shown to servers
    #[arg(long, value_name = "FILE", default_value = "")]
    agent_cert: String,
    /// Its key
    #[arg(long, value_name = "FILE", default_value = "")]
    agent_key: String,

    /// The agent's name in the servers' logs; random if empty
    #[arg(long, value_name = "ID", env = "PROXY_AGENT_ID", default_value = "")]
    pub(super) agent_id: String,
    /// What this agent reaches, such as ipv4=10.0.0.1&host=example or default-route=true
    #[arg(long, value_name = "QUERY", default_value = "")]
    agent_identifiers: String,

    /// The port for /healthz, /readyz and /metrics
    #[arg(long, value_name = "PORT", default_value_t = 8093)]
    pub(super) health_server_port: u16,
    /// Its address; empty for all
    #[arg(long, value_name = "HOST", default_value = "")]
    pub(super) health_server_host: String,
    /// The port for /metrics alone
    #[arg(long, value_name = "PORT", default_value_t = 8094)]
    pub(super) admin_server_port: u16,
    /// Its address; empty for all
    #[arg(long, value_name = "HOST", default_value = "127.0.0.1")]
    pub(super) admin_bind_address: String,

    /// The pause between attempts to find a missing server
    #[arg(long, value_name = "DURATION", value_parser = parse_duration, default_value = "1s")]
    pub(super) sync_interval: Duration,
    /// What that pause may grow to after errors
    #[arg(long, value_name = "DURATION", value_parser = parse_duration, default_value = "10s")]
    pub(super) sync_interval_cap: Duration,
    /// Keep looking when all servers are found, to learn of a higher count
    #[arg(long)]
    pub(super) sync_forever: bool,
    /// The pause between pings to a server
    #[arg(long, value_name = "DURATION", value_parser = parse_duration, default_value = "1h")]
    pub(super) keepalive_time: Duration,

    /// A lost link is noticed at once, so there is nothing to probe.
    #[arg(long, hide = true, value_parser = parse_duration)]
    probe_interval: Option<Duration>,
    #[arg(long, hide = true, default_value = "")]
    service_account_token_path: String,
    #[command(flatten)]
    _klog: klog::Ignored,
}

impl Flags {
    pub(super) fn check(&self) -> anyhow::Result<()> {
        ensure!(
            !self.sync_interval.is_zero(),
            "--sync-interval must be more than 0"
        );
        ensure!(
            self.sync_interval <= self.sync_interval_cap,
            "--sync-interval is more than --sync-interval-cap"
        );
        startup::refuse_tokens(
            "--service-account-token-path",
            &self.service_account_token_path,
        )
    }

    pub(super) fn identity(&self) -> anyhow::Result<Option<Identity>> {
        match (
            startup::optional_path(&self.agent_cert),
            startup::optional_path(&self.agent_key),
        ) {
            (Some(certificate), Some(key)) => Ok(Some(Identity { certificate, key })),
            (None, None) => Ok(None),
            _ => bail!("--agent-cert and --agent-key go together"),
        }
    }

    pub(super) fn identifiers(&self) -> anyhow::Result<HeaderValue> {
        Identifiers::check(&self.agent_identifiers)
            .and_then(|()| Ok(self.agent_identifiers.parse()?))
            .context("invalid --agent-identifiers")
    }
}
