//! The status of a HostedCluster, most of which is its control plane's.

use anyhow::Context;
use hostplane_api::control_plane::{PublishingMethod, ServiceName};
use hostplane_api::fields::{ALL_APPLIED, OF_CLUSTER};
use hostplane_api::hosted_cluster::{Spec, Status, control_plane_namespace};
use hostplane_api::{AS_EXPECTED, Condition, ConditionStatus};
use hostplane_engine::conditions::{self, Finding};
use hostplane_engine::events::{self, Severity};
use hostplane_engine::object::Fields;
use hostplane_engine::{Namespace, RequestError, Sample, Subject, kinds};
use hostplane_profile_kubernetes::ignition_endpoint;
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::copies::CREDENTIALS;
use crate::refusal::Refusal;

pub const ACTIVE: &str = "ReconciliationActive";
pub const SUCCEEDED: &str = "ReconciliationSucceeded";
pub const CLUSTER_API: &str = "ClusterAPIReady";
pub const DESTROYED: &str = "HostedClusterDestroyed";
pub const GAUGE: &str = "validity";
const AVAILABLE: &str = "Available";
const PROGRESSING: &str = "Progressing";
const VALID_CONFIGURATION: &str = "ValidConfiguration";
const VALID_RELEASE: &str = "ValidReleaseImage";
/// Somebody has to act when one of these turns False.
const FAULTS: [&str; 3] = [VALID_CONFIGURATION, VALID_RELEASE, SUCCEEDED];

/// The same in both statuses.
const SHARED_FIELDS: [&str; 5] = [
    "configuration",
    "controlPlaneEndpoint",
    "controlPlaneVersion",
    "oauthCallbackURLTemplate",
    "platform",
];

pub struct Report<'a> {
    home: Namespace<'a>,
    /// The HostedCluster, as of our last write to it.
    pub object: Value,
    pub now: Timestamp,
    fields: Value,
    conditions: Vec<Condition>,
    before: Vec<Condition>,
}

impl<'a> Report<'a> {
    pub fn new(home: Namespace<'a>, object: Value) -> anyhow::Result<Self> {
        let Status { conditions, .. } =
            hostplane_api::parse(&object, "status").context("cannot read the status")?;
        let fields = object["status"]
            .as_object()
            .cloned()
            .unwrap_or_default()
            .into();
        Ok(Self {
            home,
            object,
            now: conditions::now(),
            fields,
            before: conditions.clone(),
            conditions,
        })
    }

    pub async fn patch(&mut self, patch: Value) -> Result<(), RequestError> {
        self.object = self
            .home
            .patch(kinds::HOSTED_CLUSTER, &self.object, patch)
            .await?;
        Ok(())
    }

    pub fn set(&mut self, name: &str, finding: Finding) {
        conditions::set(
            &mut self.conditions,
            name,
            finding,
            self.object["metadata"]["generation"].as_i64(),
            self.now,
        );
    }

    pub fn remove(&mut self, name: &str) {
        self.conditions.retain(|condition| condition.name != name);
    }

    /// Null removes it.
    pub fn set_field(&mut self, name: &str, value: Value) {
        self.fields[name] = value;
        if let Some(fields) = self.fields.as_object_mut() {
            fields.retain(|_, value| !value.is_null());
        }
    }

    pub fn set_validity(&mut self, refusal: Option<&Refusal>) {
        let valid = || Finding::as_expected("");
        let (configuration, release) = match refusal {
            None => (valid(), valid()),
            Some(Refusal::Configuration(message)) => (
                Finding::new(false, "InvalidConfiguration", message),
                Finding::unknown("the configuration is invalid"),
            ),
            Some(Refusal::Release(message)) => {
                (valid(), Finding::new(false, "InvalidImage", message))
            }
        };
        self.set(VALID_CONFIGURATION, configuration);
        self.set(VALID_RELEASE, release);
    }

    pub fn set_deleting(&mut self, awaited: &str) {
        self.set(AVAILABLE, Finding::new(false, "Deleting", awaited));
        self.set(DESTROYED, Finding::new(false, "Deleting", awaited));
    }

    /// Call this last: it adds to the control plane's word what this controller found.
    pub fn reflect(
        &mut self,
        inner: Namespace,
        spec: Option<&Spec>,
        control_plane: Option<&Value>,
    ) {
        let fault = FAULTS
            .into_iter()
            .chain([ACTIVE])
            .find_map(|name| self.complaint(name))
            .map(str::to_owned);
        let theirs = control_plane.map_or(&Value::Null, |object| &object["status"]);
        let mut available = Finding::new(
            false,
            "WaitingForAvailable",
            "the control plane has no status yet",
        );
        self.remove(ALL_APPLIED);
        for condition in theirs["conditions"].items() {
            let Ok(Condition {
                name,
                status,
                reason,
                message,
                ..
            }) = serde_json::from_value(condition.clone())
            else {
                continue;
            };
            let reason = if reason.is_empty() {
                AS_EXPECTED.into()
            } else {
                reason.into()
            };
            let finding = Finding {
                status,
                reason,
                message,
            };
            match name.as_str() {
                AVAILABLE => available = finding,
                SUCCEEDED if fault.is_none() => self.set(SUCCEEDED, finding),
                ACTIVE | SUCCEEDED => {}
                _ => self.set(&name, finding),
            }
        }
        self.name_dropped_fields();
        for credential in &CREDENTIALS {
            let is_there = credential.is_delivered(self.home, &self.object);
            self.set_field(
                credential.field,
                json!(is_there.then(|| json!({ "name": credential.id(&self.object).name }))),
            );
        }
        if available.holds() && self.fields["kubeconfig"].is_null() {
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
        self.set(AVAILABLE, available);

        // Pools depend on these, so they stay while the control plane has nothing to say.
        for field in SHARED_FIELDS
            .into_iter()
            .filter(|field| !theirs[field].is_null())
        {
            self.set_field(field, theirs[field].clone());
        }
        if let Some(version) = version(theirs) {
            self.set_field("version", version);
        }
        self.set(PROGRESSING, progress(&self.fields["version"]));
        if let (Some(spec), Some(_)) = (spec, control_plane) {
            let is_published = |entry: &&hostplane_api::control_plane::PublishedService| {
                entry.service == ServiceName::Ignition
                    && entry.strategy.method != PublishingMethod::None
            };
            match spec
                .services
                .iter()
                .find(is_published)
                .map(|_| ignition_endpoint(inner, &spec.services))
            {
                Some(None) => {}
                endpoint => self.set_field("ignitionEndpoint", endpoint.flatten().into()),
            }
        }
    }

    /// An unknown field at the top of the spec never reaches the control plane, which names the others.
    fn name_dropped_fields(&mut self) {
        let mut dropped = OF_CLUSTER.unknown_in(&self.object["spec"]);
        dropped.retain(|error| error.field.matches('.').count() == 1);
        if let Some(mut finding) = Finding::of_settings(&dropped, &[]) {
            finding.message.extend(
                self.complaint(ALL_APPLIED)
                    .map(|theirs| format!("; {theirs}")),
            );
            self.set(ALL_APPLIED, finding);
        }
    }

    fn publish_faults(&self) {
        let sample = |name: &str| Sample {
            name: "hostplane_hosted_cluster_invalid",
            help: "1 while this condition of the HostedCluster is False, so that no change of it is applied",
            labels: vec![
                (
                    "control_plane",
                    control_plane_namespace(self.home.name, self.object.name()),
                ),
                ("name", self.object.name().into()),
                ("type", name.into()),
            ],
            value: 1,
        };
        let faults = [VALID_CONFIGURATION, VALID_RELEASE]
            .into_iter()
            .filter(|name| self.complaint(name).is_some());
        let samples = faults
            .filter(|_| !self.object.is_being_deleted())
            .map(sample)
            .collect();
        self.home
            .cluster
            .publish(GAUGE, Subject::of(&self.object), samples);
    }

    fn complaint(&self, name: &str) -> Option<&str> {
        let is_it = |condition: &&Condition| {
            condition.name == name && condition.status == ConditionStatus::False
        };
        self.conditions
            .iter()
            .find(is_it)
            .map(|condition| condition.message.as_str())
    }

    /// Sends the status whole, since a merge patch cannot carry the nulls that HyperShift's CRD demands.
    pub async fn write(mut self) -> Result<(), RequestError> {
        conditions::keep_times(&mut self.conditions, &self.before);
        self.publish_faults();
        self.fields["conditions"] = json!(self.conditions);
        if self.fields == self.object["status"] {
            return Ok(());
        }
        self.home
            .replace_status(kinds::HOSTED_CLUSTER, &self.object, self.fields.take())
            .await?;
        for new in &self.conditions {
            let old = self.before.iter().find(|old| old.name == new.name);
            let severity = match (new.name.as_str(), new.status) {
                (AVAILABLE, ConditionStatus::True)
                    if old.is_none_or(|old| old.status != new.status) =>
                {
                    Severity::Normal
                }
                (name, ConditionStatus::False)
                    if FAULTS.contains(&name)
                        && old.is_none_or(|old| old.message != new.message) =>
                {
                    Severity::Warning
                }
                _ => continue,
            };
            let (reason, note) = match severity {
                Severity::Normal => (AVAILABLE, "the cluster is available"),
                Severity::Warning => (new.reason.as_str(), new.message.as_str()),
            };
            events::publish(self.home, &self.object, severity, reason, note).await;
        }
        Ok(())
    }
}

/// OpenShift reports the guest's version. In plain Kubernetes, the control plane's is the cluster's.
fn version(theirs: &Value) -> Option<Value> {
    if let Some(guest) = theirs.get("versionStatus") {
        return Some(guest.clone());
    }
    let own = theirs.get("controlPlaneVersion")?;
    let update = |update: &Value| {
        let fields = ["state", "version", "image", "startedTime", "completionTime"]
            .map(|field| (field, update[field].clone()));
        Value::from_iter(fields.into_iter().chain([("verified", false.into())]))
    };
    Some(json!({
        "desired": own["desired"],
        "history": own["history"].items().iter().map(update).collect::<Value>(),
        "observedGeneration": own["observedGeneration"].count(),
        "availableUpdates": [],
    }))
}

fn progress(version: &Value) -> Finding {
    match &version["history"][0] {
        newest if newest["state"] == "Completed" => Finding::new(false, AS_EXPECTED, ""),
        Value::Null => Finding::new(true, "Progressing", "no version has been rolled out yet"),
        newest => Finding::new(
            true,
            "Progressing",
            format!("rolling out {}", newest["version"].text()),
        ),
    }
}
