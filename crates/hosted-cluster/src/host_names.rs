//! The first cluster to claim a host name keeps it. A second would take its DNS record or its Route.
//!
//! A claim stands in the HostedControlPlane, which only the operator writes. This index also holds those
//! that a pass is about to write, so that two passes cannot both win.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Once;

use hostplane_api::FieldError;
use hostplane_api::control_plane::Hostname;
use hostplane_api::upkeep::SERVICES;
use hostplane_control_plane::annotations::{self, exposure::overriding_services};
use hostplane_control_plane::tenancy;
use hostplane_engine::{Cluster, Live, Subject, kinds, to_json};
use hostplane_profile_kubernetes::Ways;
use parking_lot::Mutex;
use serde::Deserialize;

use crate::{namespace, views};

pub struct HostNames {
    holders: Mutex<BTreeMap<String, Subject>>,
    filled: Once,
}

impl Default for HostNames {
    fn default() -> Self {
        Self {
            holders: Mutex::default(),
            filled: Once::new(),
        }
    }
}

impl HostNames {
    /// For the control planes of any operator.
    pub fn note(&self, cluster: &Cluster, control_plane: &Live) {
        let names = names_in(control_plane);
        let Some(owner) =
            tenancy::owner(cluster, control_plane.namespace()).filter(|_| !names.is_empty())
        else {
            return;
        };
        let mut holders = self.holders.lock();
        for (_, name) in names {
            if holders
                .get(&name)
                .is_none_or(|holder| *holder != owner && !holds(cluster, holder, &name))
            {
                holders.insert(name, owner.clone());
            }
        }
    }

    /// Call this last, once nothing else can refuse the spec.
    pub fn claim(
        &self,
        cluster: &Cluster,
        hosted: &Live,
        running: Option<&Live>,
    ) -> Result<(), FieldError> {
        // Two clusters that share a name already both keep running.
        let had: BTreeSet<_> = running
            .into_iter()
            .flat_map(names_in)
            .map(|(_, name)| name)
            .collect();
        let wanted: Vec<_> = names_in(hosted)
            .into_iter()
            .filter(|(_, name)| !had.contains(name))
            .collect();
        if wanted.is_empty() {
            return Ok(());
        }
        self.filled.call_once(|| {
            for namespace in cluster.namespaces_with(kinds::CONTROL_PLANE) {
                cluster
                    .namespace(&namespace)
                    .list(kinds::CONTROL_PLANE)
                    .iter()
                    .for_each(|one| self.note(cluster, one));
            }
        });
        let (own, mut holders) = (hosted.subject(), self.holders.lock());
        for (field, name) in &wanted {
            if let Some(holder) = holders
                .get(name)
                .filter(|holder| **holder != own && holds(cluster, holder, name))
            {
                // Another tenant's name is none of this one's business.
                let whose = match holder.namespace == own.namespace {
                    true => format!("cluster {}", holder.name),
                    false => "a cluster in another namespace".into(),
                };
                return Err(FieldError::new(field, format!("{name} belongs to {whose}")));
            }
        }
        holders.extend(wanted.into_iter().map(|(_, name)| (name, own.clone())));
        Ok(())
    }
}

fn holds(cluster: &Cluster, holder: &Subject, name: &str) -> bool {
    let hosted = cluster
        .namespace(&holder.namespace)
        .get(&kinds::HOSTED_CLUSTER.named(&holder.name));
    let control_plane = cluster
        .namespace(&namespace::name(holder))
        .get(&kinds::CONTROL_PLANE.named(&holder.name));
    hosted
        .iter()
        .chain(&control_plane)
        .flat_map(names_in)
        .any(|(_, held)| held == name)
}

/// The fields with host names, which both kinds have. They count even while the spec is invalid.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Names {
    #[serde(rename = "kubeAPIServerDNSName")]
    api_server: String,
    services: Vec<Service>,
    platform: Platform,
    dns: Dns,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Service {
    service_publishing_strategy: Strategy,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Strategy {
    #[serde(rename = "type")]
    method: Method,
    load_balancer: Hostname,
    route: Hostname,
}

#[derive(Default, Deserialize)]
enum Method {
    LoadBalancer,
    Route,
    #[default]
    #[serde(other)]
    Other,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Platform {
    kubevirt: KubeVirt,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct KubeVirt {
    base_domain_passthrough: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Dns {
    base_domain: String,
}

/// Each with its field. The address of a node port is shared by design.
fn names_in(object: &Live) -> Vec<(String, String)> {
    let spec: Names = views::spec(object);
    let mut names = vec![("spec.kubeAPIServerDNSName".to_owned(), spec.api_server)];
    let (list, services) = match overriding_services(object) {
        Ok(Some(services)) => (
            annotations::field(SERVICES),
            hostplane_api::views::read(&to_json(&services)),
        ),
        _ => ("spec.services".into(), spec.services),
    };
    // A control plane keeps its former names while it serves them.
    let ways = Ways::of(object).filter(|_| object.kind() == kinds::CONTROL_PLANE);
    names.extend(
        ways.iter()
            .flat_map(Ways::host_names)
            .map(|name| (list.clone(), name.into())),
    );
    for (index, service) in services.into_iter().enumerate() {
        let strategy = service.service_publishing_strategy;
        let (block, Hostname { hostname }) = match strategy.method {
            Method::LoadBalancer => ("loadBalancer", strategy.load_balancer),
            Method::Route => ("route", strategy.route),
            Method::Other => continue,
        };
        let field = format!("{list}[{index}].servicePublishingStrategy.{block}.hostname");
        names.push((field, hostname));
    }
    if spec.platform.kubevirt.base_domain_passthrough {
        let wildcard = format!("*.apps.{}.{}", object.name(), spec.dns.base_domain);
        names.push(("spec.dns.baseDomain".into(), wildcard));
    }
    names.retain(|(_, name)| !name.is_empty());
    names
        .into_iter()
        .map(|(field, name)| (field, name.trim_end_matches('.').to_ascii_lowercase()))
        .collect()
}
