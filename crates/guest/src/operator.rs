//! Runs the controllers of the control plane's profile.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::anyhow;
use futures::FutureExt;
use hostplane_engine::{Cluster, Controllers, Live, kinds};
use hostplane_release::Profile;
use http::HeaderValue;
use kube::config::{KubeConfigOptions, Kubeconfig};
use prometheus::Registry;

use crate::context::{self, Context};
use crate::names::USER_AGENT;
use crate::openshift::settings::Settings;
use crate::options::Options;
use crate::relay::Relay;
use crate::status_writer::StatusWriter;
use crate::{configured, controllers, etcd_health};

/// How long the guest may take to answer at the start before the status says so.
const FIRST_ANSWER_LIMIT: Duration = Duration::from_secs(10);

/// What lasts as long as the process. Its caches stay empty, since each profile starts its own.
pub struct Operator {
    pub management: Cluster,
    pub guest: Cluster,
    /// Where an OpenShift guest's gauges are registered.
    pub registry: Registry,
    pub options: Options,
}

impl Operator {
    /// Ends only with an error. It starts afresh whenever the namespace gets a control plane of the other profile.
    pub async fn run(&self) -> anyhow::Result<()> {
        let options = &self.options;
        // If this fails, so does the watch, which says why and later corrects the guess.
        let home = self.management.namespace(&options.namespace);
        let all = home.fetch_all(kinds::CONTROL_PLANE).await;
        let mut control_plane = context::choose(all.unwrap_or_default(), options.name.as_deref());
        loop {
            let context = Arc::new(self.context(control_plane).await?);
            tokio::select! {
                ended = control(&context, options.controllers.as_deref()) => return ended,
                ended = self.follow_etcd(&context) => return ended,
                () = context.profile_changed.notified() => {}
            }
            control_plane = context.control_plane_of_any_profile();
            tracing::info!("starting the controllers of another profile");
        }
    }

    async fn follow_etcd(&self, context: &Context) -> anyhow::Result<()> {
        match &self.options.etcd_health_url {
            Some(url) => etcd_health::follow(url, &context.status).await,
            None => std::future::pending().await,
        }
    }

    async fn context(&self, control_plane: Option<Live>) -> anyhow::Result<Context> {
        let options = &self.options;
        let profile = control_plane
            .as_ref()
            .and_then(context::profile)
            .unwrap_or(Profile::Kubernetes);
        let (client, openshift) = match control_plane.filter(|_| profile == Profile::OpenShift) {
            Some(control_plane) => (
                client_without_retries(&options.guest_kubeconfig).await?,
                Settings::read(options, &self.management, &control_plane).await?,
            ),
            None => (self.guest.client(), Settings::default()),
        };
        Ok(Context {
            profile,
            profile_changed: Default::default(),
            management: Arc::new(self.management.afresh()),
            guest: Arc::new(self.guest.afresh()),
            uncached_guest: self.guest.afresh_through(client),
            namespace: options.namespace.clone(),
            name: options.name.clone(),
            only_release_image: options.only_release_image.clone(),
            report_drift: options.report_drift,
            api_addresses: Default::default(),
            applied: Default::default(),
            status: Default::default(),
            metrics: self.registry.clone(),
            openshift,
        })
    }
}

/// The usual client takes a refused eviction for throttling, and repeats it until the time is up.
async fn client_without_retries(path: &Path) -> anyhow::Result<kube::Client> {
    // The parser's message may quote a key.
    let file = Kubeconfig::read_from(path)
        .map_err(|_| anyhow!("cannot load kubeconfig {}", path.display()))?;
    let mut config =
        kube::Config::from_custom_kubeconfig(file, &KubeConfigOptions::default()).await?;
    config.default_retry = false;
    config.headers.push((
        http::header::USER_AGENT,
        HeaderValue::from_static(USER_AGENT),
    ));
    Ok(config.try_into()?)
}

async fn control(context: &Arc<Context>, names: Option<&[String]>) -> anyhow::Result<()> {
    let (relay, inside) = Relay::start(context, &controllers::chosen(context, names));
    let has_work = relay.has_listeners();
    let mut outside = Controllers::new(context.management.clone());
    outside.add(relay);
    context
        .status
        .connect(outside.add(StatusWriter::new(context.clone())));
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
    if tokio::time::timeout(FIRST_ANSWER_LIMIT, context.guest.listed())
        .await
        .is_err()
    {
        let message =
            "waiting for the hosted cluster's API server; the operator's log has the error";
        context
            .status
            .report("connection", vec![configured::waiting(message)]);
        context.guest.listed().await;
        context.status.report("connection", Vec::new());
    }
}
