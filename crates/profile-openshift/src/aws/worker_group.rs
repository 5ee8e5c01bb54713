//! The security group of every worker. NodePools wait for its ID.

use hostplane_api::control_plane::{KarpenterPlatform, Provisioner, ProvisionerName};
use hostplane_api::hypershift;
use hostplane_aws::ec2::{Group, Peer, Rule, Tags};
use hostplane_aws::{Client, Kind, Session};
use hostplane_engine::conditions::Finding;
use hostplane_engine::events::{self, Severity};
use hostplane_engine::{Live, Namespace, Patch, Pause, to_json};
use hostplane_runtime::describe;
use ipnet::IpNet;
use jiff::{SignedDuration, Timestamp};

use super::checks;
use super::groups::{self, Claim};
use super::site::{Site, machine_networks};
use super::views::{ControlPlane, Status, is_on_aws};
use super::writes::{Change, failure, report, update};

const CREATED: &str = "AWSDefaultSecurityGroupCreated";
const DELETED: &str = "AWSDefaultSecurityGroupDeleted";
/// With these reasons the control plane goes and leaves the group.
const SKIPPED: &str = "DeletionSkipped";
const TIMED_OUT: &str = "DeletionTimedOut";
const DELETION_LIMIT: SignedDuration = SignedDuration::from_mins(10);
/// A pod that has just started has no token yet, so a lacking identity is not final at once.
const IDENTITY_LIMIT: SignedDuration = SignedDuration::from_mins(2);
const APPLIED_TAGS: &str = hypershift!("last-applied-security-group-tags");

const BETWEEN_WORKERS: [(&str, (i32, i32)); 10] = [
    // The overlay network: VXLAN and Geneve.
    ("udp", (4789, 4789)),
    ("udp", (6081, 6081)),
    // IPsec: IKE, IKE behind NAT, and ESP.
    ("udp", (500, 500)),
    ("udp", (4500, 4500)),
    ("50", Rule::ALL_PORTS),
    // The kubelet, services on the host's network, and node ports.
    ("tcp", (10250, 10250)),
    ("tcp", (9000, 9999)),
    ("udp", (9000, 9999)),
    ("tcp", (30000, 32767)),
    ("udp", (30000, 32767)),
];

/// Whether a deleted control plane has to wait for [`advance`].
pub fn holds_up_deletion<V>(object: &Live<V>) -> bool {
    let is_given_up = object
        .condition(DELETED)
        .is_some_and(|it| [SKIPPED, TIMED_OUT].contains(&it.reason.as_str()));
    is_on_aws(object)
        && object.annotation(hypershift!("cleanup-cloud-resources")) == Some("true")
        && !object.holds(DELETED)
        && !is_given_up
}

/// Returns the condition to set, if there was something to do.
pub async fn advance(
    session: &Session,
    namespace: Namespace<'_>,
    object: &Live<ControlPlane>,
    pause: &Pause,
) -> anyhow::Result<Option<(&'static str, Finding)>> {
    if object.is_being_deleted() && holds_up_deletion(object) {
        return Ok(Some((DELETED, delete(session, namespace, object).await?)));
    }
    if object.is_being_deleted() || pause.is_on() || !object.holds(checks::IDENTITY) {
        return Ok(None);
    }
    let outcome = keep(session, namespace, object).await;
    Ok(Some((
        CREATED,
        outcome.map_or_else(
            |error| failure(describe(&*error)),
            |()| Finding::as_expected(""),
        ),
    )))
}

fn claim<'a>(ec2: &'a Client, site: &'a Site, object: &'a ControlPlane) -> Claim<'a> {
    let recorded = &object.status.platform.aws.worker_group;
    Claim {
        ec2,
        site,
        suffix: "-default-sg".into(),
        recorded,
    }
}

async fn keep(
    session: &Session,
    namespace: Namespace<'_>,
    object: &Live<ControlPlane>,
) -> anyhow::Result<()> {
    let (site, networks) = (Site::new(object)?, machine_networks(object)?);
    let ec2 = session.client(&site.region);
    let claim = claim(&ec2, &site, object);
    let mut tags = claim.named(site.tags(object));
    if object
        .spec
        .auto_node
        .provisioner_config
        .as_ref()
        .is_some_and(is_karpenter)
    {
        tags.entry("karpenter.sh/discovery".into())
            .or_insert_with(|| site.infra_id.clone());
    }

    let group = claim.ensure("Workers of a hosted cluster", &tags).await?;
    groups::admit(&ec2, &group, rules(&group.id, &networks)).await?;
    // Only now, since workers start as soon as they have it.
    let mut status = Status::default();
    status.platform.aws.worker_group = group.id.clone();
    update(namespace, object, &|_| Change::Status(to_json(&status))).await?;

    match retag(&ec2, &group, &tags, object.annotation(APPLIED_TAGS)).await {
        // Many roles may tag a resource only as they create it.
        Err(error) if error.kind == Kind::Denied => {
            tracing::warn!(id = group.id, %error, "the security group keeps its old tags");
            return Ok(());
        }
        outcome => outcome?,
    }
    let applied = Patch::new().annotation(APPLIED_TAGS, to_json(&tags).to_string().as_str());
    update(namespace, object, &|_| Change::Fields(applied.clone())).await
}

fn is_karpenter(Provisioner { name, karpenter }: &Provisioner) -> bool {
    let is_for_aws = karpenter
        .as_ref()
        .is_some_and(|it| it.platform == KarpenterPlatform::Aws);
    *name == ProvisionerName::Karpenter && is_for_aws
}

fn rules(group: &str, networks: &[IpNet]) -> Vec<Rule> {
    let rule = |(protocol, ports): (&str, _), peer| Rule {
        protocol: protocol.into(),
        ports,
        peer,
    };
    let from_machines = networks.iter().flat_map(|network| {
        let ping = if network.addr().is_ipv4() {
            "icmp"
        } else {
            "icmpv6"
        };
        [(ping, Rule::ALL_PORTS), ("tcp", (22, 22))]
            .map(|traffic| rule(traffic, Peer::Network(*network)))
    });
    let within = BETWEEN_WORKERS
        .into_iter()
        .map(|traffic| rule(traffic, Peer::Group(group.into())));
    within.chain(from_machines).collect()
}

/// Removes only tags that the spec once had.
async fn retag(
    ec2: &Client<'_>,
    group: &Group,
    wanted: &Tags,
    applied: Option<&str>,
) -> hostplane_aws::Result<()> {
    let is_there = |key: &String, value: &String| group.tags.get(key) == Some(value);
    let mut stale: Tags = applied
        .and_then(|text| serde_json::from_str(text).ok())
        .unwrap_or_default();
    stale.retain(|key, value| !wanted.contains_key(key) && is_there(key, value));
    let mut missing = wanted.clone();
    missing.retain(|key, value| !is_there(key, value));
    if !missing.is_empty() {
        ec2.add_tags(&group.id, &missing).await?;
    }
    if !stale.is_empty() {
        ec2.remove_tags(&group.id, &stale).await?;
    }
    Ok(())
}

async fn delete(
    session: &Session,
    namespace: Namespace<'_>,
    object: &Live<ControlPlane>,
) -> anyhow::Result<Finding> {
    // Without a VPC, none was made.
    let Ok(site) = Site::new(object) else {
        return Ok(Finding::as_expected(""));
    };
    let ec2 = session.client(&site.region);
    let claim = claim(&ec2, &site, object);
    let name = claim.name();
    let waiting = format!("waiting for AWS to delete security group {name}");
    let since = object
        .condition(DELETED)
        .and_then(|it| it.last_transition_time);
    if since.is_none() {
        report(
            namespace,
            object,
            DELETED,
            Finding::new(false, "Deleting", &waiting),
        )
        .await?;
    }
    let Err(error) = claim.release().await else {
        return Ok(Finding::as_expected(""));
    };

    let waited = since
        .map(|since| Timestamp::now().duration_since(since))
        .unwrap_or_default();
    let reason = match error.kind {
        Kind::Denied => SKIPPED,
        Kind::InvalidIdentity if waited > IDENTITY_LIMIT => SKIPPED,
        _ if waited > DELETION_LIMIT => TIMED_OUT,
        _ => return Ok(failure(format!("{waiting}: {error}"))),
    };
    let message = format!(
        "gave up, so security group {name} may remain in {}: {error}",
        site.vpc
    );
    events::publish(namespace, object, Severity::Warning, reason, &message).await;
    Ok(Finding::new(false, reason, message))
}
