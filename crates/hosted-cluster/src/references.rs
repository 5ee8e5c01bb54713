//! Where a spec names Secrets and ConfigMaps. Each is a bare name, and so can mean only an object
//! in the HostedCluster's own namespace.

use hostplane_api::control_plane::LocalReference;
use hostplane_api::guest::{MANIFESTS, MANIFESTS_PREFIX};
use hostplane_api::views;
use hostplane_control_plane::annotations;
use hostplane_engine::kinds::{CONFIG_MAP, SECRET};
use hostplane_engine::{Kind, Live, ObjectId};
use serde_json::Value;

/// The [`Reference::field`] of the kubeconfig that says where audit events go.
pub const AUDIT_WEBHOOK: &str = "spec.auditWebhook.name";
pub const PULL_SECRET: &str = "pull-secret";
pub const TRUST_BUNDLE: &str = "user-ca-bundle";
pub const KUBEVIRT_KUBECONFIG: &str = "kubevirt-infra-credentials";
pub const SIGNING_KEY: &str = "user-sa-signing-key";

/// The kind, the path, the name of the copy, and an entry that must be there.
const RENAMED: [(&Kind, &str, &str, Option<&str>); 5] = [
    (
        SECRET,
        "pullSecret",
        PULL_SECRET,
        Some(hostplane_api::PULL_SECRET_ENTRY),
    ),
    (SECRET, "sshKey", "ssh-key", Some("id_rsa.pub")),
    (SECRET, "serviceAccountSigningKey", SIGNING_KEY, Some("key")),
    (
        SECRET,
        "platform.kubevirt.credentials.infraKubeConfigSecret",
        KUBEVIRT_KUBECONFIG,
        None,
    ),
    (
        CONFIG_MAP,
        "additionalTrustBundle",
        TRUST_BUNDLE,
        Some("ca-bundle.crt"),
    ),
];

/// Copies of these keep their names. `*` is each item of a list, or each field of an object.
const SECRETS: [&str; 22] = [
    "auditWebhook",
    "configuration.apiServer.servingCerts.namedCertificates.*.servingCertificate",
    "configuration.authentication.oidcProviders.*.oidcClients.*.clientSecret",
    "configuration.authentication.webhookTokenAuthenticator.kubeConfig",
    "configuration.authentication.webhookTokenAuthenticators.*.kubeConfig",
    "configuration.ingress.componentRoutes.*.servingCertKeyPairSecret",
    "configuration.oauth.identityProviders.*.*.bindPassword",
    "configuration.oauth.identityProviders.*.*.clientSecret",
    "configuration.oauth.identityProviders.*.*.fileData",
    "configuration.oauth.identityProviders.*.*.tlsClientCert",
    "configuration.oauth.identityProviders.*.*.tlsClientKey",
    "configuration.oauth.templates.*",
    "etcd.unmanaged.tls.clientSecret",
    "platform.openstack.identityRef",
    "platform.powervs.imageRegistryOperatorCloudCreds",
    "platform.powervs.ingressOperatorCloudCreds",
    "platform.powervs.kubeCloudControllerCreds",
    "platform.powervs.nodePoolManagementCreds",
    "platform.powervs.storageOperatorCloudCreds",
    "secretEncryption.aescbc.activeKey",
    "secretEncryption.aescbc.backupKey",
    "secretEncryption.kms.ibmcloud.auth.unmanaged.credentials",
];

const CONFIG_MAPS: [&str; 7] = [
    "configuration.apiServer.clientCA",
    "configuration.authentication.oauthMetadata",
    "configuration.authentication.oidcProviders.*.issuer.issuerCertificateAuthority",
    "configuration.image.additionalTrustedCA",
    "configuration.oauth.identityProviders.*.*.ca",
    "configuration.proxy.trustedCA",
    "configuration.scheduler.policy",
];

pub struct Reference {
    pub field: String,
    pub source: ObjectId,
    pub copy: ObjectId,
    pub entry: Option<&'static str>,
    /// Only a copy ever has this name.
    pub has_fixed_name: bool,
}

/// Points each reference of a control plane's spec at its copy.
pub fn redirect(spec: &mut Value) -> Vec<Reference> {
    let renamed = RENAMED.map(|(kind, path, name, entry)| (kind, path, Some(name), entry));
    let secrets = SECRETS.map(|path| (SECRET, path, None, None));
    let config_maps = CONFIG_MAPS.map(|path| (CONFIG_MAP, path, None, None));
    let mut found = Vec::new();
    for (kind, path, fixed_name, entry) in renamed.into_iter().chain(secrets).chain(config_maps) {
        visit(
            spec,
            "spec",
            &path.split('.').collect::<Vec<_>>(),
            &mut |field, reference| {
                let LocalReference { name } = views::read(reference);
                if !name.is_empty() {
                    let copy = kind.named(fixed_name.unwrap_or(&name));
                    reference["name"] = copy.name.as_str().into();
                    let (field, has_fixed_name) = (format!("{field}.name"), fixed_name.is_some());
                    found.push(Reference {
                        field,
                        source: kind.named(name),
                        copy,
                        entry,
                        has_fixed_name,
                    });
                }
            },
        );
    }
    found
}

/// The ConfigMaps with the owner's manifests.
pub fn manifests(hosted: &Live) -> impl Iterator<Item = Reference> {
    let names = annotations::items(hosted.annotation(MANIFESTS).unwrap_or_default());
    names.map(|name| Reference {
        field: annotations::field(MANIFESTS),
        source: CONFIG_MAP.named(name),
        copy: CONFIG_MAP.named(format!("{MANIFESTS_PREFIX}{name}")),
        entry: None,
        has_fixed_name: false,
    })
}

fn visit(value: &mut Value, field: &str, path: &[&str], found: &mut dyn FnMut(&str, &mut Value)) {
    match (path, value) {
        ([], value) => found(field, value),
        (["*", rest @ ..], Value::Array(items)) => {
            for (index, item) in items.iter_mut().enumerate() {
                visit(item, &format!("{field}[{index}]"), rest, found);
            }
        }
        ([step, rest @ ..], Value::Object(fields)) => {
            for (name, inner) in fields
                .iter_mut()
                .filter(|(name, _)| *step == "*" || name == step)
            {
                visit(inner, &format!("{field}.{name}"), rest, found);
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn references_are_found_in_lists_and_pointed_at_their_copies() {
        let providers = json!([{ "name": "a", "ldap": { "ca": { "name": "ca" }, "bindPassword": { "name": "" } } }, 7]);
        let mut spec = json!({ "pullSecret": { "name": "mine" }, "configuration": { "oauth": { "identityProviders": providers } } });
        let found: Vec<_> = redirect(&mut spec)
            .iter()
            .map(|r| format!("{} {} {}", r.field, r.source, r.copy.name))
            .collect();
        let expected = [
            "spec.pullSecret.name Secret mine pull-secret",
            "spec.configuration.oauth.identityProviders[0].ldap.ca.name ConfigMap ca ca",
        ];
        assert_eq!(found, expected);
        assert_eq!(spec["pullSecret"]["name"], PULL_SECRET);
    }
}
