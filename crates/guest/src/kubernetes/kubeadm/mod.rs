//! Keeps what `kubeadm join` needs in a Kubernetes guest, and reports that in a condition of its own.

mod documents;
mod plan;
mod tokens;

use std::sync::Arc;
use std::time::Duration;

use hostplane_api::join::KUBEADM_READY;
use hostplane_api::workers::ClusterSettings;
use hostplane_control_plane::certificates::CA;
use hostplane_engine::conditions::Finding;
use hostplane_engine::{
    Cluster, Component, Lister, Live, Namespace, ObjectId, Pass, Patch, Reconciler, Subject, Watch,
    is_conflict, kinds,
};
use hostplane_pki::bundle;

use crate::configured;
use crate::context::{Context, Permit, service_networks};
use crate::controller::{GuestController, whole_guest};
use crate::names::{MANAGED, MANAGED_SELECTOR};

/// No watch tells when a ConfigMap of the user's goes.
const RECHECK: Duration = Duration::from_secs(30);

pub struct Kubeadm(Arc<Context>);

impl GuestController for Kubeadm {
    fn new(context: Arc<Context>) -> Self {
        Self(context)
    }

    fn affected_from_outside(_: &Context, changed: &Live) -> Vec<Subject> {
        whole_guest([kinds::CONTROL_PLANE, kinds::CONFIG_MAP].contains(&changed.kind()))
    }
}

impl Reconciler for Kubeadm {
    const NAME: &'static str = "kubeadm";

    fn watches(&self) -> Vec<Watch> {
        use kinds::{CLUSTER_ROLE, CLUSTER_ROLE_BINDING, CONFIG_MAP, ROLE, ROLE_BINDING, SECRET};
        let access = [CLUSTER_ROLE, CLUSTER_ROLE_BINDING, ROLE, ROLE_BINDING];
        let all = access.into_iter().chain([CONFIG_MAP, SECRET]);
        all.map(|kind| Watch::labelled(kind, MANAGED_SELECTOR))
            .collect()
    }

    fn affected(&self, _: &Cluster, _: &Live) -> Vec<Subject> {
        whole_guest(true)
    }

    async fn reconcile(&self, _: &Cluster, _: &Subject) -> anyhow::Result<Option<Duration>> {
        let control_plane = match self.0.permit() {
            Permit::Granted(control_plane) => control_plane,
            Permit::Withheld(until) => return Ok(until),
        };
        let outcome = self.converge(&control_plane).await;
        let finding = match &outcome {
            Ok(finding) => Some(finding.clone()),
            Err(error) => (!is_conflict(error)).then(|| configured::error(error)),
        };
        if let Some(finding) = finding {
            self.0.status.set_condition(KUBEADM_READY, finding);
        }
        outcome.map(|finding| (!finding.holds()).then_some(RECHECK))
    }
}

impl Kubeadm {
    async fn converge(&self, control_plane: &Live) -> anyhow::Result<Finding> {
        let settings = self.0.cluster_settings()?;
        let Some(settings) = settings.filter(|one| !one.discovery_authorities.is_empty()) else {
            let message = format!("waiting for ConfigMap {}", ClusterSettings::CONFIG_MAP);
            return Ok(configured::waiting(message));
        };
        // First, so that nothing holds up a revocation.
        tokens::revoke(&self.0, &settings).await?;
        let authorities = authorities(&settings, &self.0.home())?;
        let mut foreign = Vec::new();
        for (namespace, component) in
            plan::plan(&settings, &service_networks(control_plane)?, &authorities)?
        {
            let left = self.apply(self.0.guest.namespace(namespace), component);
            foreign.extend(
                left.await?
                    .iter()
                    .map(|id| format!("{namespace}/{}", id.name)),
            );
        }
        tokens::issue(&self.0, &settings).await?;
        if foreign.is_empty() {
            return Ok(Finding::as_expected(""));
        }
        let message = format!(
            "kubeadm reads ConfigMaps that are not the operator's and may not fit this cluster: {}; \
             delete one to get the operator's",
            foreign.join(", ")
        );
        Ok(Finding::new(false, "ForeignConfigMaps", message))
    }

    /// kubeadm fixes the ConfigMaps' names, so one may be the user's or a former cluster's. Those
    /// stay as they are, and are returned.
    async fn apply(
        &self,
        namespace: Namespace<'_>,
        mut component: Component,
    ) -> anyhow::Result<Vec<ObjectId>> {
        let mut foreign = Vec::new();
        for manifest in component.manifests_mut() {
            manifest.merge(Patch::new().label(MANAGED, "true"));
            let id = &manifest.id;
            if id.kind == kinds::CONFIG_MAP && self.is_foreign(namespace, id).await? {
                foreign.push(id.clone());
            }
        }
        component.objects.retain(|one| !foreign.contains(one.id()));
        let pass = Pass {
            report_drift: self.0.report_drift,
            ..Pass::new(namespace, None)
        };
        pass.run(&[component]).await.check()?;
        Ok(foreign)
    }

    async fn is_foreign(&self, namespace: Namespace<'_>, id: &ObjectId) -> anyhow::Result<bool> {
        // The cache would keep what was fetched through it, and never hear of its deletion.
        let unwatched = self.0.uncached_guest.namespace(namespace.name);
        let live: Option<Live> = match namespace.get(id) {
            None => unwatched.fetch(id).await?,
            cached => cached,
        };
        Ok(live.is_some_and(|live| live.label(MANAGED) != Some("true")))
    }
}

/// A named certificate's issuer is never among them, or a kubelet would accept its clients too.
fn authorities(settings: &ClusterSettings, home: &dyn Lister) -> anyhow::Result<String> {
    let read = |name: &String| home.text(&kinds::CONFIG_MAP.named(name), CA.certificate);
    let names = settings.discovery_authorities.iter();
    let texts = names.map(read).collect::<anyhow::Result<Vec<_>>>()?;
    let texts: Vec<_> = texts.iter().map(String::as_str).collect();
    Ok(bundle::united(&texts)?)
}
