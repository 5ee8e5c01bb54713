//! What the commands for many clusters share: which clusters, and how many at a time.

use anyhow::{bail, ensure};
use hostplane_engine::{Live, kinds};

use crate::management::Management;
use crate::output::tell;
use crate::upkeep::{NamedCluster, is_kubernetes};

#[derive(clap::Args)]
pub struct Fleet {
    /// The HostedClusters
    #[arg(required_unless_present_any = ["all", "selector"])]
    names: Vec<String>,
    /// Every Kubernetes cluster of the namespace
    #[arg(long, conflicts_with = "names")]
    all: bool,
    /// Those of them with these labels, such as env=staging,tier!=gold
    #[arg(long, short = 'l', value_name = "LABELS", value_parser = selector, conflicts_with_all = ["names", "all"])]
    selector: Option<String>,
    /// How many clusters move at once. The next ones wait until these are rolled out.
    #[arg(long, value_name = "COUNT", default_value_t = 3, value_parser = clap::value_parser!(u16).range(1..))]
    pub batch: u16,
}

/// The names of the clusters that a command has left out.
pub struct Skipped(Vec<String>);

/// A script's unset variable must not choose every cluster.
fn selector(text: &str) -> anyhow::Result<String> {
    ensure!(
        !text.trim().is_empty(),
        "it is empty; --all chooses every cluster"
    );
    Ok(text.into())
}

impl Fleet {
    /// The HostedClusters, each once. Those that are named keep their order.
    pub async fn clusters(&self, management: &Management) -> anyhow::Result<Vec<Live>> {
        if self.names.is_empty() {
            let selector = self.selector.as_deref().unwrap_or_default();
            let mut clusters = management.select(kinds::HOSTED_CLUSTER, selector).await?;
            let found = clusters.len();
            clusters.retain(is_kubernetes);
            if clusters.len() < found {
                tell("The OpenShift clusters are left out, since this command is for Kubernetes.");
            }
            return Ok(clusters);
        }
        let mut clusters: Vec<Live> = Vec::new();
        for name in &self.names {
            if clusters.iter().all(|known| known.name() != name) {
                clusters.push(NamedCluster::find_kubernetes(management, name).await?.1);
            }
        }
        Ok(clusters)
    }
}

impl Skipped {
    /// Takes out the clusters for which there is a `reason`, and tells the user.
    pub fn from(clusters: &mut Vec<Live>, reason: impl Fn(&Live) -> Option<String>) -> Self {
        let mut names = Vec::new();
        clusters.retain(|hosted| {
            let Some(why) = reason(hosted) else {
                return true;
            };
            tell(&format!("Skipping cluster {}: {why}", hosted.name()));
            names.push(hosted.name().into());
            false
        });
        Self(names)
    }

    /// Fails if there are any, so that a script notices. `others` says what became of the rest.
    pub fn conclude(self, others: &str) -> anyhow::Result<()> {
        if !self.0.is_empty() {
            bail!("{others}, and these did not: {}", self.0.join(", "));
        }
        Ok(())
    }
}
