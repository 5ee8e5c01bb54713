//! The user's own objects that a spec points to.

use hostplane_api::control_plane::{Configuration, LocalReference};
use hostplane_control_plane::certificates::{ETCD_CLIENT_ENTRIES, TLS};
use hostplane_control_plane::oidc::AUTHORITY_ENTRY;
use hostplane_engine::{ObjectId, kinds};

use super::{Config, KEY_ENTRY, Storage, annotations};

pub const AUDIT_WEBHOOK_ENTRY: &str = "webhook-kubeconfig";

pub struct Reference {
    pub field: String,
    pub object: ObjectId,
    pub entries: Vec<&'static str>,
}

impl Config {
    pub fn references(&self) -> Vec<Reference> {
        let mut references = Vec::new();
        let mut add = |field: &str, object: Option<ObjectId>, entries: &[&'static str]| {
            references.extend(object.map(|object| Reference {
                field: field.into(),
                object,
                entries: entries.into(),
            }));
        };
        add(
            "spec.pullSecret.name",
            secret(Some(&self.spec.pull_secret)),
            &[],
        );
        add(
            "spec.serviceAccountSigningKey.name",
            self.own_signing_key(),
            &[KEY_ENTRY],
        );
        add(
            "spec.auditWebhook.name",
            self.audit_webhook(),
            &[AUDIT_WEBHOOK_ENTRY],
        );
        add(
            "spec.secretEncryption.aescbc.activeKey.name",
            self.encryption.active.clone(),
            &[KEY_ENTRY],
        );
        add(
            "spec.secretEncryption.aescbc.backupKey.name",
            self.encryption.backup.clone(),
            &[KEY_ENTRY],
        );
        if let Storage::Unmanaged { client, .. } = &self.storage {
            add(
                "spec.etcd.unmanaged.tls.clientSecret.name",
                Some(client.clone()),
                &ETCD_CLIENT_ENTRIES,
            );
        }
        for (i, (secret, _)) in self.named_certificates().enumerate() {
            let field = format!("spec.configuration.apiServer.servingCerts.namedCertificates[{i}]");
            add(&field, Some(secret), &[TLS.certificate, TLS.key]);
        }
        for (i, authority) in self.oidc_authorities() {
            let field = format!(
                "spec.configuration.authentication.oidcProviders[{i}].issuer.issuerCertificateAuthority.name"
            );
            add(&field, Some(authority), &[AUTHORITY_ENTRY]);
        }
        let config_map =
            |reference: &LocalReference| reference.get().map(|name| kinds::CONFIG_MAP.named(name));
        let Configuration { image, proxy, .. } = &self.spec.configuration;
        add(
            "spec.configuration.image.additionalTrustedCA.name",
            config_map(&image.additional_trusted_ca),
            &[],
        );
        add(
            "spec.configuration.proxy.trustedCA.name",
            config_map(&proxy.trusted_ca),
            &[AUTHORITY_ENTRY],
        );
        for plugin in &self.annotations.kms_plugins {
            let secret = plugin.secret.as_ref().map(|name| kinds::SECRET.named(name));
            add(
                &annotations::field(annotations::kms::KMS_PLUGINS),
                secret,
                &[],
            );
        }
        for (workload, files) in &self.annotations.files {
            let field = annotations::field(&format!("{}{workload}-files", annotations::PREFIX));
            files
                .iter()
                .for_each(|file| add(&field, Some(file.clone()), &[]));
        }
        references
    }

    /// Each ConfigMap with the index of its provider.
    pub(crate) fn oidc_authorities(&self) -> impl Iterator<Item = (usize, ObjectId)> {
        self.oidc_providers
            .iter()
            .enumerate()
            .filter_map(|(i, provider)| {
                let authority = provider
                    .issuer
                    .as_ref()?
                    .issuer_certificate_authority
                    .as_ref()?;
                Some((i, kinds::CONFIG_MAP.named(authority.get()?)))
            })
    }

    pub(crate) fn own_signing_key(&self) -> Option<ObjectId> {
        secret(self.spec.service_account_signing_key.as_ref())
    }

    pub(crate) fn audit_webhook(&self) -> Option<ObjectId> {
        secret(self.spec.audit_webhook.as_ref())
    }

    /// Each Secret with the host names for which it is served.
    pub(crate) fn named_certificates(&self) -> impl Iterator<Item = (ObjectId, &[String])> {
        let named = &self
            .spec
            .configuration
            .api_server
            .serving_certs
            .named_certificates;
        named.iter().map(|named| {
            (
                kinds::SECRET.named(&named.serving_certificate.name),
                &named.names[..],
            )
        })
    }
}

fn secret(reference: Option<&LocalReference>) -> Option<ObjectId> {
    Some(kinds::SECRET.named(reference?.get()?))
}
