//! Approval of the kubelets' serving certificates, which Kubernetes leaves to others, and of their first client ones.

pub mod joining;
mod names;
mod request;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::Context as _;
use hostplane_api::workers::ClusterSettings;
use hostplane_engine::object::Fields;
use hostplane_engine::{Cluster, Kind, Reconciler, Subject, Watch, conditions, kinds};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use self::names::{Claims, Name, Reserved, Verdict};
use crate::board::{Concern, Remark};
use crate::context::{Context, Permit, service_networks};
use crate::controllers::{GuestController, whole_guest};

const SIGNER: &str = "kubernetes.io/kubelet-serving";
/// A denial shows its reason, and the kubelet then asks again.
const LONGEST_WAIT: SignedDuration = SignedDuration::from_mins(5);
const RECHECK: Duration = Duration::from_secs(30);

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

    fn affected_from_outside(_: &Context, kind: &'static Kind, object: &Value) -> Vec<Subject> {
        whole_guest(kind == kinds::CONTROL_PLANE || object.name() == ClusterSettings::CONFIG_MAP)
    }
}

impl Reconciler for ServingCertificates {
    const NAME: &'static str = "kubelet-serving";

    fn watches(&self) -> Vec<Watch> {
        vec![Watch::all(kinds::SIGNING_REQUEST), Watch::all(kinds::NODE)]
    }

    fn affected(&self, _: &Cluster, changed: &hostplane_engine::Live) -> Vec<Subject> {
        let kind = changed.kind();
        let object = changed.json();
        match kind == kinds::NODE {
            true => whole_guest(self.has_pending.load(Ordering::Relaxed)),
            false => whole_guest(is_for_us(object)),
        }
    }

    async fn reconcile(&self, guest: &Cluster, _: &Subject) -> anyhow::Result<Option<Duration>> {
        let control_plane = match self.context.permit() {
            Permit::Granted(control_plane) => control_plane,
            Permit::Withheld(until) => return Ok(until),
        };
        let mut pending = guest.root().list(kinds::SIGNING_REQUEST);
        pending.retain(|request| {
            is_for_us(request) && request["status"]["conditions"].items().is_empty()
        });
        self.has_pending
            .store(!pending.is_empty(), Ordering::Relaxed);
        if pending.is_empty() {
            self.context.board.post(Self::NAME, Vec::new());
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

        let (mut remarks, mut outcome) = (Vec::new(), Ok(Some(RECHECK)));
        for object in &pending {
            let is_joining = joining::is_newcomers(object);
            let verdict = match is_joining {
                true => joining::judge(&object["spec"], generation, guest.root()),
                false => request::check(&object["spec"]).map_or_else(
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
                    remarks.push(Remark(
                        Concern::Note,
                        format!("request {} waits: {why}", object.name()),
                    ));
                    continue;
                }
                Verdict::Wait(why) | Verdict::Deny(why) => ("Denied", "NotTheNodesOwn", why),
            };
            let condition =
                json!({ "type": decision, "status": "True", "reason": reason, "message": message });
            let patch = json!({ "status": { "conditions": [condition] } });
            match guest
                .root()
                .merge(kinds::SIGNING_REQUEST, object, "/approval", patch)
                .await
            {
                Ok(_) => tracing::info!(request = object.name(), decision, "{message}"),
                Err(error) if error.is_conflict() || error.is_not_found() => {}
                Err(error) => {
                    outcome = Err(error)
                        .with_context(|| format!("cannot decide on request {}", object.name()));
                    remarks.extend(outcome.as_ref().err().map(Remark::error));
                }
            }
        }
        self.context.board.post(Self::NAME, remarks);
        outcome
    }
}

impl ServingCertificates {
    /// `None` until the settings say where the API server is.
    async fn reserved(&self, control_plane: &Value) -> anyhow::Result<Option<Reserved>> {
        let Some(settings) = self.context.cluster_settings()? else {
            return Ok(None);
        };
        let spec = &control_plane["spec"];
        let named = spec["configuration"]["apiServer"]["servingCerts"]["namedCertificates"].items();
        let in_spec = [
            &spec["kubeAPIServerDNSName"],
            &spec["networking"]["apiServer"]["advertiseAddress"],
        ];
        let in_spec = in_spec
            .into_iter()
            .chain(named.iter().flat_map(|entry| entry["names"].items()));
        let hosts = in_spec
            .filter_map(Value::as_str)
            .chain([settings.api_server.host.as_str()]);
        let mut api_server: Vec<_> = hosts.map(Name::new).collect();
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
}

fn is_for_us(request: &Value) -> bool {
    request["spec"]["signerName"] == SIGNER || joining::is_newcomers(request)
}

fn is_overdue(request: &Value) -> bool {
    let created = request["metadata"]["creationTimestamp"]
        .text()
        .parse::<Timestamp>();
    created.is_ok_and(|created| conditions::now().duration_since(created) > LONGEST_WAIT)
}
