//! Authorities that the guest's operators make, copied to where the control plane's pods can read them.

use std::sync::Arc;
use std::time::Duration;

use hostplane_engine::object::{Fields, controller_reference};
use hostplane_engine::{Cluster, Kind, Reconciler, Subject, Watch, patch};
use serde_json::{Value, json};

use super::{has_capability, kinds};
use crate::context::{Context, Permit};
use crate::controllers::{GuestController, OwnCache};

const NAMESPACE: &str = "openshift-config-managed";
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
        .map(|bundle| Subject::new(NAMESPACE, bundle.source))
        .collect()
}

impl GuestController for Authorities {
    fn new(context: Arc<Context>) -> Self {
        Self(context)
    }

    fn affected_from_outside(_: &Context, kind: &'static Kind, object: &Value) -> Vec<Subject> {
        subjects(|bundle| kind == kinds::CONTROL_PLANE || object.name() == bundle.copy)
    }

    fn own_cache(context: &Context) -> Option<OwnCache> {
        Some(OwnCache {
            cluster: context.guest.afresh(),
            only_namespace: Some(NAMESPACE.into()),
        })
    }
}

impl Reconciler for Authorities {
    const NAME: &'static str = "ca-configmap-observer";

    fn watches(&self) -> Vec<Watch> {
        vec![Watch::all(kinds::CONFIG_MAP)]
    }

    fn affected(&self, _: &Cluster, changed: &hostplane_engine::Live) -> Vec<Subject> {
        let object = changed.json();
        subjects(|bundle| object.name() == bundle.source)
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
            .is_some_and(|name| !has_capability(&control_plane, name))
        {
            return Ok(None);
        }
        let (home, kind) = (self.0.home(), kinds::CONFIG_MAP);
        let outcome = match (
            guest.namespace(NAMESPACE).get(&kind.named(bundle.source)),
            home.get(&kind.named(bundle.copy)),
        ) {
            (Some(source), copy) => {
                let wanted = json!({
                    "metadata": { "ownerReferences": [controller_reference(kinds::CONTROL_PLANE, &control_plane)] },
                    "data": { bundle.entry: source["data"][SOURCE_ENTRY].text() },
                });
                patch::ensure(home, kind, bundle.copy, copy.as_ref(), &wanted)
                    .await
                    .map(drop)
            }
            (None, Some(copy)) => patch::delete(home, kind, &copy).await,
            (None, None) => Ok(()),
        };
        self.0
            .board
            .post_outcome(bundle.copy, outcome)
            .map(|()| None)
    }
}
