//! `hosted-cluster-config-operator`: keeps inside a hosted cluster what its workers need.
//!
//! The controllers work on the guest. On the management side, `Relay` tells them when their input
//! changes, and `Reporter` writes what they post on the `Board` to the HostedControlPlane.

mod api_addresses;
mod board;
mod context;
mod controllers;
mod data_plane;
mod etcd_health;
mod flags;
mod nodes;
mod openshift;
mod reporter;
mod resources;
mod rotations;
mod serving;
#[cfg(test)]
mod testing;

use std::sync::Arc;
use std::time::Duration;

use anyhow::ensure;
use futures::FutureExt;
use hostplane_engine::leader::{self, Election, Timing};
use hostplane_engine::object::is_dns_name;
use hostplane_engine::{Cluster, Controllers, Metrics, kinds};
use hostplane_release::Profile;
use hostplane_runtime::flags::variable;
use hostplane_runtime::server::Routes;
use hostplane_runtime::{kube_client, signals};
use prometheus::Registry;
use serde_json::Value;

use crate::board::Remark;
use crate::context::Context;
use crate::controllers::Relay;
pub use crate::flags::Flags;
use crate::reporter::Reporter;

const USER_AGENT: &str = "hosted-cluster-config-operator-manager";
const LEASE: &str = "hosted-cluster-config-operator-leader-elect";
/// How long the guest may take to answer at the start before the status says so.
const PATIENCE: Duration = Duration::from_secs(10);

pub fn run(flags: Flags) -> anyhow::Result<()> {
    ensure!(
        is_dns_name(&flags.namespace),
        "--namespace: {:?} is not a namespace",
        flags.namespace
    );
    controllers::check(flags.controllers.as_deref())?;
    hostplane_runtime::block_on(operate(flags))
}

/// What lasts as long as the process.
struct Process {
    flags: Flags,
    management: Cluster,
    guest_client: kube::Client,
    metrics: Metrics,
    registry: Registry,
    only_release_image: Option<String>,
}

async fn operate(flags: Flags) -> anyhow::Result<()> {
    let registry = Registry::new();
    let metrics = Metrics::register(&registry)?;
    let management = match &flags.kubeconfig {
        Some(path) => kube_client::from_file(path, USER_AGENT).await?,
        None => kube_client::ambient(USER_AGENT).await?,
    };
    let process = Process {
        management: Cluster::new(management, metrics.clone()),
        guest_client: kube_client::from_file(&flags.target_kubeconfig, USER_AGENT).await?,
        only_release_image: variable("OPERATE_ON_RELEASE_IMAGE", str::parse::<String>)?,
        registry: registry.clone(),
        metrics,
        flags,
    };
    Routes::Health
        .serve_at(&process.flags.health_probe_addr)
        .await?;
    Routes::Metrics(registry)
        .serve_at(&process.flags.metrics_addr)
        .await?;

    let identity = leader::identity(variable("POD_NAME", str::parse::<String>)?.as_deref())?;
    let home = process.management.namespace(&process.flags.namespace);
    let mut election = Election::new(home, LEASE, identity, Timing::HYPERSHIFT);
    let outcome = signals::until_terminated(election.lead(process.follow_profile())).await;
    election.release().await;
    outcome
}

impl Process {
    /// Starts afresh whenever the namespace gets a control plane of the other profile.
    async fn follow_profile(&self) -> anyhow::Result<()> {
        // If this fails, so does the watch, which says why and later corrects the guess.
        let all = self
            .management
            .namespace(&self.flags.namespace)
            .fetch_all(kinds::CONTROL_PLANE)
            .await;
        let mut control_plane = context::choose(all.unwrap_or_default(), self.name().as_deref());
        loop {
            let context = Arc::new(self.context(control_plane).await?);
            tokio::select! {
                ended = control(&context, self.flags.controllers.as_deref()) => return ended,
                ended = self.follow_etcd(&context) => return ended,
                () = context.profile_changed.notified() => {}
            }
            control_plane = context.control_plane_of_any_profile();
            tracing::info!("starting the controllers of another profile");
        }
    }

    async fn follow_etcd(&self, context: &Context) -> anyhow::Result<()> {
        match &self.flags.etcd_health_url {
            Some(url) => etcd_health::follow(url, &context.board).await,
            None => std::future::pending().await,
        }
    }

    fn name(&self) -> Option<String> {
        self.flags
            .hosted_control_plane
            .clone()
            .filter(|name| !name.is_empty())
    }

    async fn context(&self, control_plane: Option<Value>) -> anyhow::Result<Context> {
        let profile = control_plane
            .as_ref()
            .and_then(context::profile)
            .unwrap_or(Profile::Kubernetes);
        let (guest_client, openshift) =
            match control_plane.filter(|_| profile == Profile::OpenShift) {
                Some(control_plane) => (
                    openshift::client_without_retries(&self.flags.target_kubeconfig).await?,
                    openshift::Settings::read(&self.flags, &self.metrics, &control_plane).await?,
                ),
                None => (self.guest_client.clone(), openshift::Settings::default()),
            };
        Ok(Context {
            profile,
            profile_changed: Default::default(),
            management: Arc::new(self.management.afresh()),
            guest: Arc::new(Cluster::new(
                self.guest_client.clone(),
                self.metrics.clone(),
            )),
            guest_client,
            namespace: self.flags.namespace.clone(),
            name: self.name(),
            only_release_image: self.only_release_image.clone(),
            report_drift: self.flags.enable_ci_debug_output,
            api_addresses: Default::default(),
            board: Default::default(),
            metrics: self.registry.clone(),
            openshift,
        })
    }
}

async fn control(context: &Arc<Context>, names: Option<&[String]>) -> anyhow::Result<()> {
    let (relay, inside) = Relay::start(context, names);
    let has_work = relay.has_listeners();
    let mut outside = Controllers::new(context.management.clone());
    outside.add(relay);
    context
        .board
        .connect(outside.add(Reporter::new(context.clone())));

    let guest = async {
        if !has_work {
            tracing::warn!("none of the chosen controllers has work in a Kubernetes cluster");
            return std::future::pending().await;
        }
        context.management.listed().await;
        tokio::try_join!(inside.run(), report_silence(context).map(Ok)).map(drop)
    };
    tokio::select! {
        ended = outside.run(Some(context.namespace.clone())) => ended,
        ended = guest => ended,
    }
}

async fn report_silence(context: &Context) {
    if tokio::time::timeout(PATIENCE, context.guest.listed())
        .await
        .is_err()
    {
        let message =
            "waiting for the hosted cluster's API server; the operator's log has the error";
        context
            .board
            .post("connection", vec![Remark::waiting(message)]);
        context.guest.listed().await;
        context.board.post("connection", Vec::new());
    }
}
