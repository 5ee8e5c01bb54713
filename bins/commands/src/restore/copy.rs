//! `hostplane restore --as`: a new cluster with another's data, and with none of its identity.

use std::str::FromStr;

use anyhow::{Context, bail, ensure};
use hostplane_api::control_plane::{Hostname, PublishedService, PublishingMethod};
use hostplane_api::upkeep::{
    BACKUP, ENCRYPTION_CONFIG, HIBERNATE, PINNED_IMAGE, RECORDS, RECOVERY, SERVICES,
};
use hostplane_api::{hypershift, join, restore};
use hostplane_backup::{Backup, Contents, Saved, named_by};
use hostplane_engine::object::is_dns_name;
use hostplane_engine::{Live, Manifest, Patch, kinds, to_json};
use hostplane_etcd::ReadAt;
use hostplane_release::Profile;
use serde::Serialize;
use serde_json::Value;

use crate::management::Management;
use crate::options::Options;
use crate::output::tell;
use crate::progress::WaitOptions;
use crate::upkeep::NamedCluster;
use crate::views::Cluster;
use crate::{seeding, state};

/// The keys in etcd by which the original's workers, tokens and authorities would count in the copy.
const LEFT_OUT: [&str; 7] = [
    "/registry/minions/",
    "/registry/csinodes/",
    "/registry/leases/",
    "/registry/certificatesigningrequests/",
    "/registry/secrets/kube-system/bootstrap-token-",
    "/registry/secrets/kube-system/konnectivity-agent",
    "/registry/configmaps/kube-system/extension-apiserver-authentication",
];
/// Annotations that begin with these are about the original.
const ITS_OWN: [&str; 11] = [
    BACKUP,
    SERVICES,
    "hostplane.dev/move-",
    HIBERNATE,
    RECOVERY,
    join::TOKEN_REQUESTS,
    "hostplane.dev/restore",
    "hostplane.dev/rotate-",
    "hostplane.dev/cut-off-",
    "kubectl.kubernetes.io/",
    "meta.helm.sh/",
];

#[derive(Clone)]
pub struct Target {
    namespace: Option<String>,
    name: String,
}

impl FromStr for Target {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        let (namespace, name) = text
            .split_once('/')
            .map_or((None, text), |(namespace, name)| (Some(namespace), name));
        ensure!(
            namespace.is_none_or(is_dns_name) && is_dns_name(name),
            "expected NAME or NAMESPACE/NAME, in lower-case letters, digits and `-`"
        );
        Ok(Self {
            namespace: namespace.map(Into::into),
            name: name.into(),
        })
    }
}

/// Each `()` is written as null, which removes the field. The operator then makes the copy's own.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct OwnFields {
    #[serde(rename = "clusterID")]
    cluster_id: (),
    #[serde(rename = "infraID")]
    infra_id: (),
    #[serde(rename = "kubeAPIServerDNSName")]
    api_server_dns_name: (),
    paused_until: (),
    secret_encryption: (),
    service_account_signing_key: (),
    services: Vec<PublishedService>,
}

/// The namespace of the copy, in which its name is free.
pub async fn destination(options: &Options, target: &Target) -> anyhow::Result<Management> {
    let mut management = options.connect().await?;
    management.namespace = target.namespace.clone().unwrap_or(management.namespace);
    let (home, id) = (
        &management.namespace,
        kinds::HOSTED_CLUSTER.named(&target.name),
    );
    ensure!(
        management.find(home, &id).await?.is_none(),
        "{id} exists already in namespace {home}"
    );
    Ok(management)
}

pub async fn create(
    options: &Options,
    target: &Target,
    backup: Backup,
    waiting: &WaitOptions,
) -> anyhow::Result<()> {
    let release = backup.contents.cluster.view::<Cluster>().spec.release;
    ensure!(
        Profile::of(&release.image) == Profile::Kubernetes,
        "this is a backup of OpenShift, and --as is for Kubernetes clusters"
    );
    let management = destination(options, target).await?;
    let (home, name) = (&management.namespace, &target.name);
    let id = kinds::HOSTED_CLUSTER.named(name);
    let (hosted, files) = objects(&backup.contents, home, name)?;
    let is_kept = |key: &[u8]| {
        !LEFT_OUT
            .iter()
            .any(|start| key.starts_with(start.as_bytes()))
    };
    let mut backup = backup.filtered(&std::env::temp_dir(), is_kept)?;

    // The operator adds a key of the copy's own, and drops these once it has written every Secret anew.
    let encryption = backup
        .contents
        .keys
        .iter()
        .filter(|key| key.name() == ENCRYPTION_CONFIG);
    super::ensure_home(&management).await?;
    seeding::plant(
        &management,
        name,
        encryption.map(|key| (key.id(), key.data())).collect(),
    )
    .await?;
    let hosted = management.create(seeding::asleep(hosted)).await?;
    for file in files {
        let is_own = file.id.name.starts_with(&format!("{name}-"));
        let owners = Vec::from_iter(is_own.then(|| hosted.as_owner()));
        management
            .create_if_absent(home, file.set(Patch::new().owners(&owners)))
            .await?;
    }
    let (cluster, taken_at) = (
        NamedCluster {
            management: &management,
            name,
        },
        backup.contents.taken_at,
    );
    let described = restore::Backup {
        taken_at,
        snapshot_bytes: backup.snapshot.size()?,
    };
    let loaded = seeding::load_and_wake(cluster, described, &mut backup.snapshot, waiting).await;
    loaded.with_context(|| format!("the copy is unfinished; run `hostplane delete cluster {name} -n {home}` before you try again"))?;
    cluster.wait_until_available(waiting).await?;
    let endpoint = state::endpoint(&management.get(&id).await?);
    tell(&format!(
        "Cluster {home}/{name} has the data of {taken_at}, and is available at {endpoint}"
    ));
    tell("It has no pool, so nothing of the original's workloads runs until you create one.");
    Ok(())
}

/// The HostedCluster, and the Secrets and ConfigMaps that it names.
fn objects(
    contents: &Contents,
    namespace: &str,
    name: &str,
) -> anyhow::Result<(Manifest, Vec<Manifest>)> {
    let original = &contents.cluster;
    let own_pki = hypershift!("disable-pki-reconciliation");
    ensure!(
        original.annotation(own_pki).is_none(),
        "its certificates are yours, by {own_pki}, so a copy would have the same"
    );
    let saved: Live = Live::new(kinds::HOSTED_CLUSTER, to_json(original));
    let services = crate::republish::services(&saved)?;
    let labels = [(original.name(), original.namespace()), (name, namespace)]
        .map(|(name, namespace)| format!(".{name}.{namespace}."));
    let services = services
        .into_iter()
        .map(|one| moved(one, &labels))
        .collect::<anyhow::Result<_>>()?;

    let mut hosted = Manifest::with_spec(kinds::HOSTED_CLUSTER, name, &saved.json()["spec"]);
    json_patch::merge(
        &mut hosted.body,
        Patch::new()
            .spec(&OwnFields {
                services,
                ..OwnFields::default()
            })
            .json(),
    );
    // The original's named certificates are for its own addresses.
    if let Some(Value::Object(server)) = hosted.body.pointer_mut("/spec/configuration/apiServer") {
        server.remove("servingCerts");
    }
    // Labels stay behind too. They would put the copy into the original's rollouts, or under its tools.
    let mut annotations = saved.annotations();
    annotations.retain(|key, _| {
        !RECORDS.contains(&&**key)
            && key != PINNED_IMAGE
            && !ITS_OWN.iter().any(|own| key.starts_with(own))
    });
    hosted.merge(Patch::new().annotations(&annotations));

    let needed = named_by::<(), ()>(&Live::new(kinds::HOSTED_CLUSTER, hosted.body.clone()), &[]);
    let copy = |file: &Saved| {
        // One that was made for the original goes with it.
        let rest = file
            .name()
            .strip_prefix(original.name())
            .filter(|rest| rest.starts_with('-'));
        let renamed = rest
            .map(|rest| format!("{name}{rest}"))
            .filter(|new| rename(&mut hosted.body["spec"], file.name(), new));
        Manifest::new(
            file.id().kind,
            renamed.as_deref().unwrap_or(file.name()),
            to_json(file),
        )
    };
    let files = contents
        .referenced
        .iter()
        .filter(|file| needed.contains(file.name()))
        .map(copy)
        .collect();
    Ok((hosted, files))
}

/// The same way of publishing, at an address that is the copy's own. `labels` are those that tell the two apart.
fn moved(
    mut service: PublishedService,
    [old, new]: &[String; 2],
) -> anyhow::Result<PublishedService> {
    let strategy = &mut service.strategy;
    strategy.load_balancer = Hostname::default();
    strategy
        .node_port
        .iter_mut()
        .for_each(|way| way.port = None);
    let host = &mut strategy.route.hostname;
    if host.contains(old) {
        *host = host.replacen(old, new, 1);
    } else if strategy.method == PublishingMethod::Route && !host.is_empty() {
        // A sibling is covered by the same wildcard, in DNS and on the listener.
        let Some((first, domain)) = host.split_once('.') else {
            bail!("no host name for the copy follows from {host}");
        };
        *host = format!(
            "{first}-{}.{domain}",
            new.trim_matches('.').replace('.', "-")
        );
    }
    Ok(service)
}

/// Returns whether the spec had such a reference.
fn rename(spec: &mut Value, old: &str, new: &str) -> bool {
    let inner: Vec<&mut Value> = match spec {
        Value::Object(fields)
            if fields.len() == 1 && fields.get("name").is_some_and(|name| name == old) =>
        {
            return fields.insert("name".into(), new.into()).is_some();
        }
        Value::Object(fields) => fields.values_mut().collect(),
        Value::Array(items) => items.iter_mut().collect(),
        _ => Vec::new(),
    };
    inner
        .into_iter()
        .fold(false, |found, value| rename(value, old, new) | found)
}

#[cfg(test)]
mod tests {
    use hostplane_runtime::yaml;

    use super::*;

    const CONTENTS: &str = "
takenAt: 2027-01-01T00:00:00Z
version: 1.34.3
pools: []
keys: []
services: []
referenced:
  - { kind: Secret, metadata: { name: old-pull-secret }, data: { a: Yg== } }
  - { kind: Secret, metadata: { name: signing }, data: { key: Yg== } }
  - { kind: Secret, metadata: { name: serving }, data: { key: Yg== } }
  - { kind: ConfigMap, metadata: { name: old-manifests }, data: { a: b } }
cluster:
  kind: HostedCluster
  metadata:
    name: old
    namespace: here
    labels: { cluster.x-k8s.io/cluster-name: old }
    annotations:
      hostplane.dev/keys: root-ca
      hostplane.dev/backup-to: s3://a/b
      hostplane.dev/rotate-admin: '7'
      hostplane.dev/manifests: old-manifests
  spec:
    infraID: old-x1
    clusterID: 0a
    kubeAPIServerDNSName: api.example
    pullSecret: { name: old-pull-secret }
    serviceAccountSigningKey: { name: signing }
    configuration: { apiServer: { servingCerts: { namedCertificates: [{ servingCertificate: { name: serving } }] } } }
    services:
      - { service: APIServer, servicePublishingStrategy: { type: Route, route: { hostname: api.old.here.k.test } } }
      - { service: Konnectivity, servicePublishingStrategy: { type: Route, route: { hostname: tunnel.k.test } } }
      - { service: Ignition, servicePublishingStrategy: { type: NodePort, nodePort: { address: a.test, port: 30001 } } }
      - { service: OAuthServer, servicePublishingStrategy: { type: LoadBalancer, loadBalancer: { hostname: b.test } } }";

    #[test]
    fn a_copy_has_no_key_name_or_port_of_the_original() {
        let contents =
            serde_json::from_value(yaml::documents(CONTENTS).unwrap().remove(0)).unwrap();
        let (hosted, files) = objects(&contents, "there", "new").unwrap();
        let names = Vec::from_iter(
            files
                .iter()
                .map(|file| file.body["metadata"]["name"].clone()),
        );
        assert_eq!(names, ["new-pull-secret", "old-manifests"]);
        let text = hosted.body.to_string();
        for kept in [
            "api.new.there.k.test",
            "tunnel-new-there.k.test",
            "a.test",
            "new-pull-secret",
            "old-manifests",
        ] {
            assert!(text.contains(&format!("\"{kept}\"")), "{kept}: {text}");
        }
        for gone in [
            "old-x1",
            "0a",
            "api.example",
            "signing",
            "serving",
            "30001",
            "b.test",
            "root-ca",
            "s3:",
            "rotate",
            "x-k8s",
        ] {
            assert!(!text.contains(gone), "{gone}: {text}");
        }
    }
}
