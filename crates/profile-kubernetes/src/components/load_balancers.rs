//! The Services of the type LoadBalancer: one for all entrances, or one for each.

use std::collections::{BTreeMap, BTreeSet};

use hostplane_api::control_plane::PlatformKind;
use hostplane_control_plane::annotations::exposure::EXTERNAL_DNS;
use hostplane_control_plane::placement::REQUEST_SERVING_LABEL;
use hostplane_objects::{Service, ServiceType};

use super::infrastructure::Entrance;
use super::joined;
use crate::Config;
use crate::config::Publishing;
use crate::ways::Way;
use crate::workload::service;

/// The Service of the one load balancer for all entrances.
pub const FRONT: &str = "front-loadbalancer";

/// Those that exist, by the names of their Services, each with its class.
#[derive(Default)]
pub struct LoadBalancers(pub BTreeMap<String, Option<String>>);

impl LoadBalancers {
    /// Unless the annotation chooses, a cluster keeps what it has, and a new one gets as few as it can.
    pub fn are_shared(&self, config: &Config) -> bool {
        let is_new = self.0.is_empty() && Entrance::published(config).count() > 1;
        let usual = config.can_share_a_load_balancer() && (is_new || self.0.contains_key(FRONT));
        (config.annotations.exposure.has_single_load_balancer).unwrap_or(usual)
    }

    /// Gives the Service of these entrances a load balancer, if any of the `ways` is given. The first has the say.
    pub fn publish(
        &self,
        config: &Config,
        ways: &[&Way],
        entrances: &[Entrance],
        service: Service,
    ) -> Service {
        let (Some(newest), Some(first)) = (ways.first(), entrances.first()) else {
            return service;
        };
        let (asked, sources) = (&newest.exposure, first.allowed_sources(config));
        let published = ways
            .iter()
            .flat_map(|way| entrances.iter().filter_map(|one| way.entrances.get(one)));
        let hostnames = BTreeSet::from_iter(published.filter_map(Publishing::hostname));
        let hostnames = Some(joined(hostnames)).filter(|names| !names.is_empty());
        // Kubernetes would refuse the Service without the class that it has.
        let present = self.0.get(service.name()).cloned().flatten();
        service
            .of_type(ServiceType::LoadBalancer)
            .change(|spec| {
                spec.load_balancer_source_ranges = sources;
                spec.load_balancer_class = asked.load_balancer_class.clone().or(present);
            })
            .with(hostnames, |service, names| {
                service.annotate(EXTERNAL_DNS, &names)
            })
            .when(config.spec.platform.kind == PlatformKind::Aws, |service| {
                service.annotate("service.beta.kubernetes.io/aws-load-balancer-type", "nlb")
            })
            .with(&asked.load_balancer_annotations, |service, (key, value)| {
                service.annotate(key, value)
            })
    }
}

/// It needs no proxy. Each port names its target, and so leads only to the pods that have a port of that name.
pub fn front(config: &Config, ways: &[&Way], present: &LoadBalancers) -> Service {
    let entrances = Vec::from_iter(Entrance::published(config).map(|(entrance, _)| entrance));
    let ports = Vec::from_iter(entrances.iter().map(|entrance| entrance.port()));
    let service = service::of_label(FRONT, (REQUEST_SERVING_LABEL, "true"), &ports);
    present.publish(config, ways, &entrances, service)
}
