//! `hostplane upgrade`. It creates a ClusterUpgrade, and watches the operator carry that out.

mod target;

use std::time::Duration;

use anyhow::{Context, bail, ensure};
use hostplane_api::hosted_cluster::{ReleaseImage, SCOPE};
use hostplane_api::upgrade::{Phase, Progress, Spec, Upgrade};
use hostplane_engine::readiness::READY;
use hostplane_engine::{Blocked, Live, Manifest, Patch, kinds};
use hostplane_release::Release;
use hostplane_runtime::flags::parse_duration;
use jiff::Timestamp;

use self::target::Target;
use crate::fleet::{Fleet, Skipped};
use crate::management::{Management, refusal};
use crate::options::Options;
use crate::output::{self, tell};
use crate::progress::WaitOptions;
use crate::state;
use crate::upkeep::is_hibernating;

/// How long the operator keeps the record of an upgrade, and of a dry run whose command was killed.
const KEPT_SECONDS: u32 = 7 * 24 * 3600;
const DRY_RUN_KEPT_SECONDS: u32 = 3600;

/// Take clusters and then their pools to another version of Kubernetes, a few at a time
#[derive(clap::Args)]
#[command(mut_arg("timeout", |flag| flag.default_value("24h")))]
pub struct Flags {
    #[command(flatten)]
    fleet: Fleet,
    /// The version, such as 1.36.6, or a whole release image
    #[arg(long, value_name = "VERSION", required_unless_present = "cancel")]
    to: Option<Target>,
    /// Only check the clusters, and say what would be done
    #[arg(long, conflicts_with = "no_wait")]
    dry_run: bool,
    /// Leave the NodePools as they are
    #[arg(long)]
    control_plane_only: bool,
    /// Go on even if clients have used APIs that the version removes
    #[arg(long)]
    skip_api_check: bool,
    /// Take no backup first, even where there is a schedule
    #[arg(long)]
    skip_backup: bool,
    /// The upgrade fails if a backup, a control plane, or a pool for each of its machines takes longer
    #[arg(long, value_name = "DURATION", value_parser = step_timeout, default_value = "30m")]
    step_timeout: u32,
    /// Stop the upgrades of which these clusters are part. A rollout that has begun goes on.
    #[arg(long, conflicts_with_all = ["to", "dry_run"])]
    cancel: bool,
    #[command(flatten)]
    waiting: WaitOptions,
    #[command(flatten)]
    options: Options,
}

/// In seconds.
fn step_timeout(text: &str) -> anyhow::Result<u32> {
    let limit = parse_duration(text)?;
    let bounds = Duration::from_secs(1)..=Duration::from_hours(720);
    ensure!(bounds.contains(&limit), "expected between 1s and 720h");
    Ok(limit.as_secs().try_into()?)
}

pub fn run(flags: Flags) -> anyhow::Result<()> {
    crate::execute(async {
        let management = flags.options.connect().await?;
        let mut clusters = flags.fleet.clusters(&management).await?;
        let Some(target) = &flags.to else {
            return cancel(&management, &clusters).await;
        };
        // Any other trouble stops the upgrade, since it may come from an earlier attempt at this one.
        let asleep = |hosted: &Live| is_hibernating(hosted).then(|| "it hibernates".into());
        let skipped = Skipped::from(&mut clusters, asleep);
        let scope = common_scope(&management, &clusters)?;
        let spec = flags.spec(target.image_for(&clusters)?, &clusters);
        if let Some(notice) = spec.release.image.parse::<Release>()?.notice() {
            tell(&format!("Warning: {notice}"));
        }
        let upgrade = start(&management, &spec, scope).await?;
        if !flags.dry_run {
            tell(&format!(
                "The operator carries out {}, also if this command ends.",
                upgrade.id()
            ));
        }
        if flags.waiting.no_wait {
            if let Some(format) = flags.options.output {
                format.print_object(upgrade.into_json())?;
            }
            return skipped.conclude(&format!("{} got their turn", clusters.len()));
        }
        let ended = await_end(&management, &upgrade, &flags.waiting).await;
        if flags.dry_run {
            management.delete(&upgrade).await?;
        }
        flags.report(ended?)?;
        skipped.conclude(&format!("{} got their turn", clusters.len()))
    })
}

impl Flags {
    fn spec(&self, image: String, clusters: &[Live]) -> Spec {
        let kept = if self.dry_run {
            DRY_RUN_KEPT_SECONDS
        } else {
            KEPT_SECONDS
        };
        Spec {
            release: ReleaseImage { image },
            clusters: clusters.iter().map(|hosted| hosted.name().into()).collect(),
            batch: self.fleet.batch,
            step_timeout_seconds: self.step_timeout,
            dry_run: self.dry_run,
            control_plane_only: self.control_plane_only,
            skip_api_check: self.skip_api_check,
            skip_backup: self.skip_backup,
            ttl_seconds_after_finished: Some(kept),
        }
    }

    fn report(&self, ended: Live<Upgrade>) -> anyhow::Result<()> {
        let row = |one: &Progress| {
            vec![
                one.name.clone(),
                format!("{:?}", one.step),
                one.message.clone(),
            ]
        };
        let heading = ["CLUSTER", "STEP", "MESSAGE"].map(String::from).into();
        let rows = [heading]
            .into_iter()
            .chain(ended.status.clusters.iter().map(row));
        match self.options.output {
            Some(format) => format.print_object(ended.json().clone())?,
            None => output::print(&output::table(&Vec::from_iter(rows)))?,
        }
        let summary = ended.condition(READY).unwrap_or_default().message;
        if ended.status.phase == Phase::Failed {
            bail!(summary);
        }
        tell(&format!("{summary}."));
        Ok(())
    }
}

/// One operator carries out an upgrade, and touches no other's clusters.
fn common_scope<'a>(management: &Management, clusters: &'a [Live]) -> anyhow::Result<&'a str> {
    let namespace = &management.namespace;
    let first = clusters.first();
    let first = first.with_context(|| {
        format!("namespace {namespace} has no Kubernetes cluster that is awake and matches")
    })?;
    match clusters
        .iter()
        .find(|other| state::scope(other) != state::scope(first))
    {
        Some(other) => bail!(
            "clusters {} and {} have different operators, so upgrade them apart",
            first.name(),
            other.name()
        ),
        None => Ok(state::scope(first)),
    }
}

/// The same command again finds its upgrade, and watches that.
async fn start(management: &Management, spec: &Spec, scope: &str) -> anyhow::Result<Live<Upgrade>> {
    let is_same =
        |one: &Live<Upgrade>| one.spec.as_ref() == Some(spec) && !one.status.phase.has_ended();
    let same = all(management).await?.into_iter().find(is_same);
    if let Some(same) = same.filter(|_| !spec.dry_run) {
        return Ok(same);
    }
    let scope = match scope {
        "" => Patch::new(),
        scope => Patch::new().annotation(SCOPE, scope),
    };
    loop {
        let name = format!("upgrade-{}", Timestamp::now().as_millisecond());
        let object = Manifest::with_spec(kinds::UPGRADE, &name, spec).set(scope.clone());
        match management.create(object).await {
            Err(error) if refusal(&error) == Some(409) => {}
            created => return created.map(Live::with_view),
        }
    }
}

async fn await_end(
    management: &Management,
    upgrade: &Live<Upgrade>,
    waiting: &WaitOptions,
) -> anyhow::Result<Live<Upgrade>> {
    let check = async || {
        let found = management
            .find(&management.namespace, &upgrade.id())
            .await?;
        let found = found.ok_or_else(|| Blocked::invalid("the upgrade was cancelled"))?;
        let found = found.with_view::<Upgrade>();
        match found.condition(READY) {
            _ if found.status.phase.has_ended() => Ok(found),
            Some(ready) => Err(Blocked::waiting(ready.message)),
            None => Err(Blocked::waiting("the operator has not begun")),
        }
    };
    waiting.wait_for("the operator", check).await
}

async fn cancel(management: &Management, clusters: &[Live]) -> anyhow::Result<()> {
    let mut upgrades = all(management).await?;
    upgrades.retain(|one| {
        !one.status.phase.has_ended() && clusters.iter().any(|hosted| one.concerns(hosted.name()))
    });
    ensure!(
        !upgrades.is_empty(),
        "no upgrade of those clusters is under way"
    );
    for upgrade in upgrades {
        management.delete(&upgrade).await?;
        tell(&format!(
            "{} is cancelled. A rollout that has begun goes on.",
            upgrade.id()
        ));
    }
    Ok(())
}

/// Those of the command's namespace, the oldest first.
pub(crate) async fn all(management: &Management) -> anyhow::Result<Vec<Live<Upgrade>>> {
    let mut all = management
        .list(&management.namespace, kinds::UPGRADE)
        .await?;
    all.sort_by_key(Live::created_at);
    Ok(all.into_iter().map(Live::with_view).collect())
}
