//! The status of a HostedCluster, most of which is its control plane's.

use hostplane_api::control_plane::{
    LocalReference, PublishedService, PublishingMethod, ServiceName,
};
use hostplane_api::fields::{ALL_APPLIED, OF_CLUSTER};
use hostplane_api::hosted_cluster::Spec;
use hostplane_api::{AS_EXPECTED, Condition, ConditionStatus, without_nulls};
use hostplane_control_plane::controller::report::Topic;
use hostplane_control_plane::readiness;
use hostplane_control_plane::validity::{INVALID_CONFIGURATION, INVALID_IMAGE, is_about_release};
use hostplane_engine::conditions::Finding;
use hostplane_engine::events::Severity;
use hostplane_engine::readiness::{READY, Readiness, STALLED};
use hostplane_engine::{Blocked, Live, Namespace, RequestError, Sample};
use hostplane_profile_kubernetes::ignition_endpoint;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::credentials::Credential;
use crate::plan::RENAMED_FIELDS;
use crate::{namespace, version, views};

pub const ACTIVE: &str = "ReconciliationActive";
pub const SUCCEEDED: &str = "ReconciliationSucceeded";
pub const DESTROYED: &str = "HostedClusterDestroyed";
pub const GAUGE: &str = "validity";
const AVAILABLE: &str = "Available";
const PROGRESSING: &str = "Progressing";
const VALID_CONFIGURATION: &str = "ValidConfiguration";
const VALID_RELEASE: &str = "ValidReleaseImage";
/// Somebody has to act when one of these turns False.
const FAULTS: [&str; 3] = [VALID_CONFIGURATION, VALID_RELEASE, SUCCEEDED];
/// The control plane's refusals. A cluster's owner cannot see its Events.
const THEIR_FAULTS: [Topic; 2] = [Topic::ValidConfiguration, Topic::ValidReleaseInfo];

pub type Report<'a> = hostplane_engine::Report<'a, Status>;

/// The fields that this controller writes. Those in JSON come from the control plane, unread.
#[derive(Clone, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    pub payload_arch: Option<String>,
    kubeconfig: Option<LocalReference>,
    custom_kubeconfig: Option<LocalReference>,
    kubeadmin_password: Option<LocalReference>,
    ignition_endpoint: Option<String>,
    configuration: Value,
    control_plane_endpoint: Value,
    control_plane_version: Value,
    #[serde(rename = "oauthCallbackURLTemplate")]
    oauth_callback_url_template: Value,
    platform: Value,
    version: Value,
    conditions: Vec<Condition>,
}

hostplane_api::has_conditions!(Status);

/// The same fields in the control plane's status.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Theirs {
    configuration: Value,
    control_plane_endpoint: Value,
    control_plane_version: Value,
    #[serde(rename = "oauthCallbackURLTemplate")]
    oauth_callback_url_template: Value,
    platform: Value,
    version_status: Option<Value>,
}

impl Status {
    fn copy_from(&mut self, theirs: Theirs) {
        // OpenShift reports the guest's version. In plain Kubernetes, the control plane's is the cluster's.
        let version =
            (theirs.version_status).or_else(|| version::of_cluster(&theirs.control_plane_version));
        for (field, new) in [
            (&mut self.version, version.unwrap_or_default()),
            (&mut self.configuration, theirs.configuration),
            (
                &mut self.control_plane_endpoint,
                theirs.control_plane_endpoint,
            ),
            (
                &mut self.control_plane_version,
                theirs.control_plane_version,
            ),
            (
                &mut self.oauth_callback_url_template,
                theirs.oauth_callback_url_template,
            ),
            (&mut self.platform, theirs.platform),
        ] {
            // Pools depend on these, so they stay while the control plane has nothing to say. The
            // stored status was read without its nulls, so those must not count as a change.
            if !new.is_null() && without_nulls(new.clone()) != *field {
                *field = new;
            }
        }
    }
}

pub fn set_validity(report: &mut Report, invalid: Option<&Blocked>) {
    let valid = || Finding::as_expected("");
    let (configuration, release) = match invalid {
        None => (valid(), valid()),
        Some(invalid) if is_about_release(invalid) => (
            valid(),
            Finding::new(false, INVALID_IMAGE, invalid.to_string()),
        ),
        Some(invalid) => (
            Finding::new(false, INVALID_CONFIGURATION, invalid.to_string()),
            Finding::unknown("the configuration is invalid"),
        ),
    };
    report.set(VALID_CONFIGURATION, configuration);
    report.set(VALID_RELEASE, release);
}

pub fn set_deleting(report: &mut Report, awaited: &Blocked) {
    report.set(AVAILABLE, awaited.finding("Deleting"));
    report.set(DESTROYED, awaited.finding("Deleting"));
    report.set_readiness(Readiness::Pending(awaited.finding("Deleting")));
}

/// Call this last: it adds to the control plane's word what this controller found.
pub fn reflect(
    report: &mut Report,
    inner: Namespace,
    spec: Option<&Spec>,
    control_plane: Option<&Live>,
) {
    let mut faults = FAULTS.into_iter().chain([ACTIVE]);
    let fault = faults
        .find_map(|name| fault(report, name))
        .map(str::to_owned);
    let mut available = Finding::new(
        false,
        "WaitingForAvailable",
        "the control plane has no status yet",
    );
    report.remove(ALL_APPLIED);
    let conditions = control_plane.into_iter().flat_map(Live::conditions);
    for condition in conditions.filter(|one| one.last_transition_time.is_some()) {
        let finding = Finding {
            status: condition.status,
            reason: match condition.reason.is_empty() {
                true => AS_EXPECTED.into(),
                false => condition.reason.into(),
            },
            message: RENAMED_FIELDS
                .iter()
                .fold(condition.message, |message, (theirs, ours)| {
                    message.replace(theirs, ours)
                }),
        };
        match condition.name.as_str() {
            AVAILABLE => available = finding,
            SUCCEEDED if fault.is_none() => report.set(SUCCEEDED, finding),
            ACTIVE | SUCCEEDED | READY | STALLED => {}
            name => report.set(name, finding),
        }
    }
    name_dropped_fields(report);

    let delivered = |one: Credential| one.delivered(report.namespace, &report.object);
    report.status.kubeconfig = delivered(Credential::Kubeconfig);
    report.status.custom_kubeconfig = delivered(Credential::CustomKubeconfig);
    report.status.kubeadmin_password = delivered(Credential::Password);
    if available.holds() && report.status.kubeconfig.is_none() {
        available = Finding::new(
            false,
            "KubeconfigWaitingForCreate",
            "the kubeconfig has not been copied",
        );
    }
    match (fault, control_plane) {
        (Some(fault), Some(_)) if !available.holds() => {
            available.message = format!("{}; {fault}", available.message)
        }
        // It is the one message that `kubectl get` shows.
        (Some(fault), _) => available.message = fault,
        (None, _) => {}
    }
    report.set(AVAILABLE, available);

    report
        .status
        .copy_from(control_plane.map(views::status).unwrap_or_default());
    report.set(PROGRESSING, version::progress(&report.status.version));
    if let (Some(spec), Some(control_plane)) = (spec, control_plane) {
        let is_ignition = |entry: &PublishedService| {
            entry.service == ServiceName::Ignition
                && entry.strategy.method != PublishingMethod::None
        };
        if !spec.services.iter().any(is_ignition) {
            report.status.ignition_endpoint = None;
        } else if let Some(endpoint) = ignition_endpoint(inner, control_plane, &spec.services) {
            report.status.ignition_endpoint = Some(endpoint);
        }
    }
    set_readiness(report, control_plane);
}

/// The copied conditions may be about the spec before the one that this pass has passed on.
fn set_readiness(report: &mut Report, control_plane: Option<&Live>) {
    let is_behind = control_plane.is_some_and(|object| {
        let reported = object
            .condition(AVAILABLE)
            .unwrap_or_default()
            .observed_generation;
        reported.is_some() && reported < object.generation()
    });
    let is_refused = [VALID_CONFIGURATION, VALID_RELEASE]
        .into_iter()
        .any(|name| fault(report, name).is_some());
    report.set_readiness(match is_behind && !is_refused {
        true => Readiness::Pending(Finding::new(
            false,
            "WaitingForRolloutComplete",
            "the control plane has not seen its latest spec",
        )),
        false => readiness::of(&report.status.conditions),
    });
    report.observe_generation();
}

/// An unknown field at the top of the spec never reaches the control plane, which names the others.
fn name_dropped_fields(report: &mut Report) {
    let mut dropped = OF_CLUSTER.unknown_in(&views::spec(&report.object));
    dropped.retain(|error| error.field.matches('.').count() == 1);
    if let Some(mut finding) = Finding::of_settings(&dropped, &[]) {
        finding
            .message
            .extend(fault(report, ALL_APPLIED).map(|theirs| format!("; {theirs}")));
        report.set(ALL_APPLIED, finding);
    }
}

/// The message of a condition that is False. One that is Unknown is no fault.
fn fault<'a>(report: &'a Report, name: &str) -> Option<&'a str> {
    let found = report.find(name)?;
    (found.status == ConditionStatus::False).then_some(&found.message)
}

fn publish_faults(report: &Report) {
    let subject = report.object.subject();
    let sample = |name: &str| Sample {
        name: "hostplane_hosted_cluster_invalid",
        help: "1 while this condition of the HostedCluster is False, so that no change of it is applied",
        labels: vec![
            ("control_plane", namespace::name(&subject)),
            ("name", subject.name.clone()),
            ("type", name.into()),
        ],
        value: 1,
    };
    let samples = [VALID_CONFIGURATION, VALID_RELEASE]
        .into_iter()
        .filter(|name| fault(report, name).is_some() && !report.object.is_being_deleted())
        .map(sample)
        .collect();
    report.namespace.cluster.publish(GAUGE, subject, samples);
}

/// Writes the status, and tells of its news in Events and metrics.
pub async fn write(mut report: Report<'_>) -> Result<(), RequestError> {
    publish_faults(&report);
    // HyperShift's CRD demands a null for the end of a rollout that goes on.
    if !report.write_with_nulls().await? {
        return Ok(());
    }
    for new in &report.status.conditions {
        let old = report
            .before()
            .conditions
            .iter()
            .find(|old| old.name == new.name);
        match (new.name.as_str(), new.status) {
            (AVAILABLE, ConditionStatus::True)
                if old.is_none_or(|old| old.status != new.status) =>
            {
                report
                    .event(Severity::Normal, AVAILABLE, "the cluster is available")
                    .await;
            }
            (name, ConditionStatus::False)
                if (FAULTS.contains(&name) || THEIR_FAULTS.map(Topic::name).contains(&name))
                    && old.is_none_or(|old| old.message != new.message) =>
            {
                report
                    .event(Severity::Warning, &new.reason, &new.message)
                    .await;
            }
            _ => {}
        }
    }
    Ok(())
}
