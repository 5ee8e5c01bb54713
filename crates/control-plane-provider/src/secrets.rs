//! The Secrets beside a Cluster. They are read past the cache, which so holds none of a fleet's.

use anyhow::{Context, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use hostplane_api::{PULL_SECRET_ENTRY, views};
use hostplane_engine::{Data, Desired, Live, Namespace, Patch, kinds};
use hostplane_runtime::yaml;
use pem::{EncodeConfig, LineEnding};
use serde::{Deserialize, Serialize};

use crate::views::{CLUSTER_NAME, HostedCluster};

/// Cluster API's kubeadm provider refuses an empty key, although a worker needs only the certificate.
const NO_KEY: &str = "The key stays with the control plane.\n";

#[derive(Serialize)]
struct SecretType {
    #[serde(rename = "type")]
    name: &'static str,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Kubeconfig {
    clusters: Vec<NamedCluster>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct NamedCluster {
    cluster: Server,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct Server {
    certificate_authority_data: String,
}

/// Keeps `CLUSTER-kubeconfig` and `CLUSTER-ca` current. Returns false until there is a kubeconfig.
pub async fn deliver(
    home: Namespace<'_>,
    owner: &Live,
    hosted: &Live<HostedCluster>,
) -> anyhow::Result<bool> {
    let Some(source) = &hosted.status.kubeconfig else {
        return Ok(false);
    };
    let source = kinds::SECRET.named(&source.name);
    let found = home.fetch::<()>(&source).await?;
    let Some(kubeconfig) = found.and_then(|secret| secret.entry_text("kubeconfig")) else {
        return Ok(false);
    };
    let root = root_authority(&kubeconfig);
    let root = root.with_context(|| format!("{source} holds no kubeconfig of ours"))?;

    let cluster = hosted.name();
    let authority = [("tls.crt", &*root), ("tls.key", NO_KEY)];
    for (purpose, entries) in [
        ("kubeconfig", &[("value", &*kubeconfig)][..]),
        ("ca", &authority[..]),
    ] {
        let id = kinds::SECRET.named(format!("{cluster}-{purpose}"));
        let live = home.fetch(&id).await?;
        ensure!(
            live.as_ref().is_none_or(|live| is_owned_by(live, owner)),
            "{id} exists and is not this control plane's; delete or rename it"
        );
        let desired = Desired::new(id)
            .always(content(entries).label(CLUSTER_NAME, cluster))
            .at_creation(new_secret("cluster.x-k8s.io/secret", owner));
        home.ensure_from(live, &desired).await?;
    }
    Ok(true)
}

/// Makes one without credentials. One that exists is the user's, and stays as it is.
pub async fn ensure_pull_secret(
    home: Namespace<'_>,
    owner: &Live,
    name: &str,
) -> anyhow::Result<()> {
    let fields = new_secret("kubernetes.io/dockerconfigjson", owner)
        .and(content(&[(PULL_SECRET_ENTRY, r#"{"auths":{}}"#)]));
    let desired = Desired::new(kinds::SECRET.named(name)).at_creation(fields);
    let live = home.fetch(&desired.id).await?;
    home.ensure_from(live, &desired).await.map(drop)
}

fn new_secret(name: &'static str, owner: &Live) -> Patch {
    Patch::of(&SecretType { name }).owners(&[owner.as_controller()])
}

fn content(entries: &[(&str, &str)]) -> Patch {
    let data: Data = (entries.iter())
        .map(|&(key, text)| (key.into(), text.into()))
        .collect();
    Patch::new().data(kinds::SECRET, &data)
}

/// By name, so that an object that is restored takes its Secrets back.
fn is_owned_by(secret: &Live, owner: &Live) -> bool {
    let mut owners = secret.owners().into_iter();
    owners.any(|one| one.kind == owner.kind().name && one.name == owner.name())
}

/// It is the first that a kubeconfig trusts. No error is passed on, since one may quote the key.
fn root_authority(kubeconfig: &str) -> Option<String> {
    let file: Kubeconfig = views::read(yaml::documents(kubeconfig).ok()?.first()?);
    let encoded = &file.clusters.first()?.cluster.certificate_authority_data;
    let first = pem::parse(BASE64_STANDARD.decode(encoded).ok()?).ok()?;
    let style = EncodeConfig::new().set_line_ending(LineEnding::LF);
    Some(pem::encode_config(&first, style))
}
