//! On AWS, an AWSEndpointService asks the parent operator to offer an internal load balancer over PrivateLink.

use hostplane_api::control_plane::PlatformKind;
use hostplane_api::views::Service;
use hostplane_engine::{Desired, Lister, Live, Manifest, kinds};
use serde::Serialize;

use super::services::{PRIVATE_API_SERVER, PRIVATE_ROUTER};
use crate::aws::endpoints::{FINALIZER, freed, held, is_held};
use crate::aws::views::EndpointService;
use crate::component::{Parts, Planned};
use crate::config::{Config, written};

/// Our fields of the spec. The parent operator writes others, such as the subnets.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Offer<'a> {
    network_load_balancer_name: &'a str,
    resource_tags: Option<Vec<written::Tag>>,
}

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

fn offer(config: &Config, name: &str) -> Option<Desired> {
    let service = config.live.get::<Service>(&kinds::SERVICE.named(name))?;
    let spec = Offer {
        // Its host is `NAME-ID.elb.REGION.amazonaws.com`.
        network_load_balancer_name: service.load_balancer()?.split(['.', '-']).next()?,
        resource_tags: Some(config.written().platform.aws.resource_tags)
            .filter(|tags| !tags.is_empty()),
    };
    let id = kinds::AWS_ENDPOINT_SERVICE.named(name);
    match config.live.get::<()>(&id) {
        None => {
            let new = Manifest::with_spec(id.kind, name, &spec);
            Some(Desired::once(new.set(held(&Live::<()>::default()))))
        }
        Some(live) if live.is_being_deleted() => None,
        Some(live) => Some(Desired::if_present(id).always(held(&live).spec(&spec))),
    }
}

/// Lets each deleted one go, unless that would orphan something in AWS.
pub fn release_endpoint_services(live: &dyn Lister) -> Vec<Desired> {
    let mut actions = Vec::new();
    for endpoint in live.list::<EndpointService>(kinds::AWS_ENDPOINT_SERVICE) {
        if !endpoint.is_being_deleted() || !is_held(&endpoint) {
            continue;
        }
        let (id, status) = (endpoint.id(), &endpoint.status);
        // These name something in the cluster's own AWS account.
        let resources = [
            ("endpointID", status.endpoint_id.is_empty()),
            ("securityGroupID", status.security_group_id.is_empty()),
            ("dnsNames", status.dns_names.is_empty()),
        ];
        let left = resources.into_iter().filter(|(_, is_empty)| !is_empty);
        let left: Vec<_> = left.map(|(field, _)| field).collect();
        if left.is_empty() {
            actions.push(Desired::if_present(id).always(freed(&endpoint)));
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
