//! `hostplane republish`.

use hostplane_api::control_plane::{PublishedService, PublishingMethod};
use hostplane_api::upkeep::{ADDRESSES_MOVED, MOVE_FORCED, MOVE_OVERLAP, SERVICES};
use hostplane_control_plane::annotations::exposure::{
    GATEWAY, GATEWAY_PORT, LOAD_BALANCER, LOAD_BALANCER_ANNOTATIONS, LOAD_BALANCER_CLASS,
    fingerprint, overriding_services,
};
use hostplane_control_plane::annotations::move_overlap;
use hostplane_engine::{Blocked, Live, Patch, kinds, to_json};
use hostplane_release::Profile;

use crate::create::Publishing;
use crate::options::Options;
use crate::output::tell;
use crate::progress::WaitOptions;
use crate::state;
use crate::upkeep::{NamedCluster, awaited, completed, require_awake};

const OF_LOAD_BALANCERS: [&str; 3] = [
    LOAD_BALANCER,
    LOAD_BALANCER_ANNOTATIONS,
    LOAD_BALANCER_CLASS,
];

/// Move a running cluster and its workers to another address, or another way of publishing
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("what").required(true).multiple(true).args(["publish", "address", "gateway", "overlap", "force"]))]
pub struct Flags {
    /// The HostedCluster
    name: String,
    #[command(flatten)]
    publishing: Publishing,
    /// How long the former address is still served once the workers have left it [default: 24h]
    #[arg(long, value_name = "DURATION", value_parser = overlap)]
    overlap: Option<String>,
    /// Do not wait for a Node that is off, which must then join again
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    waiting: WaitOptions,
    #[command(flatten)]
    options: Options,
}

fn overlap(text: &str) -> anyhow::Result<String> {
    move_overlap(text).map(|_| text.into())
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
                "Cluster {name} is moving. `hostplane status {name}` shows how far it is."
            ));
            return Ok(());
        }
        let hosted = management.get(&id).await?;
        let wanted = Some(fingerprint(&services(&hosted)?, &hosted));
        let unfinished = |object: &Live| {
            let is_over = completed(object).publishing == wanted
                && state::complaint(object, ADDRESSES_MOVED).is_none();
            (!is_over).then(|| awaited(object, ADDRESSES_MOVED))
        };
        cluster.wait(&flags.waiting, "the move", unfinished).await?;
        let copied = async || {
            let hosted = management.get(&id).await?;
            unfinished(&hosted).map_or(Ok(hosted), |why| Err(Blocked::waiting(why)))
        };
        let hosted = flags.waiting.wait_for("the new kubeconfig", copied).await?;
        tell(&format!(
            "Cluster {name} is at {}. Its kubeconfig: hostplane kubeconfig {name}{}",
            state::endpoint(&hosted),
            flags.options.repeated()
        ));
        tell(&match &*completed(&hosted).overlap {
            "" => "It has no other address.".into(),
            overlap => format!("{overlap}."),
        });
        Ok(())
    })
}

/// Those that count for a HostedCluster.
pub(crate) fn services(hosted: &Live) -> anyhow::Result<Vec<PublishedService>> {
    match overriding_services(hosted)? {
        Some(services) => Ok(services),
        None => specified(hosted),
    }
}

fn specified(hosted: &Live) -> anyhow::Result<Vec<PublishedService>> {
    Ok(hostplane_api::parse(&hosted.json()["spec"], "services")?)
}

impl Flags {
    fn request(&self, hosted: &Live) -> anyhow::Result<Patch> {
        let mut patch = Patch::new().annotation(MOVE_FORCED, &*self.force.to_string());
        // A short one that was given for the last move must not cut people off at the next.
        if self.overlap.is_some() || self.publishing.is_given() {
            patch = patch.annotation(MOVE_OVERLAP, self.overlap.as_deref());
        }
        if !self.publishing.is_given() {
            return Ok(patch);
        }
        let offered =
            self.publishing
                .services(hosted.namespace(), &self.name, Profile::Kubernetes)?;
        let (specified, mut wanted) = (specified(hosted)?, Vec::new());
        for entry in &specified {
            let is_published = entry.strategy.method != PublishingMethod::None;
            let new = offered.iter().find(|new| {
                is_published
                    && new.service == entry.service
                    && new.strategy.method != PublishingMethod::None
            });
            wanted.push(new.unwrap_or(entry).clone());
        }
        // A load balancer that stays keeps its settings.
        let is_balanced = wanted
            .iter()
            .any(|one| one.strategy.method == PublishingMethod::LoadBalancer);
        let stale = OF_LOAD_BALANCERS.into_iter().filter(|_| !is_balanced);
        for key in stale.chain([GATEWAY, GATEWAY_PORT]) {
            patch = patch.annotation(key, None);
        }
        for (key, value) in self.publishing.annotations() {
            patch = patch.annotation(key, &*value);
        }
        let list = (wanted != specified).then(|| to_json(&wanted).to_string());
        Ok(patch.annotation(SERVICES, list.as_deref()))
    }
}
