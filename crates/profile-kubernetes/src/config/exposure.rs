//! Whether `spec.services` and the annotations for Gateways and load balancers fit together.

use std::collections::BTreeSet;
use std::net::IpAddr;

use hostplane_api::FieldError;
use hostplane_api::guest::ApiServerProxy;
use hostplane_control_plane::annotations::exposure::{
    GATEWAY, GATEWAY_PORT, GatewayRef, LOAD_BALANCER, LOAD_BALANCER_ANNOTATIONS,
    LOAD_BALANCER_CLASS,
};
use hostplane_control_plane::annotations::field;
use hostplane_control_plane::checks::require;
use hostplane_control_plane::validity::lacks_capability;
use hostplane_engine::Blocked;
use hostplane_release::Image;
use ipnet::IpNet;

use super::{Config, Publishing};
use crate::components::infrastructure::Entrance;

const SERVICES: &str = "spec.services";

impl Config {
    /// It takes the place of OpenShift's router.
    pub(crate) fn gateway(&self) -> Option<&GatewayRef> {
        self.annotations.exposure.gateway.as_ref()
    }

    /// The entrances behind a router or a Gateway.
    pub(crate) fn routed(&self) -> impl Iterator<Item = (Entrance, &Publishing)> {
        Entrance::published(self).filter(|(_, way)| matches!(way, Publishing::Route { .. }))
    }

    /// The names by which a Gateway finds an entrance. The first is the published one.
    pub(crate) fn route_hosts<'a>(
        &'a self,
        entrance: Entrance,
        way: &'a Publishing,
    ) -> Vec<&'a str> {
        let custom = (self.custom_dns_name())
            .filter(|name| entrance == Entrance::ApiServer && way.hostname() != Some(*name));
        way.hostname().into_iter().chain(custom).collect()
    }

    pub(crate) fn can_share_a_load_balancer(&self) -> bool {
        Entrance::published(self).all(|(_, way)| matches!(way, Publishing::LoadBalancer { .. }))
    }

    /// `None` where pods need none, or cannot have one. It goes through our own tunnel server.
    pub(crate) fn api_server_proxy(&self) -> Option<ApiServerProxy> {
        self.proxy_if(matches!(self.api_server, Publishing::Route { .. }))
    }

    /// The same, for another way of publishing than the spec's.
    pub(crate) fn proxy_if(&self, is_routed: bool) -> Option<ApiServerProxy> {
        let has_our_tunnel = self.tunnel.is_some()
            && !self.images.is_overridden(Image::KonnectivityServer)
            && !self.images.is_overridden(Image::NetworkProxy);
        let is_wanted = is_routed && !self.annotations.has_no_api_server_proxy;
        let image = self.images.get(Image::ApiServerProxy)?;
        (is_wanted && has_our_tunnel && !self.advertises_a_machines_address()).then_some(
            ApiServerProxy {
                image,
                address: self.network.advertise_address,
            },
        )
    }

    /// A node that took that address for itself would lose sight of whoever has it.
    pub(super) fn advertises_a_machines_address(&self) -> bool {
        let ranges = self.spec.networking.machine_network.iter();
        ranges
            .filter_map(|range| range.cidr.parse::<IpNet>().ok())
            .any(|range| range.contains(&self.network.advertise_address))
    }

    pub(super) fn check_exposure(&self) -> Result<(), Blocked> {
        self.check_load_balancers()?;
        if self.gateway().is_some() {
            return Ok(self.check_gateway()?);
        }
        let has_port = self.annotations.exposure.gateway_port.is_some();
        require(
            !has_port,
            &field(GATEWAY_PORT),
            format!("it needs {GATEWAY}"),
        )?;
        match self.routed().next().filter(|_| !self.settings.has_routes) {
            Some((entrance, _)) => {
                let problem = format!(
                    "{} asks for a Route, but the management cluster has no route.openshift.io API; \
                     name a Gateway in the annotation {GATEWAY}",
                    entrance.entry()
                );
                Err(lacks_capability(FieldError::new(SERVICES, problem)))
            }
            None => Ok(()),
        }
    }

    fn check_load_balancers(&self) -> Result<(), FieldError> {
        let asked = &self.annotations.exposure;
        require(
            asked.has_single_load_balancer != Some(true) || self.can_share_a_load_balancer(),
            &field(LOAD_BALANCER),
            "single needs the type LoadBalancer for APIServer, Konnectivity and Ignition in spec.services",
        )?;
        let has_one = Entrance::published(self)
            .any(|(_, way)| matches!(way, Publishing::LoadBalancer { .. }));
        [
            (LOAD_BALANCER_CLASS, asked.load_balancer_class.is_some()),
            (
                LOAD_BALANCER_ANNOTATIONS,
                !asked.load_balancer_annotations.is_empty(),
            ),
        ]
        .into_iter()
        .try_for_each(|(key, is_set)| {
            let problem = "no entry of spec.services has the type LoadBalancer";
            require(!is_set || has_one, &field(key), problem)
        })
    }

    fn check_gateway(&self) -> Result<(), FieldError> {
        require(
            self.routed().next().is_some(),
            &field(GATEWAY),
            "no entry of spec.services has the type Route",
        )?;
        require(
            self.network.allowed_sources.is_empty()
                || !matches!(self.api_server, Publishing::Route { .. }),
            "spec.networking.apiServer.allowedCIDRBlocks",
            "a TLSRoute cannot limit its clients; limit them at the Gateway",
        )?;
        let mut taken = BTreeSet::new();
        for (entrance, way) in self.routed() {
            let service = entrance.entry();
            // A TLSRoute without a name would get every other cluster's connections.
            let problem = format!("on a Gateway, {service} needs a route.hostname");
            require(way.hostname().is_some(), SERVICES, problem)?;
            for host in self.route_hosts(entrance, way) {
                let problem =
                    format!("on a Gateway, {service} needs a name of its own, not {host}");
                let is_usable = host.parse::<IpAddr>().is_err() && taken.insert(host);
                require(is_usable, SERVICES, problem)?;
            }
        }
        Ok(())
    }
}
