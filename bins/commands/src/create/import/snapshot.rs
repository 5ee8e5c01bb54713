//! One cluster's data out of a snapshot of etcd, and what that data says about the cluster.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::path::Path;

use anyhow::{Context, bail, ensure};
use hostplane_api::views::{self, View};
use hostplane_control_plane::recipes::encryption::{AES_CBC, ListedKey};
use hostplane_etcd::extract::Source;
use hostplane_runtime::yaml;
use jiff::Timestamp;
use prost::Message;
use serde::Deserialize;

/// Where an API server keeps its keys unless it is told otherwise.
const REGISTRY: &str = "/registry/";
/// Every cluster has this key, after its prefix.
const LANDMARK: &str = "/namespaces/kube-system";
const SYSTEM_CONFIG_MAPS: &[u8] = b"configmaps/kube-system/";
const ENCRYPTED: &[u8] = b"k8s:enc:";

pub struct Snapshot {
    /// It has no name, and holds this cluster alone.
    pub file: File,
    pub taken_at: Timestamp,
    pub kubeadm: ClusterConfiguration,
    pub kubelet: KubeletConfiguration,
    /// What its pods trust, in PEM.
    pub authorities: Option<String>,
}

/// kubeadm's, which Kamaji writes too. All is empty for a cluster without it.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ClusterConfiguration {
    pub kubernetes_version: String,
    pub control_plane_endpoint: String,
    pub networking: Networking,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Networking {
    pub dns_domain: String,
    pub pod_subnet: String,
    pub service_subnet: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct KubeletConfiguration {
    #[serde(rename = "serverTLSBootstrap")]
    pub has_signed_certificate: bool,
}

/// How an API server stores an object of a built-in kind, after four bytes of magic.
#[derive(Message)]
struct Envelope {
    #[prost(message, optional, tag = "2")]
    object: Option<ConfigMap>,
}

#[derive(Message)]
struct ConfigMap {
    #[prost(btree_map = "string, string", tag = "2")]
    data: BTreeMap<String, String>,
}

impl Snapshot {
    /// `keys` are the AES-CBC keys that the new cluster gets for its Secrets.
    pub fn read(path: &Path, prefix: Option<&str>, keys: &[ListedKey]) -> anyhow::Result<Self> {
        let given = File::open(path)?;
        let taken_at = Timestamp::try_from(given.metadata()?.modified()?)?;
        let source = Source::open(given).context("expected a file just as `etcdctl snapshot save` wrote it, and neither a compressed one nor a member's database")?;
        let prefix = choose_prefix(source.keys(), prefix)?;
        let file = tempfile::tempfile().context("cannot make a temporary file")?;
        let mut entries = BTreeMap::new();
        let prefixes = (prefix.as_bytes(), REGISTRY.as_bytes());
        source.extract(prefixes, &file, |key, value| {
            check_readable(key, value, keys)?;
            if let Some(name @ (b"kubeadm-config" | b"kubelet-config" | b"kube-root-ca.crt")) =
                key.strip_prefix(SYSTEM_CONFIG_MAPS)
            {
                let envelope = value.strip_prefix(b"k8s\0").map(Envelope::decode);
                let object = envelope.and_then(|envelope| envelope.ok()?.object);
                let name = String::from_utf8_lossy(name);
                let named = |(entry, text)| (format!("{name}/{entry}"), text);
                entries.extend(object.unwrap_or_default().data.into_iter().map(named));
            }
            Ok(())
        })?;
        Ok(Self {
            file,
            taken_at: Timestamp::from_second(taken_at.as_second())?,
            kubeadm: document(entries.get("kubeadm-config/ClusterConfiguration")),
            kubelet: document(entries.get("kubelet-config/kubelet")),
            authorities: entries.remove("kube-root-ca.crt/ca.crt"),
        })
    }
}

fn document<V: View>(text: Option<&String>) -> V {
    let documents = text.and_then(|text| yaml::documents(text).ok());
    views::read(&documents.unwrap_or_default().pop().unwrap_or_default())
}

/// With a slash at both ends, so that it matches no tenant with a longer name.
fn choose_prefix<'a>(
    keys: impl Iterator<Item = &'a [u8]>,
    chosen: Option<&str>,
) -> anyhow::Result<String> {
    let prefixes = keys.filter_map(|key| str::from_utf8(key).ok()?.strip_suffix(LANDMARK));
    let mut found = BTreeSet::from_iter(prefixes.map(|prefix| prefix.trim_matches('/')));
    // A custom resource can have such a key too, inside its cluster's prefix.
    let all = found.clone();
    found.retain(|one| {
        !all.iter()
            .any(|outer| one.starts_with(&format!("{outer}/")))
    });
    let list = Vec::from_iter(found.iter().map(|one| format!("/{one}"))).join(", ");
    let prefix = match (chosen.map(|chosen| chosen.trim_matches('/')), found.first()) {
        (_, None) => bail!("it holds no Kubernetes cluster"),
        (Some(chosen), _) if found.contains(chosen) => chosen,
        (Some(chosen), _) => bail!("it holds no cluster under /{chosen}, but only under {list}"),
        (None, Some(only)) if found.len() == 1 => only,
        (None, _) => bail!("it holds several clusters; choose one with --etcd-prefix: {list}"),
    };
    Ok(format!("/{prefix}/"))
}

/// An API server that meets a value which it cannot decrypt fails every list of that kind.
fn check_readable(key: &[u8], value: &[u8], keys: &[ListedKey]) -> anyhow::Result<()> {
    if !value.starts_with(ENCRYPTED) {
        return Ok(());
    }
    let shown = String::from_utf8_lossy(key);
    ensure!(
        value.starts_with(AES_CBC.as_bytes()) && key.starts_with(b"secrets/"),
        "{shown} is encrypted, and only Secrets under aescbc can be read here; have the old cluster write it again without that provider"
    );
    ensure!(
        keys.iter().any(|known| known.opens(value)),
        "{shown} is encrypted; give --encryption-config a file whose first provider has its key, with the same name and the same secret"
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_prefix_is_chosen_only_where_there_is_no_doubt() {
        let choose = |prefixes: &[&str], chosen| {
            let keys = Vec::from_iter(prefixes.iter().map(|one| format!("{one}{LANDMARK}")));
            choose_prefix(keys.iter().map(String::as_bytes), chosen)
                .unwrap_or_else(|error| error.to_string())
        };
        assert_eq!(choose(&["/a", "/a/example.com"], None), "/a/");
        assert_eq!(choose(&["/a", "/ab"], Some("a")), "/a/");
        assert!(choose(&["/a", "/ab"], None).ends_with("--etcd-prefix: /a, /ab"));
        assert!(choose(&["/a"], Some("/b")).ends_with("only under /a"));
        assert!(choose(&[], None).ends_with("no Kubernetes cluster"));
    }

    #[test]
    fn a_value_that_the_new_cluster_could_not_decrypt_is_refused() {
        let passes =
            |key: &str, value: &str| check_readable(key.as_bytes(), value.as_bytes(), &[]).is_ok();
        assert!(passes("secrets/a/b", "k8s\0"));
        assert!(!passes("secrets/a/b", "k8s:enc:aescbc:v1:one:x"));
        assert!(!passes("secrets/a/b", "k8s:enc:secretbox:v1:one:x"));
        assert!(!passes("configmaps/a/b", "k8s:enc:aescbc:v1:one:x"));
    }
}
