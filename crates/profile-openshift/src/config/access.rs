//! From where the cluster can be reached, and under which names.

use hostplane_api::control_plane::{EndpointAccess, PlatformKind, PublishingMethod, ServiceName};
use hostplane_api::hypershift;

use super::Config;

impl Config<'_> {
    /// Azure Red Hat OpenShift.
    pub fn is_managed_azure(&self) -> bool {
        self.environment.is_managed_azure
    }

    pub fn is_self_managed_azure(&self) -> bool {
        self.is(PlatformKind::Azure) && !self.is_managed_azure()
    }

    /// Workers reach it over a private link. It may be public as well.
    pub fn is_private(&self) -> bool {
        let has_swift = self
            .annotation(hypershift!("swift-pod-network-instance"))
            .is_some_and(|name| !name.is_empty());
        self.endpoint_access() != EndpointAccess::Public || self.is_managed_azure() && has_swift
    }

    pub fn is_public(&self) -> bool {
        self.endpoint_access() != EndpointAccess::Private
    }

    /// Its Routes are for a router of its own or the shared ingress, and not for the management cluster's.
    pub fn labels_routes(&self) -> bool {
        let has_named_route = self.spec.services.iter().any(|entry| {
            entry.service == ServiceName::ApiServer
                && entry.strategy.method == PublishingMethod::Route
                && !entry.strategy.route.hostname.is_empty()
        });
        let can_have_router =
            !matches!(self.platform, PlatformKind::IbmCloud | PlatformKind::Azure);
        self.is_managed_azure() || can_have_router && (has_named_route || !self.is_public())
    }

    pub fn has_router(&self) -> bool {
        !self.is(PlatformKind::IbmCloud)
            && (self.is_private() || self.labels_routes() && !self.is_managed_azure())
    }

    /// The port of the Service `kube-apiserver`.
    pub fn api_service_port(&self) -> u16 {
        if self.is(PlatformKind::IbmCloud) {
            2040
        } else {
            6443
        }
    }

    /// The API server as pods of the control plane reach it.
    pub fn api_service_url(&self) -> String {
        format!("https://kube-apiserver:{}", self.api_service_port())
    }

    /// The zone in which workers look up a private cluster.
    pub fn private_zone(&self) -> String {
        format!("{}.hypershift.local", self.name)
    }

    pub fn base_domain(&self) -> String {
        match self
            .spec
            .dns
            .base_domain_prefix
            .as_deref()
            .unwrap_or(self.name)
        {
            "" => self.spec.dns.base_domain.clone(),
            prefix => format!("{prefix}.{}", self.spec.dns.base_domain),
        }
    }

    /// That of the guest's Routes.
    pub fn ingress_domain(&self) -> String {
        let ingress = self.spec.configuration.ingress.iter();
        let mut domains = ingress.flat_map(|ingress| [&ingress.apps_domain, &ingress.domain]);
        let configured = domains.find(|domain| !domain.is_empty());
        configured.map_or_else(|| format!("apps.{}", self.base_domain()), Into::into)
    }

    fn endpoint_access(&self) -> EndpointAccess {
        let aws = self.aws().filter(|_| self.is(PlatformKind::Aws));
        aws.and_then(|aws| aws.endpoint_access)
            .unwrap_or(EndpointAccess::Public)
    }
}
