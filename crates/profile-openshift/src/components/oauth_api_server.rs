//! Keeps users, identities and OAuth tokens, and reviews those tokens for kube-apiserver.

use hostplane_api::control_plane::TlsProfileType;
use hostplane_objects::{Container, Probe};

use super::aggregated::{self, ETCD_CA, ETCD_CERTIFICATE, ETCD_KEY, PORT, SERVING_FOLDER};
use super::oauth_server::Tokens;
use super::openshift_config::{AuditLog, KUBECONFIG};
use super::{api_server, audit, openshift_api_server};
use crate::component::{Declaration, Parts, Planned};
use crate::context::Context;
use crate::workload::TunnelProxy;

const NAME: &str = "openshift-oauth-apiserver";
const LOG: AuditLog = AuditLog {
    volume: "work-logs",
    folder: "/var/log/openshift-oauth-apiserver",
    policy: "openshift-oauth-apiserver-audit",
    webhook_volume: "oauth-audit-webhook",
};

pub const COMPONENT: Declaration = Declaration::new(NAME, plan)
    .after(&[api_server::NAME, openshift_api_server::NAME])
    .only_if(|config| config.has_oauth());

fn plan(cx: &Context, parts: &mut Parts) -> Planned {
    parts.add(audit::policy(cx, LOG.policy));
    parts.disruption_budget(cx);

    // HyperShift passes no ciphers, and neither do we unless the user has listed them.
    let has_own_ciphers = cx.spec.configuration.api_server.tls().kind == TlsProfileType::Custom;
    let tls = cx
        .tls
        .flags()
        .into_iter()
        .filter(|flag| has_own_ciphers || !flag.starts_with("--tls-cipher-suites"));
    let server = Container::new(NAME, cx.image("oauth-apiserver"))
        .command("/usr/bin/oauth-apiserver")
        .args(r"start --v=2 --cors-allowed-origins='//127\.0\.0\.1(:|$)' --cors-allowed-origins='//localhost(:|$)'")
        .flag("kubeconfig", KUBECONFIG)
        .flag("api-audiences", &cx.spec.issuer_url)
        .flag("secure-port", PORT)
        .flag("tls-cert-file", format_args!("{SERVING_FOLDER}/tls.crt"))
        .flag("tls-private-key-file", format_args!("{SERVING_FOLDER}/tls.key"))
        .arg_list(tls)
        .flag("etcd-servers", aggregated::etcd_urls(cx).join(","))
        .flag("etcd-cafile", ETCD_CA)
        .flag("etcd-certfile", ETCD_CERTIFICATE)
        .flag("etcd-keyfile", ETCD_KEY)
        .flag("shutdown-delay-duration", aggregated::SHUTDOWN_DELAY)
        .with(Tokens::new(cx)?.inactivity_timeout, |server, limit| server.flag("accesstoken-inactivity-timeout", limit))
        .liveness(Probe::https(PORT, "healthz").after(30))
        .readiness(Probe::https(PORT, "readyz").failures(10))
        .requests("150m", "80Mi");
    parts.workload(aggregated::pod(
        cx,
        NAME,
        LOG.pass_flags(cx, server),
        &LOG,
        TunnelProxy::Socks5,
    )?);
    Ok(())
}

#[cfg(test)]
mod tests {
    use hostplane_engine::object::Fields;
    use serde_json::json;

    use super::*;
    use crate::testing::Example;

    #[test]
    fn the_inactivity_timeout_and_a_users_own_ciphers_become_flags() {
        let custom =
            json!({ "minTLSVersion": "VersionTLS12", "ciphers": ["ECDHE-RSA-AES128-GCM-SHA256"] });
        let example = Example::new(json!({ "configuration": {
            "apiServer": { "tlsSecurityProfile": { "type": "Custom", "custom": custom } },
            "oauth": { "tokenConfig": { "accessTokenInactivityTimeout": "400s" } },
        }}));
        let parts = example.plan(&COMPONENT).unwrap();
        let has = |flag: &str| parts.container(NAME)["args"].items().contains(&flag.into());
        assert!(has("--accesstoken-inactivity-timeout=6m40s"));
        assert!(has(
            "--tls-cipher-suites=TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256"
        ));
    }
}
