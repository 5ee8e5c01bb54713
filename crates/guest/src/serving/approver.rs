//! The controller that decides on CertificateSigningRequests.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::Context as _;
use hostplane_api::control_plane::{self, ApiServerNetworking};
use hostplane_api::workers::ClusterSettings;
use hostplane_control_plane::certificates::{API_SERVER, API_SERVER_PRIVATE, TLS};
use hostplane_engine::{Cluster, Live, Reconciler, Subject, Watch, conditions, kinds};
use jiff::SignedDuration;
use serde::{Deserialize, Serialize};

use super::joining;
use super::names::{Claims, Name, Reserved, Verdict};
use super::request::{self, SigningRequest};
use crate::configured;
use crate::context::{Context, Permit, service_networks};
use crate::controller::{GuestController, whole_guest};
use crate::views::WithSpec;

const SIGNER: &str = "kubernetes.io/kubelet-serving";
/// A denial shows its reason, and the kubelet then asks again.
const LONGEST_WAIT: SignedDuration = SignedDuration::from_mins(5);
const RECHECK: Duration = Duration::from_secs(30);

/// The condition that approves or denies a request.
#[derive(Serialize)]
struct Decision<'a> {
    #[serde(rename = "type")]
    decision: &'a str,
    status: &'a str,
    reason: &'a str,
    message: &'a str,
}

pub struct ServingCertificates {
    context: Arc<Context>,
    /// Only then does a Node's change matter.
    has_pending: AtomicBool,
}

impl GuestController for ServingCertificates {
    fn new(context: Arc<Context>) -> Self {
        Self {
            context,
            has_pending: false.into(),
        }
    }

    fn affected_from_outside(_: &Context, changed: &Live) -> Vec<Subject> {
        whole_guest(
            changed.kind() == kinds::CONTROL_PLANE || changed.name() == ClusterSettings::CONFIG_MAP,
        )
    }
}

impl Reconciler for ServingCertificates {
    const NAME: &'static str = "kubelet-serving";

    fn watches(&self) -> Vec<Watch> {
        vec![Watch::all(kinds::SIGNING_REQUEST), Watch::all(kinds::NODE)]
    }

    fn affected(&self, _: &Cluster, changed: &Live) -> Vec<Subject> {
        match changed.kind() == kinds::NODE {
            true => whole_guest(self.has_pending.load(Ordering::Relaxed)),
            false => whole_guest(is_for_us(&changed.view())),
        }
    }

    async fn reconcile(&self, guest: &Cluster, _: &Subject) -> anyhow::Result<Option<Duration>> {
        let control_plane = match self.context.permit() {
            Permit::Granted(control_plane) => control_plane,
            Permit::Withheld(until) => return Ok(until),
        };
        let mut pending = guest.root().list::<SigningRequest>(kinds::SIGNING_REQUEST);
        pending.retain(|request| is_for_us(request) && request.conditions().is_empty());
        self.has_pending
            .store(!pending.is_empty(), Ordering::Relaxed);
        if pending.is_empty() {
            self.context.status.report(Self::NAME, Vec::new());
            return Ok(None);
        }
        let Some(reserved) = self.reserved(&control_plane).await? else {
            return Ok(None);
        };
        let generation = self
            .context
            .cluster_settings()?
            .unwrap_or_default()
            .join_generation;
        let claims = Claims::of(&guest.root().list(kinds::NODE));

        let (mut parts, mut outcome) = (Vec::new(), Ok(Some(RECHECK)));
        for object in &pending {
            let is_joining = joining::is_newcomers(object);
            let verdict = match is_joining {
                true => joining::judge(&object.spec, generation, guest.root()),
                false => request::check(&object.spec).map_or_else(
                    |error| Verdict::Deny(error.to_string()),
                    |request| claims.judge(&request, &reserved),
                ),
            };
            let (decision, reason, message) = match verdict {
                Verdict::Approve if is_joining => {
                    ("Approved", "NodeJoins", "no live Node has this name".into())
                }
                Verdict::Approve => (
                    "Approved",
                    "NodeAddresses",
                    "every name is an address of the node".into(),
                ),
                Verdict::Wait(why) if !is_overdue(object) => {
                    parts.push(configured::note(format!(
                        "request {} waits: {why}",
                        object.name()
                    )));
                    continue;
                }
                Verdict::Wait(why) | Verdict::Deny(why) => ("Denied", "NotTheNodesOwn", why),
            };
            let condition = Decision {
                decision,
                status: "True",
                reason,
                message: &message,
            };
            match guest.root().decide(object, &condition).await {
                Ok(()) => tracing::info!(request = object.name(), decision, "{message}"),
                Err(error) if error.is_conflict() || error.is_not_found() => {}
                Err(error) => {
                    outcome = Err(error)
                        .with_context(|| format!("cannot decide on request {}", object.name()));
                    parts.extend(outcome.as_ref().err().map(configured::error));
                }
            }
        }
        self.context.status.report(Self::NAME, parts);
        outcome
    }
}

impl ServingCertificates {
    /// `None` until the settings say where the API server is.
    async fn reserved(&self, control_plane: &Live) -> anyhow::Result<Option<Reserved>> {
        let Some(settings) = self.context.cluster_settings()? else {
            return Ok(None);
        };
        let spec = control_plane.view::<WithSpec<ServerNames>>().spec;
        let named = spec
            .configuration
            .api_server
            .serving_certs
            .named_certificates;
        let hosts = [spec.dns_name, spec.networking.api_server.advertise_address]
            .into_iter()
            .flatten()
            .chain(named.into_iter().flat_map(|certificate| certificate.names))
            .chain([settings.api_server.host.clone()])
            .chain(self.names_in_certificates());
        let mut api_server: Vec<_> = hosts.map(|host| Name::new(&host)).collect();
        let resolved = self
            .context
            .api_addresses
            .of(&settings.api_server.host)
            .await;
        api_server.extend(resolved.addresses.into_iter().map(Name::Address));
        Ok(Some(Reserved {
            api_server,
            service_networks: service_networks(control_plane)?,
        }))
    }

    /// Pods trust the kubelets' signer, so a node must get no name under which they accept the API server.
    fn names_in_certificates(&self) -> Vec<String> {
        let names = |id| {
            let secret: Live = self.context.home().get(&id)?;
            hostplane_pki::served_names(&secret.entry_text(TLS.certificate)?).ok()
        };
        let secrets = [API_SERVER.id(), API_SERVER_PRIVATE.id()];
        secrets.into_iter().filter_map(names).flatten().collect()
    }
}

fn is_for_us(request: &SigningRequest) -> bool {
    request.spec.signer_name == SIGNER || joining::is_newcomers(request)
}

fn is_overdue(request: &Live<SigningRequest>) -> bool {
    request
        .created_at()
        .is_some_and(|created| conditions::now().duration_since(created) > LONGEST_WAIT)
}

/// The fields of the control plane's spec that name its API server.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ServerNames {
    #[serde(rename = "kubeAPIServerDNSName")]
    dns_name: Option<String>,
    networking: Section<ApiServerNetworking>,
    configuration: Section<Certificates>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Section<T> {
    api_server: T,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Certificates {
    serving_certs: control_plane::ServingCertificates,
}
