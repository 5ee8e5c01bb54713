//! kube-apiserver, with the tunnel's server and whatever else must share its pod.

mod arguments;
mod bootstrap;
mod config_file;
mod egress;
mod encryption;
mod folders;
pub mod monitoring;
mod pod;
mod sidecars;
#[cfg(test)]
mod tests;
mod tuning;

use anyhow::Context as _;
use hostplane_api::FieldError;
use hostplane_api::control_plane::AuthenticationType;
use hostplane_control_plane::oidc;
use hostplane_engine::Blocked;
use hostplane_engine::{ComponentName, kinds};
use hostplane_objects::Service;
use serde_json::json;

pub use self::egress::DIRECT_HOSTS;
use self::encryption::Encryption;
use self::folders::{AUDIT_POLICY, AUTHENTICATION, CONFIG, EGRESS, OAUTH_METADATA};
use super::spec::{named, unless_empty};
use super::{audit, etcd, feature_gates};
use crate::component::{Declaration, Parts, Planned};
use crate::config::Config;
use crate::context::Context;
use crate::pki;

pub const NAME: ComponentName = ComponentName("kube-apiserver");

pub const COMPONENT: Declaration = Declaration::new(NAME.0, plan).after(&[
    pki::NAME,
    etcd::COMPONENT.name,
    feature_gates::COMPONENT.name,
]);

/// Where the pods of the control plane enter the tunnel.
const TUNNEL_SERVICE: &str = "konnectivity-server-local";
const TUNNEL_PORT: u16 = 8090;
const PORT_NAME: &str = "client";

fn plan(cx: &Context, parts: &mut Parts) -> Planned {
    let encryption = Encryption::new(cx)?;
    parts.workload(pod::new(cx, encryption.as_ref())?);
    parts.add(CONFIG.config_map(&config_file::new(cx)?.to_string()));
    parts.add(AUTHENTICATION.config_map(&authentication(cx)?.to_string()));
    parts.add(EGRESS.config_map(&egress::selection().to_string()));
    parts.add(egress::direct_hosts(cx));
    parts.add(OAUTH_METADATA.config_map(&oauth_metadata(cx)?));
    parts.add(audit::policy(cx, AUDIT_POLICY.source));
    let objects = encryption
        .map(|encryption| encryption.objects)
        .unwrap_or_default();
    let request = kinds::CONFIG_MAP.named(hostplane_api::upkeep::rotated::CONFIG_MAP);
    if objects.iter().all(|object| object.id != request) {
        parts.unwanted.push(request);
    }
    objects.into_iter().for_each(|object| parts.add(object));
    parts.add(
        Service::cluster_ip(TUNNEL_SERVICE)
            .select("app", NAME.0)
            .port("", TUNNEL_PORT, TUNNEL_PORT),
    );
    parts.disruption_budget(cx);
    pki::add_api_server_kubeconfigs(cx, parts)?;
    monitoring::add(cx, parts)
}

/// Refuses an authentication that cannot work, and settings that only a standalone cluster obeys.
pub fn check(config: &Config) -> Result<(), Blocked> {
    let refuse =
        |path, problem| Err(FieldError::new(format!("spec.configuration.{path}"), problem).into());
    let server = &config.spec.configuration.api_server;
    let settings = config.authentication().cloned().unwrap_or_default();
    let webhook = settings.webhook_token_authenticator.unwrap_or_default();
    for (path, reference) in [
        ("apiServer.clientCA", &server.client_ca),
        (
            "authentication.webhookTokenAuthenticator",
            &webhook.kube_config,
        ),
    ] {
        if named(reference).is_some() {
            return refuse(path, "it is not implemented for a hosted cluster");
        }
    }
    let cipher = server
        .encryption
        .as_ref()
        .map_or("", |encryption| &encryption.kind);
    if !matches!(cipher, "" | "identity") && config.spec.secret_encryption.is_none() {
        return refuse(
            "apiServer.encryption.type",
            "it encrypts nothing; set spec.secretEncryption",
        );
    }
    if unless_empty(&settings.service_account_issuer).is_some_and(|other| other != issuer(config)) {
        return refuse(
            "authentication.serviceAccountIssuer",
            "the issuer is spec.issuerURL",
        );
    }
    match settings.kind {
        AuthenticationType::Oidc => Ok(authentication(config).map(drop)?),
        AuthenticationType::Unset
        | AuthenticationType::IntegratedOAuth
        | AuthenticationType::None => Ok(()),
        AuthenticationType::Other(_) => refuse(
            "authentication.type",
            "expected IntegratedOAuth, OIDC or None",
        ),
    }
}

/// That of service accounts' tokens.
fn issuer<'a>(config: &'a Config) -> &'a str {
    Some(&*config.spec.issuer_url)
        .filter(|url| !url.is_empty())
        .unwrap_or("https://kubernetes.default.svc")
}

fn authentication(config: &Config) -> Result<serde_json::Value, FieldError> {
    // HyperShift has no default under this one feature set.
    let has_default = config.environment.feature_set.as_deref() != Some("DevPreviewNoUpgrade");
    oidc::configuration(&oidc::Providers {
        list: config
            .authentication()
            .map_or(&[], |chosen| &chosen.oidc_providers),
        version: "v1alpha1",
        service_account_issuer: issuer(config),
        default_uid_claim: has_default.then_some("sub"),
        authority: &|id| config.live.text(id, oidc::AUTHORITY_ENTRY),
    })
}

/// What clients read at `/.well-known/oauth-authorization-server`.
fn oauth_metadata(config: &Config) -> anyhow::Result<String> {
    let settings = config.authentication();
    if let Some(users) = settings.and_then(|settings| named(&settings.oauth_metadata)) {
        let text = config
            .live
            .text(&kinds::CONFIG_MAP.named(users), "oauthMetadata");
        return text.context("spec.configuration.authentication.oauthMetadata.name");
    }
    let url = config.addresses.oauth.url();
    let scopes = [
        "check-access",
        "full",
        "info",
        "list-projects",
        "list-scoped-projects",
    ];
    let metadata = json!({
        "issuer": url,
        "authorization_endpoint": format!("{url}/oauth/authorize"),
        "token_endpoint": format!("{url}/oauth/token"),
        "scopes_supported": scopes.map(|scope| format!("user:{scope}")),
        "response_types_supported": ["code", "token"],
        "grant_types_supported": ["authorization_code", "implicit"],
        "code_challenge_methods_supported": ["plain", "S256"],
    });
    Ok(metadata.to_string())
}
