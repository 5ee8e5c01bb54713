//! The OAuth server, at which people log in.

mod files;
mod open_id;
mod pages;
mod provider_types;
mod providers;
mod session;
#[cfg(test)]
mod tests;
mod tokens;

use hostplane_api::control_plane::PlatformKind;
use hostplane_api::hypershift;
use hostplane_engine::kinds;
use hostplane_objects::{Container, Probe, Volume};

use serde_json::{Value, json};

pub use self::open_id::questions;
use self::pages::PAGES;
use self::providers::{Entry, Providers};
pub use self::tokens::Tokens;
use super::openshift_config::{
    self, AuditLog, KUBECONFIG, KUBECONFIG_VOLUME, NamedCertificate, ServingInfo,
};
use super::{api_server, audit, openshift_api_server};
use crate::component::{Declaration, Parts, Planned};
use crate::config::Config;
use crate::context::Context;
use crate::workload::{Priority, TunnelProxy, Workload};

const NAME: &str = "oauth-openshift";
const API_VERSION: &str = "osin.config.openshift.io/v1";
const PORT: u16 = 6443;
const CERTIFICATE_FOLDER: &str = "/etc/kubernetes/certs/serving-cert";
const OWN_CA_FOLDER: &str = "/etc/kubernetes/certs/master-ca";
const SESSION_FOLDER: &str = "/etc/kubernetes/secrets/session";
const LOG: AuditLog = AuditLog {
    volume: "logs",
    folder: "/var/run/kubernetes",
    policy: "oauth-openshift-audit",
    webhook_volume: "oauth-audit-webhook",
};
/// hosted-cluster-config-operator sets it on the password's Secret once the guest has the hash.
/// The server looks for that only when it starts.
const KUBEADMIN_HASH: &str = hypershift!("kubeadmin-secret-hash");

pub const COMPONENT: Declaration = Declaration::new(NAME, plan)
    .after(&[api_server::NAME, openshift_api_server::NAME])
    .only_if(|config| config.has_oauth());

fn plan(cx: &Context, parts: &mut Parts) -> Planned {
    let providers = Providers::new(cx);
    // That all are in use is true only if the rest of the plan stands too.
    let (all_in_use, complaint): (Vec<_>, Vec<_>) = providers
        .finding()
        .map(|finding| ("ValidIDPConfiguration", finding))
        .into_iter()
        .partition(|(_, finding)| finding.holds());
    parts.findings.extend(complaint);
    let Providers {
        usable,
        mut volumes,
        issuers,
        awaited,
        ..
    } = providers;
    if let Some(answer) = awaited {
        return Err(answer.into());
    }
    let mut config_map = openshift_config::config_map(NAME, file(cx, usable)?);
    if !issuers.is_empty() {
        config_map = config_map.annotation(open_id::ISSUERS, &serde_json::to_string(&issuers)?);
    }
    parts.add(config_map);
    parts.add(audit::oauth_server_policy(cx, LOG.policy));
    parts.add(session::secret());
    parts.disruption_budget(cx);

    for page in &PAGES {
        volumes.push((page.plan(cx, parts)?, page.folder()));
    }
    let certificates = &cx
        .spec
        .configuration
        .api_server
        .serving_certs
        .named_certificates;
    for (index, named) in certificates.iter().enumerate() {
        let volume = Volume::secret(&named.serving_certificate.name);
        volumes.push((
            volume.named(&format!("named-cert-{}", index + 1)),
            NamedCertificate::folder(index),
        ));
    }
    let server = volumes
        .into_iter()
        .fold(server(cx), |server, (volume, folder)| {
            server.mount(volume, &folder)
        });
    parts.findings.extend(all_in_use);
    let password = cx
        .live
        .get::<()>(&kinds::SECRET.named("kubeadmin-password"));
    let by_guest_dns =
        "--resolve-from-guest-cluster-dns=true --resolve-from-management-cluster-dns=true";
    parts.workload(
        Workload::deployment(cx, server)
            .priority(Priority::ApiCritical)
            .spread()
            .serves_requests()
            .rolling(3, 1)
            .with(password, |pod, secret| {
                pod.annotate(
                    KUBEADMIN_HASH,
                    secret.annotation(KUBEADMIN_HASH).unwrap_or(""),
                )
            })
            .audit_logs(LOG.volume, LOG.folder)
            .tunnel_proxy(
                TunnelProxy::Https,
                KUBECONFIG_VOLUME,
                "--serving-port=8092 --connect-directly-to-cloud-apis=true",
            )
            .tunnel_proxy(TunnelProxy::Socks5, KUBECONFIG_VOLUME, by_guest_dns)
            .awaits_api_server(),
    );
    Ok(())
}

fn server(cx: &Context) -> Container {
    let iam = if cx.is(PlatformKind::IbmCloud) {
        ",iam.cloud.ibm.com,iam.test.cloud.ibm.com"
    } else {
        ""
    };
    let health = Probe::https(PORT, "healthz");
    let server = Container::new(NAME, cx.image("oauth-server"))
        .args("osinserver")
        .flag("config", openshift_config::FILE)
        .env("HTTP_PROXY", "http://127.0.0.1:8092")
        .env("HTTPS_PROXY", "http://127.0.0.1:8092")
        // For LDAP.
        .env("ALL_PROXY", "socks5://127.0.0.1:8090")
        .env(
            "NO_PROXY",
            format_args!("kube-apiserver,{}{iam}", audit::WEBHOOK_SERVICE),
        )
        .liveness(health.clone().after(120).every(60).timeout(10))
        .readiness(health.timeout(5))
        .requests("25m", "40Mi")
        .mount(
            Volume::config_map(NAME).named("oauth-config"),
            openshift_config::FOLDER,
        )
        .mount(
            Volume::config_map("oauth-master-ca-bundle").named("master-ca-bundle"),
            OWN_CA_FOLDER,
        )
        .mount(
            Volume::secret(session::SECRET).named("session-secret"),
            SESSION_FOLDER,
        );
    openshift_config::with_credentials(
        LOG.mount(cx, LOG.pass_flags(cx, server)),
        "oauth-server-crt",
        CERTIFICATE_FOLDER,
    )
}

fn file(config: &Config, providers: Vec<Entry>) -> anyhow::Result<Value> {
    let (tokens, own_url) = (Tokens::new(config)?, config.addresses.oauth.url());
    let login_url = config.annotation("oauth.hypershift.openshift.io/login-url-override");
    Ok(json!({
        "apiVersion": API_VERSION,
        "kind": "OsinServerConfig",
        "auditConfig": openshift_config::no_audit_section(),
        "servingInfo": serving(config),
        "kubeClientConfig": { "kubeConfig": KUBECONFIG, "connectionOverrides": { "burst": 400, "qps": 400 } },
        "oauthConfig": {
            "masterURL": own_url,
            "masterPublicURL": own_url,
            "masterCA": format!("{OWN_CA_FOLDER}/ca.crt"),
            "loginURL": login_url.map_or_else(|| config.addresses.api_server.url(), Into::into),
            "identityProviders": providers,
            "alwaysShowProviderSelection": false,
            // For a client that names no method of its own.
            "grantConfig": { "method": "deny", "serviceAccountMethod": "prompt" },
            "sessionConfig": {
                "sessionName": "ssn",
                "sessionMaxAgeSeconds": 300,
                "sessionSecretsFile": format!("{SESSION_FOLDER}/{}", session::ENTRY),
            },
            "tokenConfig": {
                "authorizeTokenMaxAgeSeconds": 300,
                "accessTokenMaxAgeSeconds": tokens.max_age_seconds,
                "accessTokenInactivityTimeout": tokens.inactivity_timeout,
            },
            "templates": PAGES.iter().map(|page| (page.field, page.path())).collect::<Value>(),
        },
    }))
}

fn serving(config: &Config) -> ServingInfo {
    ServingInfo {
        bind_address: Some(format!("0.0.0.0:{PORT}")),
        bind_network: Some("tcp"),
        named_certificates: Some(NamedCertificate::of_users(config)),
        max_requests_in_flight: 1000,
        request_timeout_seconds: 300,
        ..ServingInfo::new(config, CERTIFICATE_FOLDER)
    }
}
