//! Stand-ins for the user's own Secrets and ConfigMaps, as far as a plan reads them.

use std::collections::BTreeMap;

use hostplane_api::control_plane::{IdentityProvider, LocalReference, Spec};
use hostplane_engine::{Data, Kind, Manifest, ObjectId, hash, kinds};

use super::stand_ins::PLACEHOLDER;

const CERTIFICATE: &str = "-----BEGIN CERTIFICATE-----";
const KEY: &str = "-----BEGIN PRIVATE KEY-----";

#[derive(Default)]
struct Objects(BTreeMap<ObjectId, Data>);

impl Objects {
    fn secret<'a>(
        &mut self,
        reference: impl Into<Option<&'a LocalReference>>,
        entry: &str,
        text: &str,
    ) {
        self.add(kinds::SECRET, reference.into(), entry, text);
    }

    fn config_map<'a>(
        &mut self,
        reference: impl Into<Option<&'a LocalReference>>,
        entry: &str,
        text: &str,
    ) {
        self.add(kinds::CONFIG_MAP, reference.into(), entry, text);
    }

    fn add(
        &mut self,
        kind: &'static Kind,
        reference: Option<&LocalReference>,
        entry: &str,
        text: &str,
    ) {
        if let Some(name) = reference.and_then(LocalReference::get) {
            let entries = self.0.entry(kind.named(name)).or_default();
            entries.insert(entry.into(), text.into());
        }
    }
}

pub fn stand_ins(spec: &Spec) -> impl Iterator<Item = Manifest> + use<> {
    let (mut objects, configuration) = (Objects::default(), &spec.configuration);
    objects.secret(&spec.ssh_key, "id_rsa.pub", PLACEHOLDER);
    objects.secret(&spec.audit_webhook, "webhook-kubeconfig", PLACEHOLDER);
    let keys = spec
        .secret_encryption
        .iter()
        .flat_map(|encryption| &encryption.aescbc);
    for key in keys.flat_map(|keys| keys.backup_key.iter().chain([&keys.active_key])) {
        // An AES key has 16 bytes at least, and a plan would take two equal ones for one.
        objects.secret(key, "key", &hash::of_text(&key.name).repeat(2));
    }
    for cloud in spec
        .platform
        .openstack
        .iter()
        .flat_map(|block| &block.identity_ref)
    {
        let name = cloud.name.clone();
        objects.secret(&LocalReference { name }, "clouds.yaml", PLACEHOLDER);
    }
    for named in &configuration.api_server.serving_certs.named_certificates {
        objects.secret(&named.serving_certificate, "tls.crt", CERTIFICATE);
        objects.secret(&named.serving_certificate, "tls.key", KEY);
    }
    objects.config_map(
        &configuration.image.additional_trusted_ca,
        "registry.invalid",
        CERTIFICATE,
    );
    if let Some(authentication) = &configuration.authentication {
        objects.config_map(&authentication.oauth_metadata, "oauthMetadata", PLACEHOLDER);
        for issuer in authentication
            .oidc_providers
            .iter()
            .flat_map(|one| &one.issuer)
        {
            // Any other text would have to be a real certificate.
            objects.config_map(&issuer.issuer_certificate_authority, "ca-bundle.crt", "");
        }
    }
    if let Some(oauth) = &configuration.oauth {
        let pages = oauth.templates.clone().unwrap_or_default();
        objects.secret(&pages.login, "login.html", PLACEHOLDER);
        objects.secret(&pages.provider_selection, "providers.html", PLACEHOLDER);
        objects.secret(&pages.error, "errors.html", PLACEHOLDER);
        for provider in &oauth.identity_providers {
            add_provider(&mut objects, provider.clone());
        }
    }
    let manifest = |(id, data): (ObjectId, Data)| Manifest::with_data(id.kind, &id.name, &data);
    objects.0.into_iter().map(manifest)
}

fn add_provider(objects: &mut Objects, provider: IdentityProvider) {
    let basic = provider.basic_auth.unwrap_or_default();
    let github = provider.github.unwrap_or_default();
    let gitlab = provider.gitlab.unwrap_or_default();
    let google = provider.google.unwrap_or_default();
    let header = provider.request_header.unwrap_or_default();
    let htpasswd = provider.htpasswd.unwrap_or_default();
    let keystone = provider.keystone.unwrap_or_default();
    let ldap = provider.ldap.unwrap_or_default();
    let open_id = provider.open_id.unwrap_or_default();
    for authority in [
        basic.ca,
        github.ca,
        gitlab.ca,
        header.ca,
        keystone.ca,
        ldap.ca,
        open_id.ca,
    ] {
        objects.config_map(&authority, "ca.crt", CERTIFICATE);
    }
    for (secret, entry, text) in [
        (basic.tls_client_cert, "tls.crt", CERTIFICATE),
        (basic.tls_client_key, "tls.key", KEY),
        (github.client_secret, "clientSecret", PLACEHOLDER),
        (gitlab.client_secret, "clientSecret", PLACEHOLDER),
        (google.client_secret, "clientSecret", PLACEHOLDER),
        (htpasswd.file_data, "htpasswd", PLACEHOLDER),
        (keystone.tls_client_cert, "tls.crt", CERTIFICATE),
        (keystone.tls_client_key, "tls.key", KEY),
        (ldap.bind_password, "bindPassword", PLACEHOLDER),
        (open_id.client_secret, "clientSecret", PLACEHOLDER),
    ] {
        objects.secret(&secret, entry, text);
    }
}
