//! Secrets and ConfigMaps that cross between a HostedCluster's namespace and its control plane's.

use std::collections::{BTreeMap, BTreeSet};

use hostplane_api::FieldError;
use hostplane_api::upkeep::TRUSTED_SECRETS;
use hostplane_engine::object::{Fields, data};
use hostplane_engine::{
    Component, ComponentName, Kind, Lister, Manifest, Namespace, ObjectId, kinds,
};
use hostplane_runtime::yaml;
use serde_json::{Value, json};

use crate::references::{KUBEVIRT_KUBECONFIG, PULL_SECRET, Reference};

pub const INWARD: ComponentName = ComponentName("references");
const OUTWARD: ComponentName = ComponentName("kubeconfigs");
/// Marks a copy, and names its source.
const COPY_OF: &str = "hostplane.dev/copy-of";

pub struct Inward<'a> {
    /// The name of the namespace of `from`.
    pub home: &'a str,
    pub from: &'a dyn Lister,
    pub to: &'a dyn Lister,
    /// What the control plane writes itself, as far as that is known here.
    pub reserved: &'a BTreeSet<ObjectId>,
    pub is_trusted: bool,
}

/// Only an administrator can say so. Admission never sees what a Secret holds, or comes to hold later.
pub fn trusts_secrets(hosted: &Value) -> bool {
    hosted.annotation(TRUSTED_SECRETS) == Some("true")
}

impl Inward<'_> {
    /// Most copies stay when their reference goes: pods of an older template may still mount it.
    pub fn plan(&self, references: &[Reference]) -> Result<Component, Vec<FieldError>> {
        let (mut copies, mut errors) = (BTreeMap::new(), Vec::new());
        for reference in references {
            let clashes = |other: &&Reference| {
                other.copy == reference.copy && other.source != reference.source
            };
            let copy = match references.iter().find(clashes) {
                Some(other) => Err(format!(
                    "its copy and that of {} would both be {}",
                    other.field, other.copy
                )),
                None => self.copy(reference),
            };
            match copy {
                Ok(copy) => drop(copies.insert(&reference.copy, copy)),
                Err(problem) => errors.push(FieldError::new(&reference.field, problem)),
            }
        }
        let objects = copies.into_values().map(Into::into).collect();
        if errors.is_empty() {
            Ok(Component {
                objects,
                ..Component::new(INWARD)
            })
        } else {
            Err(errors)
        }
    }

    fn copy(
        &self,
        Reference {
            field,
            source,
            copy,
            entry,
            has_fixed_name,
        }: &Reference,
    ) -> Result<Manifest, String> {
        let original = self
            .from
            .get(source)
            .ok_or_else(|| format!("{source} does not exist in namespace {}", self.home))?;
        let entries = data(source.kind, &original);
        if let Some(entry) = entry.filter(|entry| entries.get(*entry).is_none_or(Vec::is_empty)) {
            return Err(format!("{source} has no entry {entry}"));
        }
        let live = self.to.get(copy);
        if field.starts_with("spec.auditWebhook") && !self.is_trusted {
            let kubeconfig = entries
                .get("webhook-kubeconfig")
                .map_or(&[][..], Vec::as_slice);
            check_runs_nothing(kubeconfig).map_err(|problem| format!("{source} {problem}"))?;
        }
        if copy.name == KUBEVIRT_KUBECONFIG {
            entries
                .values()
                .try_for_each(|entry| check_self_contained(entry))
                .map_err(|problem| format!("{source} {problem}"))?;
        }
        // HyperShift's operator does not mark its copies, and copies only the entries that it needs.
        let is_unmarked_copy = |live: &Value| {
            live["metadata"]["ownerReferences"].items().is_empty()
                && data(copy.kind, live)
                    .iter()
                    .all(|(key, value)| entries.get(key) == Some(value))
        };
        let may_replace = |live: &Value| {
            *has_fixed_name || live.annotation(COPY_OF).is_some() || is_unmarked_copy(live)
        };
        if self.reserved.contains(copy) || !live.as_ref().is_none_or(may_replace) {
            return Err(format!(
                "the control plane has a {copy} of its own; give yours another name"
            ));
        }

        let mut body = json!({ "metadata": { "annotations": { COPY_OF: format!("{}/{}", self.home, source.name) } } });
        for field in ["data", "binaryData"]
            .into_iter()
            .filter(|field| !original[field].is_null())
        {
            body[field] = original[field].clone();
        }
        if *copy == kinds::SECRET.named(PULL_SECRET) {
            // The type cannot change, and a kubelet reads no other.
            body["type"] = live.map_or("kubernetes.io/dockerconfigjson".into(), |mut live| {
                live["type"].take()
            });
        }
        Ok(Manifest::new(copy.kind, &copy.name, body))
    }
}

/// The API server would start the program in its own pod.
fn check_runs_nothing(kubeconfig: &[u8]) -> Result<(), String> {
    let text = str::from_utf8(kubeconfig).map_err(|_| "has an entry that is not UTF-8")?;
    let documents = yaml::documents(text).map_err(|_| "has an entry that is not YAML")?;
    let users = documents
        .iter()
        .flat_map(|document| document["users"].items());
    match users
        .flat_map(|entry| ["exec", "auth-provider"].map(|field| (field, &entry["user"][field])))
        .find(|(_, value)| !value.is_null())
    {
        Some((field, _)) => Err(format!(
            "has a user with {field:?}, which takes an administrator's {TRUSTED_SECRETS}=true"
        )),
        None => Ok(()),
    }
}

/// The provider uses a kubeconfig in its own pod, which all clusters share. There a file or a
/// program would lend the provider's rights to one cluster.
fn check_self_contained(kubeconfig: &[u8]) -> Result<(), String> {
    let documents = yaml::documents(&String::from_utf8_lossy(kubeconfig))
        .map_err(|_| "has an entry that is not YAML")?;
    let sections = [
        (
            "users",
            "user",
            &[
                "client-certificate-data",
                "client-key-data",
                "token",
                "username",
                "password",
            ][..],
        ),
        (
            "clusters",
            "cluster",
            &[
                "server",
                "certificate-authority-data",
                "insecure-skip-tls-verify",
                "tls-server-name",
                "proxy-url",
                "extensions",
            ],
        ),
    ];
    for (list, item, allowed) in sections {
        let items = documents.iter().flat_map(|document| document[list].items());
        let mut fields = items
            .filter_map(|entry| entry[item].as_object())
            .flat_map(|fields| fields.keys());
        if let Some(field) = fields.find(|field| !allowed.contains(&field.as_str())) {
            return Err(format!(
                "has a {item} with {field:?}; a kubeconfig must hold its credentials itself"
            ));
        }
    }
    Ok(())
}

/// A Secret of the control plane that the user gets a copy of.
pub struct Credential {
    /// In the HostedCluster's status.
    pub field: &'static str,
    control_plane_field: &'static str,
    suffix: &'static str,
    entry: &'static str,
}

pub const CREDENTIALS: [Credential; 3] = [
    Credential {
        field: "kubeconfig",
        control_plane_field: "kubeConfig",
        suffix: "admin-kubeconfig",
        entry: "kubeconfig",
    },
    Credential {
        field: "customKubeconfig",
        control_plane_field: "customKubeconfig",
        suffix: "custom-admin-kubeconfig",
        entry: "kubeconfig",
    },
    Credential {
        field: "kubeadminPassword",
        control_plane_field: "kubeadminPassword",
        suffix: "kubeadmin-password",
        entry: "password",
    },
];

impl Credential {
    pub fn id(&self, hosted: &Value) -> ObjectId {
        kinds::SECRET.named(format!("{}-{}", hosted.name(), self.suffix))
    }

    pub fn is_delivered(&self, home: Namespace, hosted: &Value) -> bool {
        home.get(&self.id(hosted))
            .is_some_and(|secret| is_owned_by(&secret, hosted))
    }
}

/// Whether it is one of the control plane's many own Secrets and ConfigMaps, which its HostedCluster never reads.
pub fn stays_inside(inner: Namespace, cluster: &str, kind: &Kind, object: &Value) -> bool {
    let owners = object["metadata"]["ownerReferences"].items();
    let is_private = |control_plane: Value| {
        let status = &control_plane["status"];
        CREDENTIALS
            .iter()
            .all(|credential| status[credential.control_plane_field]["name"] != object.name())
    };
    [kinds::SECRET, kinds::CONFIG_MAP].contains(&kind)
        && object.annotation(COPY_OF).is_none()
        && owners
            .iter()
            .any(|owner| owner["kind"] == kinds::CONTROL_PLANE.name)
        && inner
            .get(&kinds::CONTROL_PLANE.named(cluster))
            .is_some_and(is_private)
}

/// By name, so that a restored HostedCluster takes its Secrets back.
fn is_owned_by(secret: &Value, hosted: &Value) -> bool {
    let mut owners = secret["metadata"]["ownerReferences"].items().iter();
    owners
        .any(|owner| owner["kind"] == kinds::HOSTED_CLUSTER.name && owner["name"] == hosted.name())
}

pub fn outward(
    from: Namespace,
    to: Namespace,
    hosted: &Value,
    control_plane: &Value,
) -> anyhow::Result<Component> {
    let mut component = Component::new(OUTWARD);
    for credential in &CREDENTIALS {
        let (id, named) = (
            credential.id(hosted),
            &control_plane["status"][credential.control_plane_field],
        );
        let Some(name) = named["name"].as_str() else {
            // While the control plane has no status, as after a restore, the copies stay.
            component.unwanted.extend(
                control_plane["status"]["kubeConfig"]
                    .is_object()
                    .then_some(id),
            );
            continue;
        };
        let Some(source) = from.get(&kinds::SECRET.named(name)) else {
            continue;
        };
        let Some(content) = source["data"].get(named["key"].as_str().unwrap_or(credential.entry))
        else {
            continue;
        };
        let is_free = to.get(&id).is_none_or(|live| is_owned_by(&live, hosted));
        anyhow::ensure!(
            is_free,
            "{id} exists and is not this cluster's; delete or rename it"
        );
        component.add(Manifest::new(
            id.kind,
            &id.name,
            json!({ "data": { credential.entry: content } }),
        ));
    }
    Ok(component)
}
