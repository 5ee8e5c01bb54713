//! The cluster's end of a private link. The parent operator offers a load balancer as a service, and
//! names that in the status of an AWSEndpointService. We connect the cluster's VPC to it.

mod external_names;
mod interface;
mod records;

use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use hostplane_api::{Condition, has_conditions, hypershift};
use hostplane_aws::ec2::{Peer, Rule};
use hostplane_aws::{Client, Session};
use hostplane_engine::conditions::{self, Finding};
use hostplane_engine::{
    Cluster, Kind, Live, Namespace, Patch, Reconciler, Report, Subject, Watch, kinds, to_json,
};
use hostplane_runtime::describe;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use self::interface::Newborn;
use super::groups::{self, Claim};
use super::pace::{Pace, Revision};
use super::site::{Site, control_plane, machine_networks};
use super::views::{ControlPlane, EndpointService, EndpointServiceStatus};
use super::writes::{Change, failure, latest, update};
use crate::publishing::services::{PRIVATE_API_SERVER, PRIVATE_ROUTER};

const KIND: &Kind = kinds::AWS_ENDPOINT_SERVICE;
pub const FINALIZER: &str = hypershift!("control-plane-operator-finalizer");
/// The parent operator deletes the control plane first, and with it the roles of a shared VPC.
const SITE: &str = "hostplane.dev/aws-site";
const AVAILABLE: &str = "AWSEndpointAvailable";

pub struct EndpointServices {
    session: Arc<Session>,
    pace: Pace<Inputs>,
    newborn: Newborn,
}

/// A change of any of these makes a pass due at once.
#[derive(PartialEq)]
struct Inputs {
    revision: Revision,
    service: String,
    owner: Option<Revision>,
}

/// The parent operator has a condition in the same list.
#[derive(Clone, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
struct Status {
    conditions: Vec<Condition>,
}

has_conditions!(Status);

/// One pass over one AWSEndpointService.
struct Link<'a> {
    namespace: Namespace<'a>,
    /// As the pass found it.
    object: &'a Live<EndpointService>,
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

    fn affected(&self, cluster: &Cluster, changed: &Live) -> Vec<Subject> {
        if changed.kind() == KIND {
            return vec![changed.subject()];
        }
        let names = cluster
            .namespace(changed.namespace())
            .names(KIND)
            .into_iter();
        names
            .map(|name| Subject::new(changed.namespace(), name))
            .collect()
    }

    async fn reconcile(
        &self,
        cluster: &Cluster,
        subject: &Subject,
    ) -> anyhow::Result<Option<Duration>> {
        let namespace = cluster.namespace(&subject.namespace);
        let object = namespace.get::<EndpointService>(&KIND.named(&subject.name));
        let Some(object) = object.filter(|object| !object.is_being_deleted() || is_held(object))
        else {
            self.pace.forget(subject);
            return Ok(None);
        };
        let (owner, service) = (
            control_plane(namespace),
            &object.status.endpoint_service_name,
        );
        let inputs = Inputs {
            revision: Revision::of(&object),
            service: service.clone(),
            owner: owner.as_ref().map(Revision::of),
        };
        if let Some(rest) = self.pace.rest(subject, &inputs) {
            return Ok(Some(rest));
        }
        let outcome = if object.is_being_deleted() {
            self.release(namespace, &object, owner.as_deref())
                .await
                .context("cannot clean up yet")
        } else {
            let Some(owner) = owner.filter(|_| !service.is_empty()) else {
                return Ok(None);
            };
            let pause = owner.pause(Timestamp::now());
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
            Err(error) => failure(describe(&**error)),
        };
        let mut report =
            Report::<Status>::new(namespace, latest(namespace, &object)?, conditions::now())?;
        report.set(AVAILABLE, finding);
        report.write().await?;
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

    fn link<'a>(
        &'a self,
        namespace: Namespace<'a>,
        object: &'a Live<EndpointService>,
        site: &'a Site,
    ) -> Link<'a> {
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
        object: &Live<EndpointService>,
        owner: &Live<ControlPlane>,
    ) -> anyhow::Result<()> {
        let (site, networks) = (Site::new(owner)?, machine_networks(owner)?);
        let stored = Patch::new().annotation(SITE, to_json(&site).to_string().as_str());
        update(namespace, object, &|live| {
            Change::Fields(held(live).and(stored.clone()))
        })
        .await?;

        let link = self.link(namespace, object, &site);
        let claim = link.group();
        let group = claim
            .ensure(
                "A private link to a control plane",
                &claim.named(site.tags(owner)),
            )
            .await?;
        link.record(EndpointServiceStatus {
            security_group_id: group.id.clone(),
            ..Default::default()
        })
        .await?;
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
        object: &Live<EndpointService>,
        owner: Option<&ControlPlane>,
    ) -> anyhow::Result<()> {
        let stored = object.annotation(SITE);
        let status = &object.status;
        let traces = [
            &status.endpoint_service_name,
            &status.endpoint_id,
            &status.security_group_id,
            &status.dns_zone_id,
        ];
        if stored.is_some() || traces.iter().any(|trace| !trace.is_empty()) {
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
        update(namespace, object, &|live| Change::Fields(freed(live))).await
    }
}

impl Link<'_> {
    async fn record(&self, fields: EndpointServiceStatus) -> anyhow::Result<()> {
        update(self.namespace, self.object, &|_| {
            Change::Status(to_json(&fields))
        })
        .await
    }

    fn group(&self) -> Claim<'_> {
        Claim {
            ec2: &self.ec2,
            site: self.site,
            suffix: format!("-vpce-{}", self.object.name()),
            recorded: &self.object.status.security_group_id,
        }
    }
}

pub fn is_held<V>(object: &Live<V>) -> bool {
    object.has_finalizer(FINALIZER)
}

/// Gives the object our finalizer, if it lacks it.
pub fn held<V>(object: &Live<V>) -> Patch {
    match is_held(object) {
        true => Patch::new(),
        false => Patch::new().finalizers(&[object.finalizers(), vec![FINALIZER.into()]].concat()),
    }
}

/// Takes our finalizer off the object.
pub fn freed<V>(object: &Live<V>) -> Patch {
    let mut others = object.finalizers();
    others.retain(|name| name != FINALIZER);
    Patch::new().finalizers(&others)
}
