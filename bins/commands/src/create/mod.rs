//! `hostplane create`, and `hostplane import`, which takes the same flags.

mod cluster;
mod docker_config;
mod guest;
pub mod import;
mod manifests;
mod networks;
mod pool;
mod publishing;
mod secrets;
mod ssh_keys;

use anyhow::{Context, ensure};
use hostplane_engine::{Live, Manifest, Patch};
use hostplane_release::{Reference, Release, ReleaseError};
use hostplane_runtime::yaml;

pub(crate) use self::publishing::Publishing;
pub(crate) use self::secrets::pull_secret;
use crate::options::Options;
use crate::output::{self, Format};

/// Create a cluster or a node pool
#[derive(clap::Args)]
#[command(arg_required_else_help = true)]
pub struct Flags {
    #[command(subcommand)]
    what: What,
    #[command(flatten)]
    options: Options,
}

#[derive(clap::Subcommand)]
enum What {
    /// Create a HostedCluster with a NodePool, and wait until it is available
    Cluster(Box<cluster::Flags>),
    /// Create a NodePool for machines that you boot yourself
    Nodepool(pool::Flags),
}

pub fn run(Flags { what, options }: Flags) -> anyhow::Result<()> {
    match what {
        What::Cluster(flags) => crate::execute(cluster::create(&flags, &options)),
        What::Nodepool(flags) => crate::execute(pool::create(&flags, &options)),
    }
}

/// It makes an object go when `cluster` goes.
fn owned_by(cluster: &Live) -> Patch {
    Patch::new().owners(&[cluster.as_owner()])
}

fn print_dry_run(manifests: Vec<Manifest>, options: &Options) -> anyhow::Result<()> {
    let objects: Vec<_> = manifests
        .into_iter()
        .map(|manifest| manifest.body)
        .collect();
    match options.output {
        Some(Format::Json) => Format::Json.print_list(objects),
        Some(Format::Yaml) | None => output::print(&yaml::to_stream(&objects)?),
    }
}

/// Any image that is not named as Kubernetes' API server is taken for a release of OpenShift.
fn release_image(text: &str) -> anyhow::Result<String> {
    let reference: Reference = text.parse()?;
    ensure!(
        text.contains('/'),
        "expected a whole image, such as registry.k8s.io/kube-apiserver:vX.Y.Z"
    );
    match text.parse::<Release>() {
        Err(ReleaseError::Unknown) if !reference.name().ends_with("kube-apiserver") => {
            Ok(text.into())
        }
        release => Ok(release.map(|_| text.into())?),
    }
}

fn pair(text: &str) -> anyhow::Result<(String, String)> {
    let (key, value) = text
        .split_once('=')
        .filter(|(key, _)| !key.is_empty())
        .context("expected KEY=VALUE")?;
    Ok((key.into(), value.into()))
}
