//! A cluster without a public address can still have public names. external-dns reads them from these Services.

use hostplane_api::hypershift;
use hostplane_engine::object::{Fields, controller_reference};
use hostplane_engine::{Namespace, kinds, patch};
use serde_json::{Value, json};

use super::route;

const LABEL: &str = hypershift!("external-private-service");
const SERVICES: [(&str, &str); 2] = [
    ("APIServer", "kube-apiserver-private-external"),
    ("OAuthServer", "oauth-private-external"),
];

/// `target` is the router's endpoint.
pub async fn keep(
    namespace: Namespace<'_>,
    control_plane: &Value,
    target: &str,
) -> anyhow::Result<()> {
    let is_private_only = control_plane["spec"]["platform"]["aws"]["endpointAccess"] == "Private";
    for (service, name) in SERVICES {
        let host = route(control_plane, service)
            .map_or("", |strategy| strategy["route"]["hostname"].text());
        let live = namespace.get(&kinds::SERVICE.named(name));
        if is_private_only && !host.is_empty() {
            let metadata = json!({
                "labels": { LABEL: "true" },
                "annotations": { "external-dns.alpha.kubernetes.io/hostname": host },
                "ownerReferences": [controller_reference(kinds::CONTROL_PLANE, control_plane)],
            });
            let wanted = json!({ "metadata": metadata, "spec": { "type": "ExternalName", "externalName": target } });
            patch::ensure(namespace, kinds::SERVICE, name, live.as_ref(), &wanted).await?;
        } else if let Some(live) = live.filter(|live| live.label(LABEL).is_some()) {
            patch::delete(namespace, kinds::SERVICE, &live).await?;
        }
    }
    Ok(())
}
