//! `hostplane import`. It creates a cluster with another's keys, and the operator restores the data into it.

mod fit;
mod keys;
mod snapshot;

use std::path::PathBuf;

use anyhow::{Context, ensure};
use hostplane_api::restore;
use hostplane_engine::kinds;

use self::keys::Keys;
use self::snapshot::Snapshot;
use super::cluster::{Description, Objects};
use crate::options::Options;
use crate::output::tell;
use crate::progress::Deadline;
use crate::seeding::{self, load_and_wake};
use crate::state;
use crate::upkeep::NamedCluster;

/// Create a cluster from the etcd snapshot and the keys of one that kubeadm or Kamaji made
#[derive(clap::Args)]
#[command(
    mut_arg("release_image", |flag| flag.default_value(None).required(true)
        .help("REPOSITORY/kube-apiserver:vX.Y.Z, of the old cluster's minor version")),
    mut_arg("pod_network", |flag| flag.help("The addresses of pods [default: the old cluster's]")),
    mut_arg("service_network", |flag| flag.help("The same for Services [default: the old cluster's]")),
    mut_arg("cni", |flag| flag.default_value("none").help("The pod network, for a cluster that has none")),
    mut_arg("dry_run", |flag| flag.help("Check the files, print the objects without the keys, and ask no cluster")),
)]
pub struct Flags {
    /// From `etcdctl snapshot save`
    #[arg(long, value_name = "FILE")]
    snapshot: PathBuf,
    /// It has ca.crt, ca.key and sa.key, as /etc/kubernetes/pki does
    #[arg(long, value_name = "FOLDER")]
    pki: PathBuf,
    /// The old API server's --etcd-prefix [default: that of the snapshot's only cluster]
    #[arg(long, value_name = "PREFIX")]
    etcd_prefix: Option<String>,
    /// The old API server's --encryption-provider-config
    #[arg(long, value_name = "FILE")]
    encryption_config: Option<PathBuf>,
    /// The old API server's --service-account-issuer
    #[arg(
        long,
        value_name = "URL",
        default_value = "https://kubernetes.default.svc.cluster.local"
    )]
    issuer: String,
    #[command(flatten)]
    cluster: Description,
    #[command(flatten)]
    deadline: Deadline,
    #[command(flatten)]
    options: Options,
}

pub fn run(flags: Flags) -> anyhow::Result<()> {
    crate::execute(import(flags))
}

async fn import(mut flags: Flags) -> anyhow::Result<()> {
    let keys = Keys::read(&flags.pki, flags.encryption_config.as_deref())?;
    let (path, prefix) = (&flags.snapshot, flags.etcd_prefix.as_deref());
    let mut snapshot = Snapshot::read(path, prefix, &keys.encryption_keys())
        .with_context(|| format!("--snapshot {}", path.display()))?;
    ensure!(
        (snapshot.authorities.as_deref()).is_none_or(|trusted| keys.is_trusted_by(trusted)),
        "--pki: ca.crt is not the authority of the cluster in the snapshot"
    );
    fit::complete(&mut flags.cluster.design, &snapshot.kubeadm)?;
    let (name, options) = (&flags.cluster.name, &flags.options);
    let mut objects = Objects::new(&flags.cluster, &options.namespace()?)?;
    objects.cluster = fit::adapt(objects.cluster, &snapshot, &flags.issuer);
    if flags.cluster.dry_run {
        return objects.print(options);
    }

    let (management, waiting) = (options.connect().await?, flags.deadline.into());
    let id = kinds::HOSTED_CLUSTER.named(name);
    ensure!(
        management.find(&management.namespace, &id).await?.is_none(),
        "{id} exists already in namespace {}",
        management.namespace
    );
    seeding::plant(&management, name, keys.secrets()).await?;
    objects.cluster = seeding::asleep(objects.cluster);
    objects.create(&management).await?;
    let (cluster, _) = NamedCluster::find_kubernetes(&management, name).await?;
    let same = options.repeated();
    let described = restore::Backup {
        taken_at: snapshot.taken_at,
        snapshot_bytes: snapshot.file.metadata()?.len(),
    };
    load_and_wake(cluster, described, &mut snapshot.file, &waiting).await.with_context(|| {
        format!("cluster {name} is unfinished; run `hostplane delete cluster {name}{same}` before you import it again")
    })?;
    cluster.wait_until_available(&waiting).await?;

    let hosted = management.get(&id).await?;
    let endpoint = state::endpoint(&hosted);
    tell(&format!("Cluster {name} is available at {endpoint}"));
    let old = &snapshot.kubeadm.control_plane_endpoint;
    tell(&match fit::host_name(old) {
        Some(_) => format!("Its workers resume once {old} leads there."),
        None => "Its workers resume once their kubelet.conf names that server.".into(),
    });
    tell(&format!(
        "To use it: hostplane kubeconfig {name}{same} > {name}.kubeconfig"
    ));
    options
        .output
        .map_or(Ok(()), |format| format.print_object(hosted.into_json()))
}
