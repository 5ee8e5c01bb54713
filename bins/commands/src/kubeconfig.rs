//! `hostplane kubeconfig`.

use anyhow::Context;
use hostplane_engine::kinds;

use crate::options::Options;
use crate::output;
use crate::state::State;
use crate::views::Cluster;

/// Print the administrator's kubeconfig of a cluster
#[derive(clap::Args)]
pub struct Flags {
    /// The HostedCluster
    name: String,
    #[command(flatten)]
    options: Options,
}

pub fn run(Flags { name, options }: Flags) -> anyhow::Result<()> {
    crate::execute(async {
        let management = options.connect().await?;
        let cluster = management.get(&kinds::HOSTED_CLUSTER.named(&name)).await?;
        let secret = cluster.view::<Cluster>().status.kubeconfig;
        let secret = secret.with_context(|| {
            format!(
                "cluster {name} has no kubeconfig yet: {}",
                State::of_cluster(&cluster).message
            )
        })?;
        let text = management
            .secret_entry(&management.namespace, &secret.name, "kubeconfig")
            .await?;
        // OpenShift's Secret keeps HyperShift's names, which are the same for every cluster.
        output::print_file(
            &hostplane_pki::kubeconfig_named(&text, &management.inside(&name))?,
            options.output,
        )
    })
}
