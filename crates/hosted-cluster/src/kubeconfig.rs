//! Checks of a user's kubeconfig, before a program with other rights reads it.

use anyhow::{Context, bail};
use hostplane_api::upkeep::TRUSTED_SECRETS;
use hostplane_api::views;
use hostplane_engine::ObjectId;
use hostplane_runtime::yaml;
use serde::Deserialize;
use serde_json::Value;

const RUNNING_PROGRAMS: [&str; 2] = ["exec", "auth-provider"];
const OF_USERS: &[&str] = &[
    "client-certificate-data",
    "client-key-data",
    "token",
    "username",
    "password",
];
const OF_CLUSTERS: &[&str] = &[
    "server",
    "certificate-authority-data",
    "insecure-skip-tls-verify",
    "tls-server-name",
    "proxy-url",
    "extensions",
];

#[derive(Default, Deserialize)]
#[serde(default)]
struct Kubeconfig {
    users: Vec<Entry>,
    clusters: Vec<Entry>,
}

/// The checks are about which fields there are, so those stay JSON.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Entry {
    user: Value,
    cluster: Value,
}

/// A parser's error is left out, since it may quote the Secret.
fn read(source: &ObjectId, text: &str) -> anyhow::Result<Vec<Kubeconfig>> {
    let documents = yaml::documents(text).ok();
    let documents = documents.with_context(|| format!("{source} has an entry that is not YAML"))?;
    Ok(documents.iter().map(views::read).collect())
}

/// The API server would start the program in its own pod.
pub fn check_runs_nothing(source: &ObjectId, kubeconfig: &[u8]) -> anyhow::Result<()> {
    let text = str::from_utf8(kubeconfig).ok();
    let text = text.with_context(|| format!("{source} has an entry that is not UTF-8"))?;
    for Entry { user, .. } in read(source, text)?.into_iter().flat_map(|one| one.users) {
        if let Some(field) = RUNNING_PROGRAMS
            .into_iter()
            .find(|field| !user[field].is_null())
        {
            bail!(
                "{source} has a user with {field:?}, which takes an administrator's {TRUSTED_SECRETS}=true"
            );
        }
    }
    Ok(())
}

/// The provider uses a kubeconfig in its own pod, which all clusters share. There a file or a
/// program would lend the provider's rights to one cluster.
pub fn check_self_contained(source: &ObjectId, kubeconfig: &[u8]) -> anyhow::Result<()> {
    let documents = read(source, &String::from_utf8_lossy(kubeconfig))?;
    let users =
        (documents.iter().flat_map(|one| &one.users)).map(|entry| ("user", &entry.user, OF_USERS));
    let clusters = (documents.iter().flat_map(|one| &one.clusters))
        .map(|entry| ("cluster", &entry.cluster, OF_CLUSTERS));
    for (item, fields, allowed) in users.chain(clusters) {
        let mut names = fields.as_object().into_iter().flat_map(|all| all.keys());
        if let Some(field) = names.find(|name| !allowed.contains(&name.as_str())) {
            bail!(
                "{source} has a {item} with {field:?}; a kubeconfig must hold its credentials itself"
            );
        }
    }
    Ok(())
}
