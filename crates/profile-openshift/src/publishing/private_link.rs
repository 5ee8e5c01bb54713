//! On AWS, an AWSEndpointService asks the parent operator to offer an internal load balancer over PrivateLink.

use hostplane_api::control_plane::PlatformKind;
use hostplane_engine::object::Fields;
use hostplane_engine::patch::is_empty;
use hostplane_engine::{Manifest, kinds};
use serde_json::{Value, json};

use super::addresses::load_balancer;
use super::services::{PRIVATE_API_SERVER, PRIVATE_ROUTER};
use crate::aws::endpoints::{FINALIZER, finalizers, is_held};
use crate::component::Parts;
use crate::component::Planned;
use crate::config::Config;
use hostplane_engine::Desired;
use hostplane_engine::Lister;
use hostplane_engine::Patch;

/// The fields of the status that name something in the cluster's own AWS account.
const RESOURCES: [&str; 3] = ["endpointID", "securityGroupID", "dnsNames"];

pub fn plan(config: &Config, parts: &mut Parts) -> Planned {
    if config.is(PlatformKind::Aws) && config.is_private() && config.settings.has_routes {
        parts.actions.extend(
            [PRIVATE_API_SERVER, PRIVATE_ROUTER]
                .into_iter()
                .filter_map(|name| offer(config, name)),
        );
    }
    // With credentials, `crate::aws` cleans up first: a resource may exist before the status records it.
    if config.environment.aws.is_none() {
        parts.actions.extend(release_endpoint_services(config.live));
    }
    Ok(())
}

/// The parent operator writes other fields of the spec, such as the subnets.
fn offer(config: &Config, name: &str) -> Option<Desired> {
    let service = config.live.get(&kinds::SERVICE.named(name))?;
    // Its host is `NAME-ID.elb.REGION.amazonaws.com`.
    let balancer = load_balancer(&service)?.split(['.', '-']).next()?;
    let tags = Some(config.field("platform.aws.resourceTags")).filter(|tags| !is_empty(tags));
    let mut wanted =
        json!({ "spec": { "networkLoadBalancerName": balancer, "resourceTags": tags } });
    let id = kinds::AWS_ENDPOINT_SERVICE.named(name);
    let live = config.live.get(&id).unwrap_or_default();
    if live.is_being_deleted() {
        return None;
    }
    if !is_held(&live) {
        wanted["metadata"]["finalizers"] = finalizers(&live)
            .iter()
            .cloned()
            .chain([FINALIZER.into()])
            .collect();
    }
    Some(if live.is_null() {
        Desired::once(Manifest::new(id.kind, name, wanted))
    } else {
        Desired::if_present(id).always(Patch::of(&wanted))
    })
}

/// Lets each deleted one go, unless that would orphan something in AWS.
pub fn release_endpoint_services(live: &dyn Lister) -> Vec<Desired> {
    let mut actions = Vec::new();
    for endpoint in live.list(kinds::AWS_ENDPOINT_SERVICE) {
        if !endpoint.is_being_deleted() || !is_held(&endpoint) {
            continue;
        }
        let id = kinds::AWS_ENDPOINT_SERVICE.named(endpoint.name());
        let left: Vec<_> = RESOURCES
            .into_iter()
            .filter(|field| !is_empty(&endpoint["status"][*field]))
            .collect();
        if left.is_empty() {
            let others: Value = finalizers(&endpoint)
                .iter()
                .filter(|name| *name != FINALIZER)
                .cloned()
                .collect();
            actions.push(
                Desired::if_present(id)
                    .always(Patch::of(&json!({ "metadata": { "finalizers": others } }))),
            );
        } else {
            tracing::warn!(
                object = %id,
                recorded = left.join(", "),
                "it keeps the finalizer {FINALIZER}, since the operator has no credentials to delete what its status records \
                 in AWS; give it some, or delete those yourself and remove the finalizer"
            );
        }
    }
    actions
}
