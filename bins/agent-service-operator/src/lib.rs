//! `agent-service-operator`: the assisted installer, from the AgentServiceConfig `agent`.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, ensure};
use hostplane_agent_service::Settings;
use hostplane_engine::leader::{self, Election, Timing};
use hostplane_engine::object::is_dns_name;
use hostplane_engine::{Cluster, Metrics};
use hostplane_runtime::flags::variable;
use hostplane_runtime::server::Routes;
use hostplane_runtime::{kube_client, links, signals};

/// That of assisted-service's own operator, so that the two never work at once.
const LEASE: &str = "86f835c3.agent-install.openshift.io";

/// Run the assisted installer, which turns bare-metal machines into Agents
#[derive(clap::Args)]
pub struct Flags {
    /// Where to serve /metrics; 0 for nowhere
    #[arg(long, value_name = "ADDRESS", default_value = ":8080")]
    metrics_bind_address: String,
    /// Where to serve /healthz and /readyz; 0 for nowhere
    #[arg(long, value_name = "ADDRESS", default_value = ":8081")]
    health_probe_bind_address: String,
    /// Work only while holding the lease
    #[arg(long)]
    leader_elect: bool,
    /// The cluster [default: $KUBECONFIG, else the pod's own]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// Has no effect
    #[arg(long)]
    zap_devel: bool,
    /// Has no effect, like --zap-encoder, --zap-stacktrace-level and --zap-time-encoding
    #[arg(long, value_name = "LEVEL", aliases = ["zap-encoder", "zap-stacktrace-level", "zap-time-encoding"])]
    zap_log_level: Vec<String>,
}

pub fn run(flags: Flags) -> anyhow::Result<()> {
    let namespace =
        variable("NAMESPACE", str::parse::<String>)?.context("NAMESPACE is required")?;
    ensure!(
        is_dns_name(&namespace),
        "NAMESPACE: {namespace:?} is not a namespace"
    );
    let settings = Settings::from_environment(namespace)?;
    ensure!(settings.os_images.is_some(), "OS_IMAGES is required");
    hostplane_runtime::block_on(operate(flags, settings))
}

async fn operate(flags: Flags, mut settings: Settings) -> anyhow::Result<()> {
    let client = match &flags.kubeconfig {
        Some(file) => kube_client::from_file(file, links::AGENT_SERVICE_OPERATOR).await?,
        None => kube_client::ambient(links::AGENT_SERVICE_OPERATOR).await?,
    };
    let exported = prometheus::Registry::new();
    let cluster = Arc::new(Cluster::new(client, Metrics::register(&exported)?));
    Routes::Health
        .serve_at(&flags.health_probe_bind_address)
        .await?;
    Routes::Metrics(exported)
        .serve_at(&flags.metrics_bind_address)
        .await?;

    let (home, pod) = (
        settings.namespace.clone(),
        variable("POD_NAME", str::parse::<String>)?,
    );
    let identity = leader::identity(pod.as_deref())?;
    let mut election = Election::new(cluster.namespace(&home), LEASE, identity, Timing::USUAL);
    let outcome = signals::until_terminated(async {
        settings.discover(&cluster, pod.as_deref()).await?;
        tracing::info!(
            namespace = home,
            openshift = settings.is_openshift,
            "starting"
        );
        let work = hostplane_agent_service::run(cluster.clone(), settings);
        if flags.leader_elect {
            election.lead(work).await
        } else {
            work.await
        }
    })
    .await;
    if flags.leader_elect {
        election.release().await;
    }
    outcome
}
