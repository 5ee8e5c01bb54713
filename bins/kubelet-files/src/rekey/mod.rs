//! `rekey-kubelet`: moves a node's kubelet to the cluster's new keys or address, and then labels its Node.
//!
//! It acts with the kubelet's own credential, and changes no file before the API server has accepted the
//! new one. Each step can be repeated. Pods run on while the kubelet restarts.

mod certificates;
mod kubeconfig;

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Context;
use hostplane_api::succession::{Instructions, NodeAddresses, NodeAuthorities, REKEYED};
use hostplane_ignition::{CLIENT_CA, KUBECONFIG};
use hostplane_pki::bundle;
use hostplane_runtime::{file, kube_client, signals};
use k8s_openapi::api::core::v1::Node;
use kube::api::{Api, ObjectMeta, Patch, PatchParams};
use kube::core::PartialObjectMetaExt;
use tokio::net::TcpStream;
use tokio::time::timeout;

use crate::systemd;

const USER_AGENT: &str = "rekey-kubelet";
/// It has the ID of the last instructions after which the kubelet was restarted.
const FOLLOWED: &str = "/var/lib/kubelet/.rekeyed";
const LIMIT: Duration = Duration::from_mins(5);
const DIAL_LIMIT: Duration = Duration::from_secs(20);

/// Where a way of joining has put the kubelet's files.
struct Layout {
    kubeconfig: &'static str,
    client_authorities: &'static str,
    /// Whom that file trusts beside the signer of the API server as a client.
    also_trusted: fn(&NodeAuthorities) -> &str,
}

const USER_DATA: Layout = Layout {
    kubeconfig: KUBECONFIG,
    client_authorities: CLIENT_CA,
    also_trusted: |authorities| &authorities.cluster_signer,
};
const KUBEADM: Layout = Layout {
    kubeconfig: "/etc/kubernetes/kubelet.conf",
    client_authorities: "/etc/kubernetes/pki/ca.crt",
    also_trusted: |authorities| &authorities.root,
};

/// Move a node's kubelet to the cluster's new keys or address
#[derive(clap::Args)]
pub struct Flags {
    /// What to move to, in JSON
    #[arg(long, value_name = "FILE")]
    instructions: PathBuf,
}

pub fn run(Flags { instructions }: Flags) -> anyhow::Result<()> {
    let instructions: Instructions =
        serde_json::from_str(&read(&instructions)?).context("--instructions")?;
    hostplane_runtime::block_on(signals::until_terminated(async {
        let outcome = timeout(LIMIT, follow(&instructions)).await;
        outcome.with_context(|| format!("no end within {LIMIT:?}"))??;
        tracing::info!("the kubelet has followed");
        // The label ends the pod.
        std::future::pending().await
    }))
}

async fn follow(
    Instructions {
        id,
        authorities,
        addresses,
    }: &Instructions,
) -> anyhow::Result<()> {
    let layout = [USER_DATA, KUBEADM]
        .into_iter()
        .find(|one| Path::new(one.kubeconfig).exists());
    let layout = layout.with_context(|| {
        format!(
            "the kubelet has neither {} nor {}",
            USER_DATA.kubeconfig, KUBEADM.kubeconfig
        )
    })?;
    let user = hostplane_pki::common_name(&read(certificates::CLIENT)?)?;
    let node = user
        .strip_prefix("system:node:")
        .context("the kubelet's certificate is not a Node's")?;
    if read(FOLLOWED).ok().as_ref() != Some(id) {
        if let Some(addresses) = addresses {
            change_server(&layout, addresses, node).await?;
        }
        let mut awaits_serving = false;
        if let Some(authorities) = authorities {
            change_files(&layout, authorities, &user, node).await?;
            awaits_serving = certificates::discard_former_serving(&authorities.cluster_signer)?;
        }
        systemd::restart(Path::new("/"), "kubelet.service")
            .await
            .context("cannot restart the kubelet")?;
        if awaits_serving {
            certificates::await_serving().await;
        }
        write(FOLLOWED, id, 0o644)?;
    }
    let labels = Some([(REKEYED.into(), id.clone())].into());
    let label = ObjectMeta {
        labels,
        ..ObjectMeta::default()
    }
    .into_request_partial::<Node>();
    let nodes =
        Api::<Node>::all(kube_client::from_file(Path::new(layout.kubeconfig), USER_AGENT).await?);
    let labelled = nodes
        .patch_metadata(node, &PatchParams::default(), &Patch::Merge(label))
        .await;
    labelled.map(drop).context("cannot label the Node")
}

/// Once every kubelet has moved, the tunnel's agents do. So the way to the tunnel is tried too.
async fn change_server(layout: &Layout, to: &NodeAddresses, node: &str) -> anyhow::Result<()> {
    let fault = NodeAddresses::complaint;
    if let Some(tunnel) = &to.tunnel {
        let dial = async {
            anyhow::Ok(
                timeout(DIAL_LIMIT, TcpStream::connect((&*tunnel.host, tunnel.port))).await??,
            )
        };
        dial.await.with_context(|| fault(tunnel))?;
    }
    let moved = kubeconfig::with_server(&read(layout.kubeconfig)?, &to.api_server.url())?;
    let nodes = Api::<Node>::all(kube_client::from_yaml(&moved, USER_AGENT).await?);
    let ask = async { anyhow::Ok(timeout(DIAL_LIMIT, nodes.get_metadata(node)).await??) };
    ask.await.with_context(|| fault(&to.api_server))?;
    write(layout.kubeconfig, &moved, 0o600)
}

async fn change_files(
    layout: &Layout,
    authorities: &NodeAuthorities,
    user: &str,
    node: &str,
) -> anyhow::Result<()> {
    let (before, present) = (read(layout.kubeconfig)?, read(certificates::CLIENT)?);
    let is_current = bundle::has_signed(&authorities.cluster_signer, &present);
    let credential = match is_current {
        true => certificates::CLIENT.into(),
        false => {
            let client = kube_client::from_file(Path::new(layout.kubeconfig), USER_AGENT).await?;
            certificates::request_client(client, user, &authorities.cluster_signer).await?
        }
    };
    let trial = kubeconfig::changed(&before, &authorities.root, &credential)?;
    let nodes = Api::<Node>::all(kube_client::from_yaml(&trial, USER_AGENT).await?);
    nodes
        .get_metadata(node)
        .await
        .context("the new credential does not work, so the kubelet keeps its own")?;

    if !is_current {
        certificates::use_as_client(&credential)?;
    }
    write(
        layout.kubeconfig,
        &kubeconfig::changed(&before, &authorities.root, certificates::CLIENT)?,
        0o600,
    )?;
    let trusted = bundle::united(&[
        (layout.also_trusted)(authorities),
        &authorities.kubelet_signer,
    ])?;
    write(layout.client_authorities, &trusted, 0o644)
}

fn read(path: impl AsRef<Path>) -> anyhow::Result<String> {
    fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.as_ref().display()))
}

fn write(path: &str, text: &str, mode: u32) -> anyhow::Result<()> {
    file::replace(Path::new(path), text.as_bytes(), mode)
        .with_context(|| format!("cannot write {path}"))
}
