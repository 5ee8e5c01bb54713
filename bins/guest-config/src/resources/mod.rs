//! The objects that we keep in the guest.

mod access;
mod dns;
mod endpoints;
mod proxy;
mod tunnel;
mod workload;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use anyhow::ensure;
use hostplane_api::workers::{AddOn, ClusterSettings};
use hostplane_engine::object::Fields;
use hostplane_engine::{
    Cluster, Component, ComponentName, Kind, Object, Outcome, Pass, Reconciler, Subject, Watch,
    conditions, kinds,
};
use serde_json::Value;

pub use self::tunnel::AGENT;
pub use self::workload::APP_LABEL;
use crate::board::{Concern, Remark};
use crate::context::{Context, MANAGED, MANAGED_SELECTOR, Permit, service_networks};
use crate::controllers::{GuestController, whole_guest};

pub const SYSTEM_NAMESPACE: &str = "kube-system";

pub struct Resources(Arc<Context>);

impl GuestController for Resources {
    fn new(context: Arc<Context>) -> Self {
        Self(context)
    }

    fn affected_from_outside(_: &Context, kind: &'static Kind, object: &Value) -> Vec<Subject> {
        let inputs = [ClusterSettings::CONFIG_MAP, AGENT, tunnel::BUNDLE];
        whole_guest(kind == kinds::CONTROL_PLANE || inputs.contains(&object.name()))
    }
}

impl Reconciler for Resources {
    const NAME: &'static str = "resources";

    fn watches(&self) -> Vec<Watch> {
        use kinds::{
            CLUSTER_ROLE, CLUSTER_ROLE_BINDING, DAEMON_SET, DEPLOYMENT, DISRUPTION_BUDGET,
        };
        use kinds::{CONFIG_MAP, ENDPOINT_SLICE, ENDPOINTS, SECRET, SERVICE, SERVICE_ACCOUNT};
        let access = [CLUSTER_ROLE, CLUSTER_ROLE_BINDING, SERVICE_ACCOUNT];
        let workloads = [
            CONFIG_MAP,
            SECRET,
            DAEMON_SET,
            DEPLOYMENT,
            DISRUPTION_BUDGET,
        ];
        let all = access
            .into_iter()
            .chain(workloads)
            .chain([SERVICE, ENDPOINTS, ENDPOINT_SLICE]);
        all.map(|kind| Watch::labelled(kind, MANAGED_SELECTOR))
            .collect()
    }

    fn affected(&self, _: &Cluster, _: &hostplane_engine::Live) -> Vec<Subject> {
        whole_guest(true)
    }

    async fn reconcile(&self, _: &Cluster, _: &Subject) -> anyhow::Result<Option<Duration>> {
        let control_plane = match self.0.permit() {
            Permit::Granted(control_plane) => control_plane,
            Permit::Withheld(until) => return Ok(until),
        };
        let remarks = self
            .converge(&control_plane)
            .await
            .unwrap_or_else(|error| vec![Remark::error(&error)]);
        let errors = remarks
            .iter()
            .filter(|Remark(concern, _)| *concern == Concern::Error);
        let errors: Vec<_> = errors.map(|Remark(_, text)| text.clone()).collect();
        self.0.board.post(Self::NAME, remarks);
        self.0.board.change(|posts| posts.is_surveyed = true);
        ensure!(errors.is_empty(), errors.join("; "));
        Ok(Some(self.0.api_addresses.next_lookup().await))
    }
}

impl Resources {
    async fn converge(&self, control_plane: &Value) -> anyhow::Result<Vec<Remark>> {
        let Some(settings) = self.0.cluster_settings()? else {
            return Ok(vec![Remark::waiting(format!(
                "waiting for ConfigMap {}",
                ClusterSettings::CONFIG_MAP
            ))]);
        };

        let is_ipv4 = service_networks(control_plane)?
            .first()
            .is_none_or(|range| range.addr().is_ipv4());
        let system = vec![
            access::plan(),
            tunnel::plan(&settings, &tunnel::Credentials::read(self.0.home())),
            proxy::plan(&settings, control_plane["spec"]["releaseImage"].text()),
            dns::plan(&settings),
        ];
        let mut remarks = self.apply(SYSTEM_NAMESPACE, system).await;

        // Last, because a name server may be slow.
        let resolved = self.0.api_addresses.of(&settings.api_server.host).await;
        let (component, remark) = endpoints::plan(&settings, &resolved, is_ipv4);
        remarks.extend(remark);
        remarks.extend(self.apply("default", vec![component]).await);
        Ok(remarks)
    }

    async fn apply(&self, namespace: &str, mut components: Vec<Component>) -> Vec<Remark> {
        for object in components
            .iter_mut()
            .flat_map(|component| &mut component.objects)
        {
            if let Object::Manifest(manifest) = object {
                manifest.body["metadata"]["labels"][MANAGED] = "true".into();
            }
        }
        let pass = Pass {
            namespace: self.0.guest.namespace(namespace),
            owner: None,
            established_keys: &BTreeSet::new(),
            report_drift: self.0.report_drift,
            now: conditions::now(),
        };
        let remark = |(name, outcome): (_, &Outcome)| match outcome {
            Outcome::Ready => None,
            Outcome::RollingOut => {
                Some(Remark(Concern::Note, format!("{name} waits for its pods")))
            }
            _ if let Some(awaited) = outcome.awaited() => {
                Some(Remark::waiting(format!("{name} waits for {awaited}")))
            }
            Outcome::Blocked(failures) => {
                let failures: Vec<_> = failures.iter().map(ToString::to_string).collect();
                Some(Remark(Concern::Error, failures.join("; ")))
            }
        };
        pass.run(&components)
            .await
            .iter()
            .filter_map(remark)
            .collect()
    }
}

/// `build` gets the add-on's image. Without one, all that it would make is unwanted.
fn add_on(
    settings: &ClusterSettings,
    which: AddOn,
    name: &'static str,
    build: impl FnOnce(&mut Component, &str),
) -> Component {
    let image = settings.add_ons.get(&which);
    let mut component = Component::new(ComponentName(name));
    build(&mut component, image.map_or("", String::as_str));
    if image.is_some() {
        component
    } else {
        removal(component)
    }
}

/// Pods go before what they use.
fn removal(component: Component) -> Component {
    let made = component
        .objects
        .iter()
        .rev()
        .map(|object| object.id().clone());
    Component {
        unwanted: made.chain(component.unwanted).collect(),
        ..Component::new(component.name)
    }
}

#[cfg(test)]
mod tests;
