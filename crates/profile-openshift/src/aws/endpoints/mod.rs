//! The cluster's end of a private link. The parent operator offers a load balancer as a service, and
//! names that in the status of an AWSEndpointService. We connect the cluster's VPC to it.

mod external_names;
mod interface;
mod records;

use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use hostplane_api::hypershift;
use hostplane_aws::ec2::{Peer, Rule};
use hostplane_aws::{Client, Session};
use hostplane_engine::conditions::{self, Finding};
use hostplane_engine::object::Fields;
use hostplane_engine::{Cluster, Kind, Namespace, Pause, Reconciler, Subject, Watch, kinds};
use hostplane_runtime::describe;
use jiff::Timestamp;
use serde_json::{Value, json};

use self::interface::Newborn;
use super::groups::{self, Claim};
use super::pace::Pace;
use super::site::{Site, machine_networks};
use super::{control_plane, edition, trouble, update};
use crate::publishing::services::{PRIVATE_API_SERVER, PRIVATE_ROUTER};

const KIND: &Kind = kinds::AWS_ENDPOINT_SERVICE;
pub const FINALIZER: &str = hypershift!("control-plane-operator-finalizer");
/// The parent operator deletes the control plane first, and with it the roles of a shared VPC.
const SITE: &str = "hostplane.dev/aws-site";
const AVAILABLE: &str = "AWSEndpointAvailable";

pub struct EndpointServices {
    session: Arc<Session>,
    pace: Pace,
    newborn: Newborn,
}

/// One pass over one AWSEndpointService.
struct Link<'a> {
    namespace: Namespace<'a>,
    /// As the pass found it.
    object: &'a Value,
    site: &'a Site,
    ec2: Client<'a>,
    route53: Client<'a>,
    newborn: &'a Newborn,
}

impl Reconciler for EndpointServices {
    const NAME: &'static str = "awsendpointservice";

    fn watches(&self) -> Vec<Watch> {
        vec![Watch::optional(KIND), Watch::all(kinds::CONTROL_PLANE)]
    }

    fn affected(&self, cluster: &Cluster, changed: &hostplane_engine::Live) -> Vec<Subject> {
        let kind = changed.kind();
        let object = changed.json();
        if kind == KIND {
            return vec![Subject::of(object)];
        }
        let names = cluster.namespace(object.namespace()).names(KIND);
        names
            .into_iter()
            .map(|name| Subject::new(object.namespace(), name))
            .collect()
    }

    async fn reconcile(
        &self,
        cluster: &Cluster,
        subject: &Subject,
    ) -> anyhow::Result<Option<Duration>> {
        let namespace = cluster.namespace(&subject.namespace);
        let object = namespace.get(&KIND.named(&subject.name));
        let Some(object) = object.filter(|object| !object.is_being_deleted() || is_held(object))
        else {
            self.pace.forget(subject);
            return Ok(None);
        };
        let (owner, service) = (
            control_plane(namespace),
            object["status"]["endpointServiceName"].text(),
        );
        let inputs = json!([edition(&object), service, owner.as_ref().map(edition)]);
        if let Some(rest) = self.pace.rest(subject, &inputs) {
            return Ok(Some(rest));
        }
        let outcome = if object.is_being_deleted() {
            self.release(namespace, &object, owner.as_ref())
                .await
                .context("cannot clean up yet")
        } else {
            let Some(owner) = owner.filter(|_| !service.is_empty()) else {
                return Ok(None);
            };
            let pause = Pause::of(&owner, Timestamp::now());
            if pause.is_on() {
                return Ok(pause.remaining());
            }
            self.keep(namespace, &object, &owner).await
        };
        let finding = match &outcome {
            Ok(()) if object.is_being_deleted() => {
                return Ok(Some(self.pace.note(subject, inputs, true)));
            }
            Ok(()) => Finding::new(true, "AWSSuccess", ""),
            Err(error) => trouble(describe(&**error)),
        };
        update(namespace, KIND, &object, &|live| {
            with_condition(live, finding.clone())
        })
        .await?;
        Ok(Some(self.pace.note(subject, inputs, outcome.is_ok())))
    }
}

impl EndpointServices {
    pub fn new(session: Arc<Session>) -> Self {
        Self {
            session,
            pace: Pace::default(),
            newborn: Newborn::default(),
        }
    }

    fn link<'a>(&'a self, namespace: Namespace<'a>, object: &'a Value, site: &'a Site) -> Link<'a> {
        let [ec2, route53] = [&site.endpoint_role, &site.dns_role]
            .map(|role| self.session.client(&site.region).assuming(role));
        Link {
            namespace,
            object,
            site,
            ec2,
            route53,
            newborn: &self.newborn,
        }
    }

    async fn keep(
        &self,
        namespace: Namespace<'_>,
        object: &Value,
        owner: &Value,
    ) -> anyhow::Result<()> {
        let (site, networks) = (Site::new(owner)?, machine_networks(owner)?);
        let held = |live: &Value| {
            let ours = (!is_held(live)).then(|| Value::from(FINALIZER));
            let finalizers: Value = finalizers(live).iter().cloned().chain(ours).collect();
            json!({ "metadata": { "finalizers": finalizers, "annotations": { SITE: json!(site).to_string() } } })
        };
        update(namespace, KIND, object, &held).await?;

        let link = self.link(namespace, object, &site);
        let claim = link.group();
        let group = claim
            .ensure(
                "A private link to a control plane",
                &claim.named(site.tags(owner)),
            )
            .await?;
        link.record(json!({ "securityGroupID": group.id })).await?;
        let port = if object.name() == PRIVATE_API_SERVER {
            6443
        } else {
            443
        };
        let rule = |network| Rule {
            protocol: "tcp".into(),
            ports: (port, port),
            peer: Peer::Network(network),
        };
        groups::admit(&link.ec2, &group, networks.into_iter().map(rule).collect()).await?;

        let endpoint = interface::keep(&link, &group.id, site.tags(owner)).await?;
        let waiting = || format!("waiting for VPC endpoint {} to get a DNS name", endpoint.id);
        let target = endpoint.dns_name.as_deref().with_context(waiting)?;
        records::keep(&link, owner, &endpoint.id, target).await?;
        if object.name() == PRIVATE_ROUTER {
            external_names::keep(namespace, owner, target).await?;
        }
        Ok(())
    }

    async fn release(
        &self,
        namespace: Namespace<'_>,
        object: &Value,
        owner: Option<&Value>,
    ) -> anyhow::Result<()> {
        let stored = object.annotation(SITE);
        let traces = [
            "endpointServiceName",
            "endpointID",
            "securityGroupID",
            "dnsZoneID",
        ];
        if stored.is_some()
            || traces
                .iter()
                .any(|field| !object["status"][field].text().is_empty())
        {
            // With neither, only the IDs in the status lead to anything.
            let site = match owner.and_then(|owner| Site::new(owner).ok()) {
                Some(site) => site,
                None => serde_json::from_str(stored.unwrap_or("{}"))
                    .with_context(|| format!("annotation {SITE}"))?,
            };
            let link = self.link(namespace, object, &site);
            interface::release(&link).await?;
            records::release(&link).await?;
            link.group().release().await?;
        }
        let freed = |live: &Value| {
            let others = finalizers(live).iter().filter(|name| *name != FINALIZER);
            json!({ "metadata": { "finalizers": others.collect::<Vec<_>>() } })
        };
        update(namespace, KIND, object, &freed).await
    }
}

impl Link<'_> {
    fn recorded(&self, field: &str) -> &str {
        self.object["status"][field].text()
    }

    async fn record(&self, status: Value) -> anyhow::Result<()> {
        update(
            self.namespace,
            KIND,
            self.object,
            &|_| json!({ "status": status }),
        )
        .await
    }

    fn group(&self) -> Claim<'_> {
        let suffix = format!("-vpce-{}", self.object.name());
        Claim {
            ec2: &self.ec2,
            site: self.site,
            suffix,
            recorded: self.recorded("securityGroupID"),
        }
    }
}

pub fn finalizers(object: &Value) -> &[Value] {
    object["metadata"]["finalizers"].items()
}

pub fn is_held(object: &Value) -> bool {
    finalizers(object).iter().any(|name| name == FINALIZER)
}

/// The parent operator has a condition in the same list.
fn with_condition(live: &Value, finding: Finding) -> Value {
    let mut ours = Vec::from_iter(
        live.condition(AVAILABLE)
            .and_then(|it| serde_json::from_value(it.clone()).ok()),
    );
    conditions::set(
        &mut ours,
        AVAILABLE,
        finding,
        live["metadata"]["generation"].as_i64(),
        conditions::now(),
    );
    let mut all = live["status"]["conditions"].items().to_vec();
    let place = all
        .iter()
        .position(|condition| condition["type"] == AVAILABLE);
    all.splice(
        place.map_or(all.len()..all.len(), |at| at..at + 1),
        ours.iter().map(|ours| json!(ours)),
    );
    json!({ "status": { "conditions": all } })
}

/// The entry of `spec.services`, if it is a Route.
fn route<'a>(control_plane: &'a Value, service: &str) -> Option<&'a Value> {
    let entry = control_plane["spec"]["services"]
        .items()
        .iter()
        .find(|entry| entry["service"] == service)?;
    Some(&entry["servicePublishingStrategy"]).filter(|strategy| strategy["type"] == "Route")
}
