//! Where a kubeconfig leads.

use hostplane_api::views::read;
use hostplane_net::Address;
use hostplane_runtime::yaml;
use serde::Deserialize;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Kubeconfig {
    #[serde(rename = "current-context")]
    current_context: String,
    contexts: Vec<NamedContext>,
    clusters: Vec<NamedCluster>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct NamedContext {
    name: String,
    context: Context,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Context {
    cluster: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct NamedCluster {
    name: String,
    cluster: Cluster,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Cluster {
    server: String,
}

/// The server of the current context.
pub fn server_of(kubeconfig: &[u8]) -> Option<Address> {
    let config: Kubeconfig = read(
        &yaml::documents(str::from_utf8(kubeconfig).ok()?)
            .ok()?
            .pop()?,
    );
    let current = config
        .contexts
        .iter()
        .find(|entry| entry.name == config.current_context)?;
    let entry = config
        .clusters
        .iter()
        .find(|entry| entry.name == current.context.cluster)?;
    let authority = entry
        .cluster
        .server
        .strip_prefix("https://")?
        .split('/')
        .next()?;
    Address::with_default_port(authority, 443).ok()
}
