//! Writes the manual's page of conditions, and checks its tables against the source.

use super::{code_list, expect_page, source};

/// Each entry is `Type [Reason Reason] "meaning"`.
macro_rules! conditions {
    ($($name:ident [$($reason:ident)*] $meaning:literal)*) => {
        &[$(Condition {
            name: stringify!($name),
            reasons: &[$(stringify!($reason)),*],
            meaning: $meaning,
        }),*]
    };
}

mod clusters;
mod provider;
mod workers;

pub struct Condition {
    name: &'static str,
    /// The reasons that it gives when something is amiss.
    reasons: &'static [&'static str],
    meaning: &'static str,
}

/// The heading, the introduction and the conditions of each section.
const SECTIONS: [(&str, &str, &[Condition]); 10] = [
    (
        "HostedCluster",
        "A HostedCluster has these, and a copy of its control plane's.",
        clusters::HOSTED_CLUSTER,
    ),
    (
        "HostedControlPlane",
        "Messages name the cause, such as the unbound claim, the scheduler's refusal or the \
         failing container. Each change of `Available` is an Event too.",
        clusters::CONTROL_PLANE,
    ),
    (
        "HostedControlPlane of OpenShift",
        "An OpenShift control plane also has these.",
        clusters::OPENSHIFT,
    ),
    (
        "ControlPlaneComponent",
        "Each workload has one, with its version and its objects. `kubectl get cpc` lists them.",
        clusters::COMPONENT,
    ),
    (
        "ControlPlaneRestore",
        "See [Restore a cluster](../guides/restore.md#follow-cancel-or-undo-a-restore) for its phases.",
        clusters::RESTORE,
    ),
    (
        "NodePool",
        "Every input is checked before anything is written. Bad input holds back the whole spec, \
         `replicas` included, and the machines and their Secrets stay.",
        workers::NODE_POOL,
    ),
    (
        "HostplaneControlPlane",
        "Cluster API copies `Available` to the Cluster, as `ControlPlaneAvailable`.",
        provider::CONTROL_PLANE,
    ),
    (
        "ClusterUpgrade",
        "`status.clusters` has each cluster's step and message.",
        clusters::UPGRADE,
    ),
    (
        "AWSEndpointService",
        "See [AWS](aws.md) for what is made.",
        clusters::ENDPOINT_SERVICE,
    ),
    (
        "AgentServiceConfig",
        "Other controllers' conditions are kept. Events are in the namespace `default`, and a \
         warning that still holds is repeated once when the operator starts.",
        workers::AGENT_SERVICE,
    ),
];

/// A name that holds one of these words describes a state.
const STATES: &str = "\
    Active Available Complete Conflict Consistent Date Degraded Failing Has Healthy Hibernated \
    Kept Known Out Paused Progressing Reached Ready Reconciling Restored Retrieved Scaled Skew Stalled \
    Updating Valid Waiting";

/// Names that read like a condition, but are another project's, an Event's reason, or a reason
/// that only says that all is well.
const NOT_CONDITIONS: &str = "\
    AccessDenied AsExpected Complete CompleteMultipartUpload DeploymentSucceeded \
    FIPSNotSupported GetPayloadFailed Healthy HighlyAvailable IDPConfigurationValid IfAvailable \
    IfNeeded InfrastructureTemplateCloningFailed IsTruncated JobComplete JobRemoved \
    MachinesCreated MachinesReady MostAllocated NodeHealthy OOMKilled PodScheduled \
    PriorRequestNotComplete QuorumAvailable ReconcileSucceeded RecoveryFinished RegistryUnavailable \
    RequestExpired SignatureValidationFailed \
    RequestLimitExceeded RequestReceived UserManaged VMLiveMigratable Valid";

fn all() -> impl Iterator<Item = &'static Condition> {
    SECTIONS.iter().flat_map(|(_, _, conditions)| *conditions)
}

fn listed() -> impl Iterator<Item = &'static str> {
    all().flat_map(|condition| condition.reasons.iter().copied().chain([condition.name]))
}

/// Conditions are named after a state, as in `ValidReleaseInfo` or `AdminRevoked`.
fn reads_like_a_condition(name: &str) -> bool {
    let spaced = name.chars().flat_map(|letter| {
        let space = letter.is_ascii_uppercase().then_some(' ');
        space.into_iter().chain([letter])
    });
    let spaced: String = spaced.collect();
    let words: Vec<_> = spaced.split_whitespace().collect();
    let is_state = |word: &&str| STATES.split(' ').any(|state| state == *word);
    let is_adjective = words.len() > 1 && (name.ends_with("ed") || name.ends_with("able"));
    let is_camel_case = spaced.starts_with(' ') && name.chars().all(char::is_alphanumeric);
    is_camel_case && (is_adjective || words.iter().any(is_state))
}

/// The quoted names, and the variants of each enum whose name says that it lists conditions.
fn candidates(code: &str) -> impl Iterator<Item = &str> {
    let variants = code.split("enum ").skip(1).filter_map(|rest| {
        let (name, body) = rest.split_once('}')?.0.split_once('{')?;
        name.contains("Condition").then(|| source::words(body))
    });
    source::quoted_names(code).chain(variants.flatten())
}

#[test]
fn the_manual_has_the_tables_of_conditions() {
    let mut body = "`kubectl describe` shows an object's conditions, and a new fault is also an \
                    Event. The reasons below are those that a condition gives when something is \
                    amiss.\n"
        .to_owned();
    for (heading, introduction, conditions) in SECTIONS {
        body += &format!("\n## {heading}\n\n{introduction}\n\n");
        body += "| Condition | Meaning | Reasons |\n|---|---|---|\n";
        for one in conditions {
            let reasons = code_list(one.reasons);
            body += &format!("| `{}` | {} | {reasons} |\n", one.name, one.meaning);
        }
    }
    expect_page("conditions.md", "Conditions", &body);
}

#[test]
fn every_condition_in_the_source_is_in_a_table() {
    let known: Vec<_> = listed().chain(NOT_CONDITIONS.split(' ')).collect();
    let mut missing = source::collect(candidates);
    missing.retain(|name| reads_like_a_condition(name) && !known.contains(name));
    assert!(
        missing.is_empty(),
        "add {missing:?} to a table in src/manual/conditions, or to NOT_CONDITIONS"
    );
}

/// So the test above would notice the loss of any row.
#[test]
fn the_search_finds_every_condition_that_is_listed() {
    let found = source::collect(candidates);
    let unseen: Vec<_> = all()
        .map(|condition| condition.name)
        .filter(|name| !reads_like_a_condition(name) || !found.contains(name))
        .collect();
    assert!(unseen.is_empty(), "gone, or not recognised: {unseen:?}");
}

#[test]
fn every_reason_that_is_listed_is_in_the_source() {
    let words = source::collect(source::words);
    let stale: Vec<_> = listed().filter(|name| !words.contains(name)).collect();
    assert!(stale.is_empty(), "not in the source: {stale:?}");
}
