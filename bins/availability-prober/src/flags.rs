use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::Path;

use anyhow::{Context, bail, ensure};
use hostplane_runtime::probe::Target;

use crate::checks::Check;

/// Wait until an API server answers and serves what its clients need
#[derive(clap::Args)]
pub struct Flags {
    /// The URL that must answer a GET with 2xx
    #[arg(long, value_name = "URL")]
    pub(crate) target: Target,
    /// The cluster for the checks below
    #[arg(
        long,
        value_name = "FILE",
        default_value = "",
        hide_default_value = true
    )]
    kubeconfig: OsString,
    /// A kind that must be served; may be repeated. The core group is empty
    #[arg(long, value_name = "GROUP,VERSION,KIND")]
    required_api: Vec<String>,
    /// Wait until the Infrastructure named cluster has a name in its status
    #[arg(long)]
    wait_for_infrastructure_resource: bool,
    /// Wait until no pod has these labels
    #[arg(
        long,
        value_name = "NAMESPACE/KEY=VALUE,...",
        default_value = "",
        hide_default_value = true
    )]
    wait_for_labeled_pods_gone: String,
    /// Wait until this ClusterRoleBinding can be read
    #[arg(
        long,
        value_name = "NAME",
        default_value = "",
        hide_default_value = true
    )]
    wait_for_cluster_rolebinding: String,
}

impl Flags {
    pub(crate) fn kubeconfig(&self) -> Option<&Path> {
        (!self.kubeconfig.is_empty()).then(|| Path::new(&self.kubeconfig))
    }

    /// The checks that need the cluster, in the order in which they run.
    pub(crate) fn checks(&self) -> anyhow::Result<Vec<Check>> {
        let mut checks = required_apis(&self.required_api)?;
        if self.wait_for_infrastructure_resource {
            checks.push(Check::InfrastructureNamed);
        }
        if !self.wait_for_labeled_pods_gone.is_empty() {
            let check = pods_gone(&self.wait_for_labeled_pods_gone);
            checks.push(check.context("invalid --wait-for-labeled-pods-gone")?);
        }
        if !self.wait_for_cluster_rolebinding.is_empty() {
            checks.push(Check::ClusterRoleBinding(
                self.wait_for_cluster_rolebinding.clone(),
            ));
        }
        Ok(checks)
    }
}

fn required_apis(values: &[String]) -> anyhow::Result<Vec<Check>> {
    let mut wanted: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
    for value in values {
        let (api_version, kind) = match value.split(',').collect::<Vec<_>>()[..] {
            ["", version, kind] if is_word(version) && is_word(kind) => (version.to_owned(), kind),
            [group, version, kind] if [group, version, kind].into_iter().all(is_word) => {
                (format!("{group}/{version}"), kind)
            }
            _ => bail!("invalid --required-api {value:?}: expected GROUP,VERSION,KIND"),
        };
        wanted
            .entry(api_version)
            .or_default()
            .insert(kind.to_owned());
    }
    Ok(wanted
        .into_iter()
        .map(|(api_version, kinds)| Check::Served { api_version, kinds })
        .collect())
}

fn pods_gone(value: &str) -> anyhow::Result<Check> {
    let (namespace, selector) = value
        .split_once('/')
        .context("expected NAMESPACE/KEY=VALUE")?;
    ensure!(
        namespace.is_empty() || is_word(namespace),
        "{namespace:?} is not a namespace"
    );
    for label in selector.split(',') {
        let valid = label.split_once('=').is_some_and(|(key, value)| {
            key.trim().splitn(2, '/').all(is_word)
                && (value.trim().is_empty() || is_word(value.trim()))
        });
        ensure!(valid, "{label:?} is not KEY=VALUE");
    }
    Ok(Check::PodsGone {
        namespace: namespace.to_owned(),
        selector: selector.to_owned(),
    })
}

/// What names, versions and label parts have in common.
fn is_word(text: &str) -> bool {
    let alphanumeric = |c: char| c.is_ascii_alphanumeric();
    text.starts_with(alphanumeric)
        && text.ends_with(alphanumeric)
        && text.chars().all(|c| alphanumeric(c) || "-._".contains(c))
}
