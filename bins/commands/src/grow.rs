//! `hostplane grow`.

use anyhow::ensure;
use hostplane_api::member::USUAL_VOLUME_SIZE;
use hostplane_api::upkeep::{
    ETCD_MEMBERS, ETCD_VOLUME_SIZE, ETCD_VOLUMES_RESIZED, HIGHLY_AVAILABLE, RESIZE_FAILED,
};
use hostplane_control_plane::annotations::volume_size;
use hostplane_control_plane::checks::bytes;
use hostplane_engine::{Live, Patch, kinds};

use crate::options::Options;
use crate::output::tell;
use crate::progress::WaitOptions;
use crate::upkeep::{
    NamedCluster, awaited, completed, require_awake, require_managed_etcd, unfinished_rollout,
};
use crate::views::Cluster;

/// Make a running cluster highly available, or give its etcd larger volumes
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("what").required(true).multiple(true))]
pub struct Flags {
    /// The HostedCluster
    name: String,
    /// Three members of etcd, three API servers, and two of the other programs
    #[arg(long, group = "what")]
    highly_available: bool,
    /// The new size of each of etcd's volumes, such as 16Gi
    #[arg(long, value_name = "SIZE", value_parser = volume_size, group = "what")]
    etcd_volume_size: Option<String>,
    #[command(flatten)]
    waiting: WaitOptions,
    #[command(flatten)]
    options: Options,
}

pub fn run(flags: Flags) -> anyhow::Result<()> {
    crate::execute(async {
        let (management, name) = (flags.options.connect().await?, &flags.name);
        let (cluster, hosted) = NamedCluster::find_kubernetes(&management, name).await?;
        require_awake(&hosted)?;
        let id = kinds::HOSTED_CLUSTER.named(name);
        management
            .change(&management.namespace, &id, flags.request(&hosted)?)
            .await?;
        if flags.waiting.no_wait {
            tell(&format!(
                "Cluster {name} is growing. `hostplane status {name}` shows how far it is."
            ));
            return Ok(());
        }
        let unfinished = |control_plane: &Live| flags.unfinished(control_plane);
        let failure = |control_plane: &Live| flags.failure(control_plane);
        cluster
            .wait_unless(&flags.waiting, "the growth", unfinished, failure)
            .await?;
        tell(&format!("Cluster {name} has grown."));
        Ok(())
    })
}

impl Flags {
    fn request(&self, hosted: &Live) -> anyhow::Result<Patch> {
        let mut patch = Patch::new();
        if self.highly_available {
            patch = patch
                .annotation(HIGHLY_AVAILABLE, "true")
                .annotation(ETCD_MEMBERS, None);
        }
        if let Some(size) = &self.etcd_volume_size {
            require_managed_etcd(hosted)?;
            let etcd = hosted.view::<Cluster>().spec.etcd;
            let specified = etcd.and_then(|etcd| etcd.managed.storage.persistent_volume.size);
            let specified = specified.map_or(USUAL_VOLUME_SIZE.into(), |size| size.0);
            let present = completed(hosted).etcd_volume_size.unwrap_or(specified);
            ensure!(
                bytes(size) >= bytes(&present),
                "etcd's volumes have {present}, and never shrink"
            );
            patch = patch.annotation(ETCD_VOLUME_SIZE, size.as_str());
        }
        Ok(patch)
    }

    fn failure(&self, control_plane: &Live) -> Option<String> {
        let resized = control_plane.condition(ETCD_VOLUMES_RESIZED)?;
        (self.etcd_volume_size.is_some() && resized.reason == RESIZE_FAILED)
            .then_some(resized.message)
    }

    fn unfinished(&self, control_plane: &Live) -> Option<String> {
        let done = completed(control_plane);
        let is_resized =
            self.etcd_volume_size.is_none() || done.etcd_volume_size == self.etcd_volume_size;
        unfinished_rollout(
            control_plane,
            done.highly_available || !self.highly_available,
        )
        .or_else(|| (!is_resized).then(|| awaited(control_plane, ETCD_VOLUMES_RESIZED)))
    }
}
