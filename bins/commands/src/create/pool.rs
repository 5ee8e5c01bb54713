use std::collections::BTreeMap;

use anyhow::{Context, bail, ensure};
use hostplane_api::control_plane::LocalReference;
use hostplane_api::node_pool::{Release, USER_DATA_FORMAT, UpgradeType, UserDataFormat};
use hostplane_api::workers::Taint;
use hostplane_engine::{Live, Manifest, kinds};
use hostplane_release::Profile;
use serde::Serialize;

use super::manifests::Platform;
use super::{owned_by, pair, print_dry_run, release_image};
use crate::management::{Management, in_namespace};
use crate::options::{Options, dns_label};
use crate::output::tell;
use crate::user_data::{check_format, formats};
use crate::views::Cluster;

#[derive(clap::Args)]
pub struct Flags {
    /// The name of the NodePool
    #[arg(value_parser = dns_label)]
    name: String,
    /// The HostedCluster [default: the only one in the namespace]
    #[arg(long, value_name = "NAME")]
    cluster: Option<String>,
    /// Its tag is the kubelet's version [default: the cluster's]
    #[arg(long, value_name = "IMAGE", value_parser = release_image)]
    release_image: Option<String>,
    #[command(flatten)]
    workers: Workers,
    /// Print the NodePool; with --cluster and --release-image, no cluster is asked
    #[arg(long)]
    dry_run: bool,
}

#[derive(clap::Args)]
pub struct Workers {
    /// The workers' processor [default: amd64]
    #[arg(long, value_parser = ["amd64", "arm64", "ppc64le"])]
    arch: Option<String>,
    /// A label for each Node; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = pair)]
    node_label: Vec<(String, String)>,
    /// A taint for each Node; may be repeated
    #[arg(long, value_name = "KEY[=VALUE]:EFFECT", value_parser = taint)]
    node_taint: Vec<Taint>,
    /// A ConfigMap with MachineConfigs or a KubeletConfig; may be repeated
    #[arg(long, value_name = "NAME")]
    node_config: Vec<String>,
    /// What `user-data` prints and Cluster API gets [default: ignition]
    #[arg(long, value_name = "FORMAT", value_parser = formats())]
    user_data_format: Option<UserDataFormat>,
}

fn taint(text: &str) -> anyhow::Result<Taint> {
    let (name, effect) = text
        .rsplit_once(':')
        .context("expected KEY[=VALUE]:EFFECT")?;
    let (key, value) = name.split_once('=').unwrap_or((name, ""));
    ensure!(!key.is_empty(), "the key is empty");
    Ok(Taint {
        key: key.into(),
        value: value.into(),
        effect: serde_json::from_value(effect.into())?,
    })
}

/// Only what the flags say. The CRD's defaults fill in the rest.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Spec<'a> {
    cluster_name: &'a str,
    release: Release,
    platform: Platform,
    management: Upgrades,
    #[serde(skip_serializing_if = "Option::is_none")]
    arch: Option<&'a str>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    node_labels: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    taints: Vec<Taint>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    config: Vec<LocalReference>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Upgrades {
    upgrade_type: UpgradeType,
}

impl Workers {
    pub fn node_pool(
        &self,
        namespace: &str,
        name: &str,
        cluster: &str,
        release_image: &str,
    ) -> anyhow::Result<Manifest> {
        let reference = |name: &String| LocalReference { name: name.clone() };
        let spec = Spec {
            cluster_name: cluster,
            release: Release {
                image: release_image.into(),
            },
            platform: Platform::NONE,
            management: Upgrades {
                upgrade_type: UpgradeType::Replace,
            },
            arch: self.arch.as_deref(),
            node_labels: self.node_label.iter().cloned().collect(),
            taints: self.node_taint.clone(),
            config: self.node_config.iter().map(reference).collect(),
        };
        let mut pool = Manifest::with_spec(kinds::NODE_POOL, name, &spec);
        if let Some(format) = self.user_data_format {
            check_format(format, release_image)?;
            pool = pool.annotation(USER_DATA_FORMAT, format.as_str());
        }
        Ok(in_namespace(pool, namespace))
    }

    /// `same` repeats the command's options.
    pub fn tell_how_to_add(&self, name: &str, same: &str, release_image: &str) {
        let rest = match (self.user_data_format, Profile::of(release_image)) {
            (Some(UserDataFormat::Ignition), _) | (_, Profile::OpenShift) => {
                format!("> {name}.ign")
            }
            (Some(UserDataFormat::CloudInit), _) => format!("> {name}.yaml"),
            _ => "--format script | ssh MACHINE sudo sh".into(),
        };
        tell(&format!(
            "To add a worker: hostplane user-data {name}{same} {rest}"
        ));
    }
}

pub async fn create(flags: &Flags, options: &Options) -> anyhow::Result<()> {
    let (name, namespace) = (&flags.name, options.namespace()?);
    if let (true, Some(cluster), Some(image)) =
        (flags.dry_run, &flags.cluster, &flags.release_image)
    {
        return print_dry_run(
            vec![flags.workers.node_pool(&namespace, name, cluster, image)?],
            options,
        );
    }
    let management = options.connect().await?;
    let cluster = choose_cluster(&management, flags.cluster.as_deref()).await?;
    ensure!(
        !cluster.is_being_deleted(),
        "cluster {} is being deleted",
        cluster.name()
    );
    let of_cluster = cluster.view::<Cluster>().spec.release.image;
    let image = flags.release_image.as_deref().unwrap_or(&of_cluster);
    let pool = flags
        .workers
        .node_pool(&namespace, name, cluster.name(), image)?;
    if flags.dry_run {
        return print_dry_run(vec![pool], options);
    }
    let pool = add(&management, pool, &cluster).await?;
    flags
        .workers
        .tell_how_to_add(name, &options.repeated(), image);
    options
        .output
        .map_or(Ok(()), |format| format.print_object(pool.into_json()))
}

/// The pool goes with its cluster even if no operator ever takes them.
pub async fn add(management: &Management, pool: Manifest, cluster: &Live) -> anyhow::Result<Live> {
    let pool = management.create(pool.set(owned_by(cluster))).await?;
    tell(&format!(
        "Created NodePool {} for cluster {}",
        pool.name(),
        cluster.name()
    ));
    Ok(pool)
}

async fn choose_cluster(management: &Management, name: Option<&str>) -> anyhow::Result<Live> {
    if let Some(name) = name {
        return management.get(&kinds::HOSTED_CLUSTER.named(name)).await;
    }
    let namespace = &management.namespace;
    match &management.list(namespace, kinds::HOSTED_CLUSTER).await?[..] {
        [only] => Ok(only.clone()),
        [] => bail!("there is no HostedCluster in namespace {namespace}"),
        all => bail!(
            "namespace {namespace} has {} clusters; choose one with --cluster",
            all.len()
        ),
    }
}
