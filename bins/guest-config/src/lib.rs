//! `hosted-cluster-config-operator`: keeps inside a hosted cluster what its workers need.
//!
//! The controllers work on the guest. On the management side, `Relay` tells them when their input
//! changes, and `Reporter` writes what they post on the `Board` to the HostedControlPlane.

mod api_addresses;
mod board;
mod context;
mod controllers;
mod data_plane;
mod flags;
mod nodes;
mod reporter;
mod resources;
mod serving;

use std::sync::Arc;
use std::time::Duration;

use anyhow::ensure;
use futures::FutureExt;
use hostplane_reconcile::leader::{self, Election, Timing};
use hostplane_reconcile::object::is_dns_name;
use hostplane_reconcile::{Cluster, Controllers, Metrics};
use hostplane_runtime::flags::variable;
use hostplane_runtime::server::Routes;
use hostplane_runtime::{kube_client, signals};
use prometheus::Registry;

use crate::board::Remark;
use crate::context::Context;
use crate::controllers::{Choice, Relay};
pub use crate::flags::Flags;
use crate::reporter::Reporter;

const USER_AGENT: &str = "hosted-cluster-config-operator-manager";
const LEASE: &str = "hosted-cluster-config-operator-leader-elect";
/// How long the guest may take to answer at the start before the status says so.
const PATIENCE: Duration = Duration::from_secs(10);

pub fn run(flags: Flags) -> anyhow::Result<()> {
    ensure!(is_dns_name(&flags.namespace), "--namespace: {:?} is not a namespace", flags.namespace);
    let chosen = controllers::choose(flags.controllers.as_deref())?;
    hostplane_runtime::block_on(operate(flags, chosen))
}

async fn operate(flags: Flags, chosen: Vec<&Choice>) -> anyhow::Result<()> {
    let registry = Registry::new();
    let metrics = Metrics::register(&registry)?;
    let management = match &flags.kubeconfig {
        Some(path) => kube_client::from_file(path, USER_AGENT).await?,
        None => kube_client::ambient(USER_AGENT).await?,
    };
    let guest_client = kube_client::from_file(&flags.target_kubeconfig, USER_AGENT).await?;
    let context = Arc::new(Context {
        management: Arc::new(Cluster::new(management, metrics.clone())),
        guest: Arc::new(Cluster::new(guest_client.clone(), metrics)),
        guest_client,
        namespace: flags.namespace,
        name: flags.hosted_control_plane.filter(|name| !name.is_empty()),
        only_release_image: variable("OPERATE_ON_RELEASE_IMAGE", str::parse::<String>)?,
        report_drift: flags.enable_ci_debug_output,
        api_addresses: Default::default(),
        board: Default::default(),
    });
    Routes::Health.serve_at(&flags.health_probe_addr).await?;
    Routes::Metrics(registry).serve_at(&flags.metrics_addr).await?;

    let identity = leader::identity(variable("POD_NAME", str::parse::<String>)?.as_deref())?;
    let mut election = Election::new(context.home(), LEASE, identity, Timing::HYPERSHIFT);
    let outcome = signals::until_terminated(election.lead(control(&context, &chosen))).await;
    election.release().await;
    outcome
}

async fn control(context: &Arc<Context>, chosen: &[&Choice]) -> anyhow::Result<()> {
    let mut inside = Controllers::new(context.guest.clone());
    let relay = Relay::start(context, chosen, &mut inside);
    let has_work = relay.has_listeners();
    let mut outside = Controllers::new(context.management.clone());
    outside.add(relay);
    context.board.connect(outside.add(Reporter(context.clone())));

    let guest = async {
        if !has_work {
            tracing::warn!("none of the chosen controllers has work in a Kubernetes cluster");
            return std::future::pending().await;
        }
        context.management.listed().await;
        tokio::try_join!(inside.run(None), report_silence(context).map(Ok)).map(drop)
    };
    tokio::select! {
        ended = outside.run(Some(context.namespace.clone())) => ended,
        ended = guest => ended,
    }
}

async fn report_silence(context: &Context) {
    if tokio::time::timeout(PATIENCE, context.guest.listed()).await.is_err() {
        let message = "waiting for the hosted cluster's API server; the operator's log has the error";
        context.board.post("connection", vec![Remark::waiting(message)]);
        context.guest.listed().await;
        context.board.post("connection", Vec::new());
    }
}
