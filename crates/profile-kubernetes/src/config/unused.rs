//! The settings that have no effect on plain Kubernetes.
//!
//! A new cluster is refused for them. One that exists goes on, and names them in a condition.

use hostplane_api::FieldError;
use hostplane_api::annotations::{REQUEST_OVERRIDE, containers};
use hostplane_api::control_plane::AuthenticationType;
use hostplane_api::fields::{self, OF_CONTROL_PLANE};
use hostplane_engine::Live;

use self::Verdict::{Demanded, Only, Unused, Works};
use super::{Config, Publishing, annotations};
use crate::components::api_server;

#[derive(Clone, Copy)]
enum Verdict {
    Works,
    /// It has no effect, but HyperShift's CRD demands it.
    Demanded,
    /// These values are what happens anyway, or what a CRD fills in.
    Only(&'static [&'static str], &'static str),
    Unused(&'static str),
}

const OPENSHIFT: &str = "only OpenShift has this";

/// Every field of a control plane's spec. A path stands for all that is below it.
const FIELDS: &[(Verdict, &str)] = &[
    (
        Works,
        "additionalTrustBundle auditWebhook clusterID controlPlaneReleaseImage controllerAvailabilityPolicy etcd \
         imageContentSources infraID infrastructureAvailabilityPolicy issuerURL kubeAPIServerDNSName kubeconfig labels \
         networking.apiServer networking.clusterNetwork networking.machineNetwork networking.serviceNetwork \
         nodeSelector pausedUntil pullSecret releaseImage secretEncryption.aescbc secretEncryption.type \
         serviceAccountSigningKey services sshKey tolerations \
         configuration.apiServer.audit configuration.apiServer.servingCerts configuration.apiServer.tlsSecurityProfile \
         configuration.authentication.oidcProviders.claimMappings \
         configuration.authentication.oidcProviders.claimValidationRules \
         configuration.authentication.oidcProviders.issuer configuration.authentication.oidcProviders.name \
         configuration.featureGate.customNoUpgrade configuration.image.additionalTrustedCA \
         configuration.image.registrySources.allowedRegistries configuration.image.registrySources.blockedRegistries \
         configuration.image.registrySources.insecureRegistries configuration.proxy.httpProxy \
         configuration.proxy.httpsProxy configuration.proxy.noProxy configuration.proxy.trustedCA \
         platform.type platform.agent platform.aws.cloudProviderConfig.vpc platform.aws.endpointAccess \
         platform.aws.region platform.aws.resourceTags platform.azure.location platform.azure.resourceGroup \
         platform.azure.subscriptionID platform.azure.tenantID platform.azure.vnetID platform.kubevirt.credentials \
         platform.kubevirt.generateID platform.openstack.disableExternalNetwork platform.openstack.externalNetwork \
         platform.openstack.identityRef platform.openstack.managedSubnets platform.openstack.network \
         platform.openstack.networkMTU platform.openstack.router platform.openstack.subnets platform.openstack.tags \
         platform.powervs.serviceInstanceID \
         platform.azure.azureAuthenticationConfig.workloadIdentities.nodePoolManagement",
    ),
    (
        Demanded,
        "dns.baseDomain platform.aws.rolesRef platform.azure.securityGroupID platform.azure.subnetID \
         platform.azure.azureAuthenticationConfig.azureAuthenticationConfigType \
         platform.azure.azureAuthenticationConfig.workloadIdentities.cloudProvider \
         platform.azure.azureAuthenticationConfig.workloadIdentities.disk \
         platform.azure.azureAuthenticationConfig.workloadIdentities.file \
         platform.azure.azureAuthenticationConfig.workloadIdentities.imageRegistry \
         platform.azure.azureAuthenticationConfig.workloadIdentities.ingress \
         platform.azure.azureAuthenticationConfig.workloadIdentities.network \
         platform.powervs.accountID platform.powervs.cisInstanceCRN platform.powervs.imageRegistryOperatorCloudCreds \
         platform.powervs.ingressOperatorCloudCreds platform.powervs.kubeCloudControllerCreds \
         platform.powervs.nodePoolManagementCreds platform.powervs.region platform.powervs.resourceGroup \
         platform.powervs.storageOperatorCloudCreds platform.powervs.subnet platform.powervs.vpc platform.powervs.zone",
    ),
    (
        Unused(OPENSHIFT),
        "autoNode autoscaling capabilities channel dns.baseDomainPrefix dns.privateZoneID dns.publicZoneID \
         operatorConfiguration secretEncryption.kms updateService configuration.ingress configuration.network \
         configuration.oauth configuration.operatorhub configuration.authentication.oauthMetadata \
         configuration.authentication.oidcProviders.oidcClients configuration.image.allowedRegistriesForImport \
         configuration.image.externalRegistryHostnames \
         configuration.image.registrySources.containerRuntimeSearchRegistries configuration.proxy.readinessEndpoints \
         configuration.apiServer.clientCA platform.aws.additionalAllowedPrincipals \
         platform.aws.cloudProviderConfig.subnet platform.aws.cloudProviderConfig.zone platform.aws.multiArch \
         platform.aws.serviceEndpoints platform.aws.sharedVPC platform.ibmcloud \
         platform.azure.azureAuthenticationConfig.managedIdentities platform.kubevirt.baseDomainPassthrough \
         platform.kubevirt.storageDriver platform.openstack.ingressFloatingIP",
    ),
    (
        Unused("Kubernetes' own images have no FIPS mode; remove the field"),
        "fips",
    ),
    (Unused("it is not implemented"), "platform.gcp"),
    (
        Unused("set the issuer in spec.issuerURL"),
        "configuration.authentication.serviceAccountIssuer",
    ),
    (
        Unused("use the annotation hostplane.dev/kube-scheduler-flags"),
        "configuration.scheduler",
    ),
    (
        Unused("use the annotation hostplane.dev/kube-apiserver-flags"),
        "configuration.apiServer.additionalCORSAllowedOrigins configuration.authentication.webhookTokenAuthenticator \
         configuration.authentication.webhookTokenAuthenticators",
    ),
    (
        Only(&["aescbc"], "Secrets are always encrypted with aescbc"),
        "configuration.apiServer.encryption.type",
    ),
    (
        Only(&["None", "OIDC"], "only OpenShift has an OAuth server"),
        "configuration.authentication.type",
    ),
    (
        Only(
            &["CustomNoUpgrade", "Default"],
            "only OpenShift has feature sets; name gates in customNoUpgrade",
        ),
        "configuration.featureGate.featureSet",
    ),
    (
        Only(
            &["OVNKubernetes", "Other"],
            "name flannel in the annotation hostplane.dev/add-ons, or install another pod network",
        ),
        "networking.networkType",
    ),
    (Only(&["management"], OPENSHIFT), "olmCatalogPlacement"),
    (
        Only(
            &["AzurePublicCloud"],
            "machines are made only in the public cloud",
        ),
        "platform.azure.cloud",
    ),
];

fn verdict(path: &str) -> Option<Verdict> {
    FIELDS
        .iter()
        .find(|(_, paths)| paths.split(' ').any(|known| known == path))
        .map(|(verdict, _)| *verdict)
}

impl Config {
    /// `object` is the one that this was made from.
    pub fn unused_settings(&self, object: &Live) -> Vec<FieldError> {
        let (spec, platform) = (&object.json()["spec"], self.platform_name());
        let mut unused = Vec::new();
        fields::visit(spec, &mut |path, field, value| {
            let problem = match verdict(&path.join(".")) {
                _ if is_other_platform(&platform, path) => "spec.platform.type is another",
                None => return true,
                Some(Works | Demanded) => return false,
                Some(Only(values, _)) if values.contains(&value.as_str().unwrap_or_default()) => {
                    return false;
                }
                Some(Only(_, problem) | Unused(problem)) => problem,
            };
            unused.push(FieldError::new(field(), problem));
            false
        });
        unused.extend(OF_CONTROL_PLANE.unknown_in(spec));
        unused.extend(
            self.workers
                .unused
                .iter()
                .chain(&self.servers.unused)
                .cloned(),
        );
        unused.extend(self.displaced());
        for (workload, container) in self.annotations.requests.keys() {
            let target = format!("{workload}.{container}");
            if containers().all(|known| known != target) {
                let field = annotations::field(&format!("{REQUEST_OVERRIDE}{target}"));
                unused.push(FieldError::new(
                    field,
                    "the control plane has no such COMPONENT.CONTAINER",
                ));
            }
        }
        unused
    }

    /// Settings that work, but not beside the others that this cluster has.
    fn displaced(&self) -> impl Iterator<Item = FieldError> {
        let authentication = self.spec.configuration.authentication.as_deref();
        let has_providers = authentication.is_some_and(|chosen| !chosen.oidc_providers.is_empty());
        let is_oidc = authentication.is_some_and(|chosen| chosen.kind == AuthenticationType::Oidc);
        let has_tls_flag = ["tls-min-version", "tls-cipher-suites"]
            .iter()
            .any(|flag| self.annotations.has_flag(api_server::NAME, flag));
        let cases = [
            (
                has_providers && !is_oidc,
                "configuration.authentication.oidcProviders",
                "they count only with the type OIDC",
            ),
            (
                is_oidc && !has_providers,
                "configuration.authentication.type",
                "OIDC needs oidcProviders",
            ),
            (
                has_providers && is_oidc && self.oidc_providers.is_empty(),
                "configuration.authentication.oidcProviders",
                "the API server's own flags for OIDC take their place",
            ),
            (
                has_tls_flag && self.servers.tls.is_some(),
                "configuration.apiServer.tlsSecurityProfile",
                "the API server's own flags for TLS take its place",
            ),
            (
                matches!(self.api_server, Publishing::NodePort { .. })
                    && !self.network.allowed_sources.is_empty()
                    && !self.has_network_policies,
                "networking.apiServer.allowedCIDRBlocks",
                "on a node port it takes the NetworkPolicies of a HostedCluster",
            ),
            (
                matches!(self.api_server, Publishing::Route { .. })
                    && !self.annotations.has_no_api_server_proxy
                    && self.advertises_a_machines_address(),
                "networking.apiServer.advertiseAddress",
                "it lies in machineNetwork, so pods cannot reach the API server there",
            ),
        ];
        cases
            .into_iter()
            .filter(|(holds, ..)| *holds)
            .map(|(_, path, problem)| FieldError::new(format!("spec.{path}"), problem))
    }
}

/// A HostedCluster of the type Agent has a control plane of the type None.
fn is_other_platform(chosen: &str, path: &[&str]) -> bool {
    matches!(path, ["platform", block] if !["type", "agent"].contains(block) && !block.eq_ignore_ascii_case(chosen))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_field_is_either_used_or_named() {
        let leaves = OF_CONTROL_PLANE.leaves();
        let is_below = |leaf: &str, path: &str| format!("{leaf}.").starts_with(&format!("{path}."));
        let paths = || FIELDS.iter().flat_map(|(_, paths)| paths.split(' '));
        for leaf in &leaves {
            assert_eq!(
                paths().filter(|path| is_below(leaf, path)).count(),
                1,
                "{leaf}"
            );
        }
        for path in paths() {
            assert!(
                leaves.iter().any(|leaf| is_below(leaf, path)),
                "{path} is no field"
            );
        }
    }
}
