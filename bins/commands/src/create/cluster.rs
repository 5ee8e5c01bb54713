use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use hostplane_api::hosted_cluster::control_plane_namespace;
use hostplane_engine::{Blocked, Live, Manifest, kinds};
use hostplane_release::Release;
use hostplane_runtime::describe;

use super::guest::Guest;
use super::manifests::Design;
use super::pool::{self, Workers};
use super::secrets::{Files, Referenced};
use super::{owned_by, print_dry_run};
use crate::management::{Management, refusal};
use crate::options::{LONGEST_LABEL, Options, dns_label};
use crate::output::tell;
use crate::progress::WaitOptions;
use crate::state::{self, Phase, State};

/// The operator may see a cluster a moment before its Secrets.
const LASTING_REFUSAL: Duration = Duration::from_secs(3);

#[derive(clap::Args)]
pub struct Flags {
    #[command(flatten)]
    cluster: Description,
    #[command(flatten)]
    waiting: WaitOptions,
}

#[derive(clap::Args)]
pub struct Description {
    /// The name of the HostedCluster, and of its NodePool
    #[arg(value_parser = dns_label)]
    pub name: String,
    #[command(flatten)]
    pub design: Design,
    #[command(flatten)]
    files: Files,
    #[command(flatten)]
    guest: Guest,
    /// Create no NodePool
    #[arg(long, conflicts_with = "Workers")]
    no_node_pool: bool,
    #[command(flatten)]
    workers: Workers,
    /// Print the objects, and ask no cluster
    #[arg(long)]
    pub dry_run: bool,
}

pub struct Objects {
    namespace: Manifest,
    referenced: Vec<Referenced>,
    pub cluster: Manifest,
    pool: Option<Manifest>,
}

pub async fn create(flags: &Flags, options: &Options) -> anyhow::Result<()> {
    let Flags {
        cluster: flags,
        waiting,
    } = flags;
    let name = &flags.name;
    let objects = Objects::new(flags, &options.namespace()?)?;
    let release = flags.design.release_image.parse::<Release>();
    if let Some(notice) = release.ok().and_then(|release| release.notice()) {
        tell(&notice);
    }
    if flags.dry_run {
        return objects.print(options);
    }
    let management = options.connect().await?;
    let mut cluster = objects.create(&management).await?;
    let same = options.repeated();
    if waiting.no_wait {
        tell(&format!("To follow it: hostplane status {name}{same}"));
    } else {
        cluster = await_available(&management, &cluster, waiting).await?;
        tell(&format!(
            "Cluster {name} is available at {}",
            state::endpoint(&cluster)
        ));
        tell(&format!(
            "To use it:       hostplane kubeconfig {name}{same} > {name}.kubeconfig"
        ));
        if !flags.no_node_pool {
            flags
                .workers
                .tell_how_to_add(name, &same, &flags.design.release_image);
        }
    }
    options
        .output
        .map_or(Ok(()), |format| format.print_object(cluster.into_json()))
}

impl Objects {
    pub fn new(flags: &Description, namespace: &str) -> anyhow::Result<Self> {
        let name = &flags.name;
        let inner = control_plane_namespace(namespace, name);
        ensure!(
            inner.len() <= LONGEST_LABEL,
            "the control plane's namespace, {inner}, would be longer than {LONGEST_LABEL} characters"
        );
        let secrets = flags.files.secrets(namespace, name)?;
        let cluster = flags.design.hosted_cluster(namespace, name, &secrets)?;
        let manifests = flags.guest.config_map(namespace, name)?;
        let cluster =
            flags
                .guest
                .annotated(cluster, &flags.design.release_image, manifests.as_ref())?;
        let pool = || {
            flags
                .workers
                .node_pool(namespace, name, name, &flags.design.release_image)
        };
        let pool = (!flags.no_node_pool).then(pool).transpose()?;
        Ok(Self {
            namespace: Manifest::empty(kinds::NAMESPACE, namespace),
            referenced: secrets.all().chain(manifests).collect(),
            cluster,
            pool,
        })
    }

    pub fn print(self, options: &Options) -> anyhow::Result<()> {
        let referenced = self.referenced.into_iter().map(|object| object.manifest);
        let all = [self.namespace].into_iter().chain(referenced);
        print_dry_run(
            all.chain([self.cluster]).chain(self.pool).collect(),
            options,
        )
    }

    /// All that can be found out by reading comes before the first write.
    pub async fn create(self, management: &Management) -> anyhow::Result<Live> {
        let (namespace, name) = (&management.namespace, self.cluster.id.name.clone());
        let pool_kind = self.pool.as_ref().map(|_| kinds::NODE_POOL);
        for id in [kinds::HOSTED_CLUSTER]
            .into_iter()
            .chain(pool_kind)
            .map(|kind| kind.named(&name))
        {
            ensure!(
                management.find(namespace, &id).await?.is_none(),
                "{id} exists already in namespace {namespace}"
            );
        }
        let mut needed = Vec::new();
        for object in self.referenced {
            if object.is_needed(management).await? {
                needed.push(object.manifest);
            }
        }
        ensure_namespace(management, self.namespace).await?;

        let mut made = Vec::new();
        let creation = async {
            for object in needed {
                made.push(management.create(object).await?);
            }
            management.create(self.cluster).await
        };
        let cluster = match creation.await {
            Ok(cluster) => cluster,
            // After a conflict or a lost answer, a cluster may exist that needs them.
            Err(error) if matches!(refusal(&error), None | Some(409 | 500..)) => return Err(error),
            Err(error) => {
                for object in &made {
                    warn_of(management.delete(object).await);
                }
                return Err(error);
            }
        };
        tell(&format!(
            "Created HostedCluster {name} in namespace {namespace}"
        ));
        for object in &made {
            warn_of(management.patch(object, owned_by(&cluster)).await);
        }
        if let Some(object) = self.pool {
            pool::add(management, object, &cluster)
                .await
                .context("the cluster stands, without a pool")?;
        }
        Ok(cluster)
    }
}

fn warn_of(outcome: anyhow::Result<()>) {
    if let Err(error) = outcome {
        tell(&format!(
            "Warning: a new Secret or ConfigMap will have to be deleted by hand: {}",
            describe(&*error)
        ));
    }
}

/// Somebody who may use a namespace often may not read it.
async fn ensure_namespace(management: &Management, namespace: Manifest) -> anyhow::Result<()> {
    match management.find("", &namespace.id).await {
        Ok(None) => management.create_if_absent("", namespace).await,
        Err(error) if refusal(&error) != Some(403) => Err(error),
        _ => Ok(()),
    }
}

async fn await_available(
    management: &Management,
    created: &Live,
    waiting: &WaitOptions,
) -> anyhow::Result<Live> {
    let id = kinds::HOSTED_CLUSTER.named(created.name());
    let mut invalid_since = None;
    let check = async || {
        let found = management.find(&management.namespace, &id).await?;
        let Some(cluster) =
            found.filter(|found| found.uid() == created.uid() && !found.is_being_deleted())
        else {
            return Err(Blocked::invalid(format!("{id} was deleted meanwhile")));
        };
        let State { phase, message } = State::of_cluster(&cluster);
        invalid_since =
            (phase == Phase::Invalid).then(|| invalid_since.unwrap_or_else(Instant::now));
        match invalid_since {
            Some(since) if since.elapsed() > LASTING_REFUSAL => Err(Blocked::invalid(format!(
                "the operator refuses {id}, which stays for you to edit or delete: {message}"
            ))),
            // A bare control plane is available even if it cannot move under the operator.
            None if cluster.holds("Available")
                && state::complaint(&cluster, "ReconciliationSucceeded").is_none() =>
            {
                Ok(cluster)
            }
            _ => Err(Blocked::waiting(message)),
        }
    };
    waiting
        .wait_for(&format!("cluster {}", created.name()), check)
        .await
}
