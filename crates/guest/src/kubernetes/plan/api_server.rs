//! How the add-ons' pods reach the API server.

use hostplane_api::without_nulls;
use hostplane_api::workers::ClusterSettings;
use hostplane_objects::Container;
use serde_json::json;

const ACCOUNT_FOLDER: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

/// For a program that looks for the Service `kubernetes`, which behind a router works only
/// where apiserver-proxy does.
pub fn client(container: Container, settings: &ClusterSettings) -> Container {
    container.when(settings.api_server_is_routed, |container| {
        container
            .env("KUBERNETES_SERVICE_HOST", &settings.api_server.host)
            .env("KUBERNETES_SERVICE_PORT", settings.api_server.port)
    })
}

/// The Service `kubernetes` works only once kube-proxy does, so this names the published address.
pub fn kubeconfig(settings: &ClusterSettings, name: &str) -> String {
    let cluster = without_nulls(json!({
        "server": settings.api_server.url(),
        "certificate-authority": format!("{ACCOUNT_FOLDER}/ca.crt"),
        // The published name may have a certificate of the user's, which pods do not trust.
        "tls-server-name": (!settings.api_server_is_routed).then_some("kubernetes.default.svc"),
    }));
    let file = json!({
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{ "name": name, "cluster": cluster }],
        "users": [{ "name": name, "user": { "tokenFile": format!("{ACCOUNT_FOLDER}/token") } }],
        "contexts": [{ "name": name, "context": { "cluster": name, "user": name } }],
        "current-context": name,
    });
    format!("{file:#}")
}
