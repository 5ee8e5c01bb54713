use std::collections::BTreeMap;

use anyhow::{Context, bail, ensure};
use hostplane_api::workers::Taint;
use hostplane_engine::kinds;
use hostplane_engine::object::Fields;
use serde_json::{Value, json};

use super::{object, owned_by, pair, print_dry_run, release_image};
use crate::management::Management;
use crate::options::{Options, dns_label};
use crate::output::tell;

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

impl Workers {
    pub fn node_pool(
        &self,
        namespace: &str,
        name: &str,
        cluster: &str,
        release_image: &str,
    ) -> Value {
        let mut spec = json!({
            "clusterName": cluster,
            "release": { "image": release_image },
            "platform": { "type": "None" },
            "management": { "upgradeType": "Replace" },
            "arch": self.arch,
            "nodeLabels": self.node_label.iter().cloned().collect::<BTreeMap<_, _>>(),
            "taints": self.node_taint,
            "config": self.node_config.iter().map(|name| json!({ "name": name })).collect::<Value>(),
        });
        if let Some(fields) = spec.as_object_mut() {
            fields.retain(|_, value| ![Value::Null, json!({}), json!([])].contains(value));
        }
        object(kinds::NODE_POOL, namespace, name, json!({ "spec": spec }))
    }
}

pub async fn create(flags: &Flags, options: &Options) -> anyhow::Result<()> {
    let (name, namespace) = (&flags.name, options.namespace()?);
    if let (true, Some(cluster), Some(image)) =
        (flags.dry_run, &flags.cluster, &flags.release_image)
    {
        return print_dry_run(
            vec![flags.workers.node_pool(&namespace, name, cluster, image)],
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
    let image = flags
        .release_image
        .as_deref()
        .unwrap_or(cluster["spec"]["release"]["image"].text());
    let pool = flags
        .workers
        .node_pool(&namespace, name, cluster.name(), image);
    if flags.dry_run {
        return print_dry_run(vec![pool], options);
    }
    let pool = add(&management, pool, &cluster).await?;
    tell(&format!(
        "To add a worker: hostplane user-data {name}{} > {name}.ign",
        options.repeated()
    ));
    options
        .output
        .map_or(Ok(()), |format| format.print_object(pool))
}

/// The pool goes with its cluster even if no operator ever takes them.
pub async fn add(
    management: &Management,
    mut pool: Value,
    cluster: &Value,
) -> anyhow::Result<Value> {
    pool["metadata"]["ownerReferences"] = owned_by(cluster);
    let pool = management.create(kinds::NODE_POOL, pool).await?;
    tell(&format!(
        "Created NodePool {} for cluster {}",
        pool.name(),
        cluster.name()
    ));
    Ok(pool)
}

async fn choose_cluster(management: &Management, name: Option<&str>) -> anyhow::Result<Value> {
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
