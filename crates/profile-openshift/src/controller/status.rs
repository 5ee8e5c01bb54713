//! The parts of the status that differ from a Kubernetes control plane's.

use hostplane_api::control_plane::{LocalReference, Release, SecretEntry};
use hostplane_api::views::Component;
use hostplane_control_plane::controller::availability::{self, holds};
use hostplane_control_plane::controller::report::Report;
use hostplane_control_plane::controller::version;
use hostplane_engine::{Live, Outcomes, kinds};

use crate::config::Config;
use crate::publishing;

/// The parent operator's components count too.
pub fn report_version(report: &mut Report, release: &Release) {
    let has_arrived = |component: &Live<Component>| {
        component.status.version.as_ref() == Some(&release.version)
            && component.holds("RolloutComplete")
    };
    let components = report.namespace.list(kinds::COMPONENT);
    let is_rolled_out = !components.is_empty() && components.iter().all(has_arrived);
    version::advance(report, release, is_rolled_out);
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
    let failure = outcomes.and_then(|outcomes| outcomes.get(publishing::NAME)?.failures().first());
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
        .filter(|_| config.spec.configuration.oauth.is_none())
        .map(|password| LocalReference {
            name: password.name,
        });
}
