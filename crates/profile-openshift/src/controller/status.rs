//! The parts of the status that differ from a Kubernetes control plane's.

use hostplane_api::control_plane::{LocalReference, Release, SecretEntry};
use hostplane_control_plane::controller::availability::{self, holds};
use hostplane_control_plane::controller::components::Workloads;
use hostplane_control_plane::controller::report::Report;
use hostplane_control_plane::controller::{Outcomes, version};
use hostplane_engine::object::Fields;
use hostplane_engine::{Outcome, kinds};
use serde_json::Value;

use super::releases::Releases;
use crate::config::Config;
use crate::plan::Plan;
use crate::publishing;

/// A ControlPlaneComponent is the list from which its objects are pruned, so it changes only once they are.
pub async fn record(
    report: &Report<'_>,
    workloads: &Workloads,
    plan: &mut Plan,
    outcomes: &Outcomes,
    releases: &Releases,
) -> anyhow::Result<()> {
    let is_pruned = |name| {
        matches!(
            outcomes.get(&name),
            Some(Outcome::Ready | Outcome::RollingOut)
        )
    };
    for record in &mut plan.records {
        record.resources.take_if(|_| !is_pruned(record.name));
    }
    let gone: Vec<_> = plan
        .retired
        .iter()
        .copied()
        .filter(|name| is_pruned(*name))
        .collect();
    workloads
        .record(
            report,
            &gone,
            &plan.records,
            &releases.control_plane.payload.version,
            outcomes,
        )
        .await
}

/// The parent operator's components count too.
pub fn report_version(report: &mut Report, releases: &Releases) {
    let found = &releases.control_plane;
    let release = Release {
        version: found.payload.version.clone(),
        image: found.pinned.to_string(),
    };
    let has_arrived = |component: &Value| {
        component["status"]["version"] == release.version
            && component
                .condition("RolloutComplete")
                .is_some_and(|rollout| rollout["status"] == "True")
    };
    let components = report.namespace.list(kinds::COMPONENT);
    version::advance(
        report,
        &release,
        !components.is_empty() && components.iter().all(has_arrived),
    );
}

pub async fn report_infrastructure(
    report: &mut Report<'_>,
    config: &Config<'_>,
    outcomes: Option<&Outcomes>,
) {
    let (namespace, addresses) = (report.namespace, &config.addresses);
    let mut waits = Vec::new();
    for (id, lack) in &addresses.awaited {
        waits.push(availability::why_no_address(namespace, id, lack).await);
    }
    let failure = outcomes.and_then(|outcomes| outcomes.get(&publishing::NAME)?.failures().first());
    availability::report_addresses(
        report,
        &waits,
        failure,
        addresses.external_dns_name.as_deref(),
    )
    .await;

    let status = &mut report.status;
    if waits.is_empty() {
        status.control_plane_endpoint = Some(addresses.api_server.clone());
        status.oauth_callback_url_template = config.has_oauth().then(|| {
            format!(
                "{}/oauth2callback/[identity-provider-name]",
                addresses.oauth.url()
            )
        });
    }
    let entry = |name: &str, key: &str| SecretEntry {
        name: name.into(),
        key: key.into(),
    };
    let existing = |entry: SecretEntry| Some(entry).filter(|entry| holds(namespace, entry));
    let admin = config
        .spec
        .kubeconfig
        .clone()
        .unwrap_or_else(|| entry("admin-kubeconfig", "kubeconfig"));
    let has_custom_name = config
        .spec
        .api_server_dns_name
        .as_ref()
        .is_some_and(|name| !name.is_empty());
    status.kube_config = existing(admin).or(status.kube_config.take().and_then(existing));
    status.custom_kubeconfig =
        existing(entry("custom-admin-kubeconfig", "kubeconfig")).filter(|_| has_custom_name);
    status.kubeadmin_password = existing(entry("kubeadmin-password", "password"))
        .filter(|_| config.field("configuration.oauth").is_null())
        .map(|password| LocalReference {
            name: password.name,
        });
}
