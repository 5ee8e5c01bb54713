//! OpenShift's routes.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::control_plane::{LabelSelector, LocalReference};
use crate::field::is_default;
use crate::words::words;

/// `spec.configuration.ingress`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct IngressConfiguration {
    /// The domain of users' routes, in place of domain.
    #[serde(skip_serializing_if = "is_default")]
    pub apps_domain: String,
    /// The domain of routes.
    #[serde(skip_serializing_if = "is_default")]
    pub domain: String,
    /// Other names and certificates for OpenShift's own routes.
    #[serde(skip_serializing_if = "is_default")]
    pub component_routes: Vec<ComponentRoute>,
    /// The default for the routers' load balancers.
    #[serde(skip_serializing_if = "is_default")]
    pub load_balancer: Option<IngressLoadBalancer>,
    /// The HSTS header that routes must have. The first match counts.
    #[serde(rename = "requiredHSTSPolicies", skip_serializing_if = "is_default")]
    pub required_hsts_policies: Vec<HstsPolicy>,
}

/// `spec.configuration.ingress.componentRoutes[]`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ComponentRoute {
    /// The route's name in DNS.
    #[serde(skip_serializing_if = "is_default")]
    pub hostname: String,
    /// Which route.
    #[serde(skip_serializing_if = "is_default")]
    pub name: String,
    /// Its namespace in the guest.
    #[serde(skip_serializing_if = "is_default")]
    pub namespace: String,
    /// A Secret with tls.crt and tls.key.
    #[serde(skip_serializing_if = "is_default")]
    pub serving_cert_key_pair_secret: Option<LocalReference>,
}

/// `spec.configuration.ingress.loadBalancer`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct IngressLoadBalancer {
    /// By cloud.
    #[serde(skip_serializing_if = "is_default")]
    pub platform: Option<IngressPlatform>,
}

/// `spec.configuration.ingress.loadBalancer.platform`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct IngressPlatform {
    /// Which cloud.
    #[serde(rename = "type", skip_serializing_if = "is_default")]
    pub kind: String,
    /// For AWS.
    #[serde(skip_serializing_if = "is_default")]
    pub aws: Option<AwsIngress>,
}

/// `spec.configuration.ingress.loadBalancer.platform.aws`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct AwsIngress {
    /// Classic or NLB.
    #[serde(rename = "type", skip_serializing_if = "is_default")]
    pub kind: AwsLoadBalancerType,
}

words! {
    /// `spec.configuration.ingress.loadBalancer.platform.aws.type`.
    AwsLoadBalancerType {
        Classic = "Classic",
        Nlb = "NLB",
    }
}

/// `spec.configuration.ingress.requiredHSTSPolicies[]`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct HstsPolicy {
    /// The host names that it is for.
    #[serde(skip_serializing_if = "is_default")]
    pub domain_patterns: Vec<String>,
    /// The namespaces that it is for.
    #[serde(skip_serializing_if = "is_default")]
    pub namespace_selector: Option<LabelSelector>,
    /// RequireIncludeSubDomains, RequireNoIncludeSubDomains or NoOpinion.
    #[serde(skip_serializing_if = "is_default")]
    pub include_sub_domains_policy: String,
    /// RequirePreload, RequireNoPreload or NoOpinion.
    #[serde(skip_serializing_if = "is_default")]
    pub preload_policy: String,
    /// The range of its max-age, in seconds.
    #[serde(skip_serializing_if = "is_default")]
    pub max_age: Option<HstsMaxAge>,
}

/// `spec.configuration.ingress.requiredHSTSPolicies[].maxAge`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct HstsMaxAge {
    /// The most.
    #[serde(skip_serializing_if = "is_default")]
    pub largest_max_age: Option<i64>,
    /// The least.
    #[serde(skip_serializing_if = "is_default")]
    pub smallest_max_age: Option<i64>,
}
