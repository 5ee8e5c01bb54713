//! Any HostedCluster of the management cluster: the way to its API server, and its pools' user data.

use std::fmt;
use std::process::Command;

use anyhow::{Context, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use hostplane_api::control_plane::{Endpoint, LocalReference};
use hostplane_api::hosted_cluster::control_plane_namespace;
use hostplane_api::node_pool::USER_DATA;
use hostplane_api::views::AnyCondition;
use hostplane_api::workers::{ClusterSettings, SETTINGS_ENTRY};
use hostplane_engine::Blocked;
use hostplane_runtime::yaml;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::kubectl::Kubectl;
use crate::network::{DOMAIN, MANAGEMENT, is_management};
use crate::state_dir::StateDir;
use crate::views::{Cluster, Entries, Pool};
use crate::{images, tools};

/// How the names of a pool's conditions begin that are False for a fault, and not for a state.
const POOL_FAULTS: [&str; 5] = [
    "Valid",
    "Supported",
    "Reconciliation",
    "IgnitionEndpoint",
    "UpdateManagement",
];

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ClusterId {
    namespace: String,
    name: String,
    /// A new cluster of the same name has other keys, so the old one's workers cannot join it.
    uid: String,
}

impl fmt::Display for ClusterId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

/// As it was when it was found.
pub struct HostedCluster<'a> {
    management: &'a Kubectl,
    pub id: ClusterId,
    object: Cluster,
}

impl<'a> HostedCluster<'a> {
    fn all(management: &'a Kubectl) -> anyhow::Result<Vec<Self>> {
        let cluster = |object: Cluster| Self {
            management,
            id: ClusterId {
                namespace: object.metadata.namespace.clone(),
                name: object.metadata.name.clone(),
                uid: object.metadata.uid.clone(),
            },
            object,
        };
        let all = management.list(&["hostedclusters", "--all-namespaces"])?;
        Ok(all.into_iter().map(cluster).collect())
    }

    pub fn named(management: &'a Kubectl, namespace: &str, name: &str) -> anyhow::Result<Self> {
        let all = Self::all(management)?;
        let known = listed(all.iter().map(|cluster| cluster.id.to_string()));
        let found = all
            .into_iter()
            .find(|cluster| cluster.id.namespace == namespace && cluster.id.name == name);
        found.with_context(|| {
            format!("there is no HostedCluster {namespace}/{name}; the clusters are: {known}")
        })
    }

    /// `None` if it has been deleted.
    pub fn with_id(management: &'a Kubectl, id: &ClusterId) -> anyhow::Result<Option<Self>> {
        let is_live = |cluster: &Self| cluster.object.metadata.deletion_timestamp.is_none();
        Ok(Self::all(management)?
            .into_iter()
            .find(|cluster| cluster.id == *id)
            .filter(is_live))
    }

    /// What the operator says of it.
    pub fn is_available(&self) -> Result<(), Blocked> {
        let mut conditions = self.object.status.conditions.iter();
        match conditions.find(|condition| condition.name == "Available") {
            Some(available) if available.is_true() => Ok(()),
            Some(available) => Err(Blocked::waiting(&available.message)),
            None => Err(Blocked::waiting("the operator has not reported yet")),
        }
    }

    /// The admin kubeconfig, with a way from the host that every client can take.
    pub fn kubeconfig_at(&self, server: &str) -> anyhow::Result<String> {
        self.kubeconfig_with("server", server)
    }

    /// The admin kubeconfig, with a way from the host that needs no port of its own.
    pub fn kubeconfig(&self, dir: &StateDir) -> anyhow::Result<String> {
        if let Some(Endpoint { host, .. }) = &self.object.status.control_plane_endpoint {
            ensure!(
                is_management(host),
                "{} is published at {host}, but only node ports at {MANAGEMENT} can be reached here, also by a name below {DOMAIN}",
                self.id
            );
        }
        self.kubeconfig_with("proxy-url", &dir.node_port_proxy()?)
    }

    pub fn kubectl(&self, dir: &StateDir) -> anyhow::Result<Kubectl> {
        Kubectl::with_kubeconfig(dir, &self.kubeconfig(dir)?)
    }

    fn kubeconfig_with(&self, setting: &str, value: &str) -> anyhow::Result<String> {
        let Some(LocalReference { name: secret }) = &self.object.status.kubeconfig else {
            bail!(
                "{} has no kubeconfig yet{}",
                self.id,
                complaints(&self.object.status.conditions, |kind| kind == "Available")
            );
        };
        let text = self.secret_entry(&self.id.namespace, secret, "kubeconfig")?;
        let mut config = yaml::documents(&text)
            .ok()
            .and_then(|mut all| all.pop())
            .unwrap_or_default();
        let cluster = config
            .pointer_mut("/clusters/0/cluster")
            .and_then(Value::as_object_mut);
        let cluster =
            cluster.with_context(|| format!("the Secret {secret} holds no kubeconfig"))?;
        cluster.insert(setting.to_owned(), value.into());
        yaml::to_string(&config)
    }

    /// The name of a pool that has user data.
    pub fn pool(&self, pool: Option<&str>) -> anyhow::Result<String> {
        let id = &self.id;
        let mut pools: Vec<Pool> = self
            .management
            .list(&["nodepools", &format!("--namespace={}", id.namespace)])?;
        pools.retain(|pool| pool.spec.cluster_name == id.name);
        let name_of = |pool: &Pool| pool.metadata.name.clone();
        let known = listed(pools.iter().map(name_of));
        let wanted = match (pool, &pools[..]) {
            (None, []) => bail!("{id} has no NodePool; `hostplane create nodepool` makes one"),
            (None, [only]) => name_of(only),
            (named, _) => named.unwrap_or(&id.name).to_owned(),
        };
        let Some(found) = pools.iter().find(|pool| name_of(pool) == wanted) else {
            bail!("{id} has no NodePool {wanted}; with --pool, choose one of: {known}");
        };
        if !found.metadata.annotations.contains_key(USER_DATA) {
            let matters = |kind: &str| POOL_FAULTS.iter().any(|start| kind.starts_with(start));
            bail!(
                "the NodePool {wanted} has no user data{}",
                complaints(&found.status.conditions, matters)
            );
        }
        Ok(wanted)
    }

    pub fn join_command(&self, pool: Option<&str>) -> anyhow::Result<String> {
        let mut words = vec!["join-command", &self.id.name];
        words.extend(pool.iter().flat_map(|pool| ["--pool", pool]));
        self.ask(&words)
    }

    /// What a command of ours prints for a user.
    pub fn ask(&self, words: &[&str]) -> anyhow::Result<String> {
        let program = std::env::current_exe().context("cannot find our own binary")?;
        let mut command = Command::new(program);
        command
            .env_clear()
            .args(words)
            .args(["--namespace", &self.id.namespace, "--kubeconfig"])
            .arg(self.management.kubeconfig());
        tools::output(&mut command)
    }

    /// The tag of its release.
    pub fn version(&self) -> String {
        let release = self.object.spec.release.as_ref();
        (release.and_then(|release| crate::images::tag(&release.image))).unwrap_or_default()
    }

    pub fn settings(&self) -> anyhow::Result<ClusterSettings> {
        let namespace = control_plane_namespace(&self.id.namespace, &self.id.name);
        let found: Entries = self.management.get(&[
            &format!("--namespace={namespace}"),
            "configmap",
            ClusterSettings::CONFIG_MAP,
        ])?;
        let text = found.data.get(SETTINGS_ENTRY).map_or("", String::as_str);
        serde_json::from_str(text)
            .with_context(|| format!("cannot read the settings of {}", self.id))
    }

    /// Whether it has that add-on, and the registry its image.
    pub fn runs_flannel(&self, dir: &StateDir) -> anyhow::Result<bool> {
        Ok(images::has_flannel(dir) && self.settings()?.flannel.is_some())
    }

    fn secret_entry(&self, namespace: &str, name: &str, entry: &str) -> anyhow::Result<String> {
        let secret: Entries = self.management.get(&[
            &format!("--namespace={namespace}"),
            &format!("secret/{name}"),
        ])?;
        let decoded = |encoded| String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok();
        let text = secret.data.get(entry).and_then(decoded);
        text.with_context(|| format!("the Secret {namespace}/{name} has no text in {entry}"))
    }
}

fn listed(names: impl Iterator<Item = String>) -> String {
    names
        .reduce(|all, name| format!("{all}, {name}"))
        .unwrap_or_else(|| "(none)".to_owned())
}

/// The False conditions that `matter`, for the end of an error message.
fn complaints(conditions: &[AnyCondition], matter: impl Fn(&str) -> bool) -> String {
    let quoted: Vec<_> = conditions
        .iter()
        .filter(|condition| condition.is_false() && matter(&condition.name))
        .map(|condition| format!("{} is False: {}", condition.name, condition.message))
        .collect();
    if quoted.is_empty() {
        ", and no condition says why yet".to_owned()
    } else {
        format!(": {}", quoted.join("; "))
    }
}
