//! The API server runs beside the control plane's Services, and a guest's webhook must not make it call them.

use std::sync::Arc;
use std::time::Duration;

use hostplane_api::hypershift;
use hostplane_engine::{Cluster, Kind, Live, Reconciler, Subject, Watch};
use serde::Deserialize;
use url::Url;

use crate::context::{Context, Permit};
use crate::controller::{GuestController, whole_guest};
use crate::kinds;

const ALLOWED: &str = hypershift!("allow-guest-webhooks");
const KINDS: [&Kind; 2] = [kinds::MUTATING_WEBHOOKS, kinds::VALIDATING_WEBHOOKS];

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Configuration {
    webhooks: Vec<Webhook>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Webhook {
    client_config: ClientConfig,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ClientConfig {
    url: String,
}

pub struct WebhookGuard(Arc<Context>);

impl GuestController for WebhookGuard {
    fn new(context: Arc<Context>) -> Self {
        Self(context)
    }

    fn affected_from_outside(_: &Context, changed: &Live) -> Vec<Subject> {
        whole_guest(changed.kind() == kinds::CONTROL_PLANE || changed.kind() == kinds::SERVICE)
    }
}

impl Reconciler for WebhookGuard {
    const NAME: &'static str = "webhook-guard";

    fn watches(&self) -> Vec<Watch> {
        KINDS.map(Watch::all).into()
    }

    fn affected(&self, _: &Cluster, _: &Live) -> Vec<Subject> {
        whole_guest(true)
    }

    async fn reconcile(&self, guest: &Cluster, _: &Subject) -> anyhow::Result<Option<Duration>> {
        if let Permit::Withheld(until) = self.0.permit() {
            return Ok(until);
        }
        let mut guarded: Vec<Live> = self.0.home().list(kinds::SERVICE);
        guarded.retain(|service| service.label(ALLOWED).is_none());
        let called_by = |webhook: &Webhook| {
            let host = host(&webhook.client_config.url)?;
            guarded
                .iter()
                .map(Live::name)
                .find(|service| names(&host, service, &self.0.namespace))
        };
        let mut outcome = Ok(());
        for kind in KINDS {
            for configuration in guest.root().list::<Configuration>(kind) {
                if let Some(service) = configuration.webhooks.iter().find_map(called_by) {
                    tracing::warn!(
                        name = configuration.name(),
                        service,
                        "a webhook calls the control plane"
                    );
                    outcome = outcome.and(guest.root().delete(&configuration).await);
                }
            }
        }
        self.0
            .status
            .report_outcome(Self::NAME, outcome)
            .map(|()| None)
    }
}

/// In lower case and in ASCII, as it is looked up.
fn host(url: &str) -> Option<String> {
    Some(Url::parse(url).ok()?.domain()?.trim_end_matches('.').into())
}

/// Whether a pod in `namespace` finds the Service, or a pod behind it, under `host`.
fn names(host: &str, service: &str, namespace: &str) -> bool {
    let labels: Vec<_> = host.split('.').collect();
    let is_qualified = |labels: &[&str]| {
        labels == [service, namespace] || labels.starts_with(&[service, namespace, "svc"])
    };
    labels == [service] || is_qualified(&labels) || is_qualified(&labels[1..])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_service_is_known_by_its_host_and_not_by_a_part_of_the_url() {
        let calls = |url| host(url).is_some_and(|host| names(&host, "etcd", "ns"));
        for url in [
            "https://etcd",
            "https://ETCD:2379/a",
            "https://etcd.ns",
            "https://etcd.ns.svc",
            "https://etcd.ns.svc.cluster.local./",
            "https://etcd-0.etcd.ns.svc:2379",
        ] {
            assert!(calls(url), "{url}");
        }
        for url in [
            "https://etcd-policy.example",
            "https://etcd.example",
            "https://a.example/https://etcd",
            "https://etcd.b.svc",
            "",
        ] {
            assert!(!calls(url), "{url}");
        }
    }
}
