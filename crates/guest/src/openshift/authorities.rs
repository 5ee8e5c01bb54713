//! Authorities that the guest's operators make, copied to where the control plane's pods can read them.

use std::sync::Arc;
use std::time::Duration;

use hostplane_engine::{Cluster, Data, Desired, Live, Patch, Reconciler, Subject, Watch};

use crate::context::{Context, Permit};
use crate::controller::{GuestController, OwnCache};
use crate::kinds;
use crate::names::MANAGED_NAMESPACE;
use crate::views::ClusterSpec;

const SOURCE_ENTRY: &str = "ca-bundle.crt";

struct Bundle {
    source: &'static str,
    copy: &'static str,
    entry: &'static str,
    capability: Option<&'static str>,
}

const BUNDLES: &[Bundle] = &[
    Bundle {
        source: "service-ca",
        copy: "service-serving-ca",
        entry: "service-ca.crt",
        capability: None,
    },
    Bundle {
        source: "default-ingress-cert",
        copy: "observed-default-ingress-cert",
        entry: "ca.crt",
        capability: Some("Ingress"),
    },
];

pub struct Authorities(Arc<Context>);

fn subjects(is_affected: impl Fn(&Bundle) -> bool) -> Vec<Subject> {
    BUNDLES
        .iter()
        .filter(|bundle| is_affected(bundle))
        .map(|bundle| Subject::new(MANAGED_NAMESPACE, bundle.source))
        .collect()
}

impl GuestController for Authorities {
    fn new(context: Arc<Context>) -> Self {
        Self(context)
    }

    fn affected_from_outside(_: &Context, changed: &Live) -> Vec<Subject> {
        subjects(|bundle| changed.kind() == kinds::CONTROL_PLANE || changed.name() == bundle.copy)
    }

    fn own_cache(context: &Context) -> Option<OwnCache> {
        Some(OwnCache {
            cluster: context.guest.afresh(),
            only_namespace: Some(MANAGED_NAMESPACE.into()),
        })
    }
}

impl Reconciler for Authorities {
    const NAME: &'static str = "ca-configmap-observer";

    fn watches(&self) -> Vec<Watch> {
        vec![Watch::all(kinds::CONFIG_MAP)]
    }

    fn affected(&self, _: &Cluster, changed: &Live) -> Vec<Subject> {
        subjects(|bundle| changed.name() == bundle.source)
    }

    async fn reconcile(
        &self,
        guest: &Cluster,
        subject: &Subject,
    ) -> anyhow::Result<Option<Duration>> {
        let control_plane = match self.0.permit() {
            Permit::Granted(control_plane) => control_plane,
            Permit::Withheld(until) => return Ok(until),
        };
        let Some(bundle) = BUNDLES.iter().find(|bundle| bundle.source == subject.name) else {
            return Ok(None);
        };
        if bundle
            .capability
            .is_some_and(|name| !ClusterSpec::of(&control_plane).has(name))
        {
            return Ok(None);
        }
        let kind = kinds::CONFIG_MAP;
        let copy = kind.named(bundle.copy);
        let desired = match guest
            .namespace(MANAGED_NAMESPACE)
            .get::<()>(&kind.named(bundle.source))
        {
            Some(source) => {
                let data = Data::from([(
                    bundle.entry.into(),
                    source.entry(SOURCE_ENTRY).unwrap_or_default(),
                )]);
                Desired::new(copy).always(
                    Patch::new()
                        .owners(&[control_plane.as_controller()])
                        .data(kind, &data),
                )
            }
            None => Desired::absent(copy),
        };
        let outcome = self.0.home().ensure::<()>(&desired).await;
        self.0
            .status
            .report_outcome(bundle.copy, outcome)
            .map(|_| None)
    }
}
