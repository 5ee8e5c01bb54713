//! The ClusterVersion, and ClusterOperators that stand for the programs in the control plane.

use hostplane_api::control_plane::Empty;
use hostplane_api::{AS_EXPECTED, ConditionStatus};
use hostplane_engine::{Desired, Patch};
use hostplane_profile_openshift::shared::cluster_version;
use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;

use super::aggregation::{OAUTH_GROUPS, OPENSHIFT_GROUPS};
use super::desired::{DesiredExt, entry, ours};
use super::input::{Guest, fields_of};
use super::output::Plan;
use crate::kinds;
use crate::names::{CONFIG_NAMESPACE, MANAGED_NAMESPACE};
use crate::views::WithSpec;

/// Of the ClusterVersion's spec. `None` removes a field.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Updates<'a> {
    upstream: Option<&'a str>,
    channel: Option<&'a str>,
    /// Only the HostedCluster may ask for an update.
    desired_update: Option<Empty>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct OperatorStatus<'a> {
    conditions: [OperatorCondition; 4],
    versions: Vec<Version<'a>>,
    related_objects: Vec<Related>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct OperatorCondition {
    #[serde(rename = "type")]
    name: &'static str,
    status: ConditionStatus,
    reason: &'static str,
    last_transition_time: Timestamp,
}

#[derive(Serialize)]
struct Version<'a> {
    name: &'a str,
    version: &'a str,
}

#[derive(Serialize)]
struct Related {
    group: &'static str,
    resource: String,
    name: String,
}

pub fn plan(guest: &Guest, plan: &mut Plan) -> anyhow::Result<()> {
    let [upstream, channel] = [&guest.spec.update_service, &guest.spec.channel]
        .map(|text| (!text.is_empty()).then_some(text.as_str()));
    let updates = Updates {
        upstream,
        channel,
        desired_update: None,
    };
    let WithSpec::<Value> { spec } = fields_of(&cluster_version(guest));
    plan.add(
        ours(kinds::CLUSTER_VERSION, "version").always(Patch::new().spec(&spec).spec(&updates)),
    );
    let installed = ours(kinds::CONFIG_MAP, "openshift-install")
        .always(entry("invoker", Some("hypershift")))
        .defaults(entry("version", Some(&guest.facts.release_version)));
    plan.add_in(CONFIG_NAMESPACE, installed);

    let packages = vec![related(
        "",
        "namespaces",
        "openshift-operator-lifecycle-manager",
    )];
    plan.add(stand_in(
        guest,
        "operator-lifecycle-manager-packageserver",
        &[],
        packages,
    ));
    for name in [
        "kube-apiserver",
        "kube-controller-manager",
        "kube-scheduler",
        "openshift-apiserver",
        "openshift-controller-manager",
    ] {
        plan.add(program(guest, name));
    }
    Ok(())
}

fn related(group: &'static str, resource: &str, name: &str) -> Related {
    Related {
        group,
        resource: resource.into(),
        name: name.into(),
    }
}

/// The related objects are what `oc adm must-gather` collects.
fn program(guest: &Guest, name: &str) -> Desired {
    let own = format!("openshift-{}", name.trim_start_matches("openshift-"));
    let mut objects = vec![related(
        kinds::STORAGE.group,
        &format!("{}s", name.replace('-', "")),
        "cluster",
    )];
    let managed = (name != "kube-scheduler").then_some(MANAGED_NAMESPACE);
    let of_operator = format!("{own}-operator");
    let namespaces = [CONFIG_NAMESPACE, &own, &of_operator]
        .into_iter()
        .chain(managed);
    objects.extend(namespaces.map(|namespace| related("", "namespaces", namespace)));
    if name == "kube-apiserver" {
        objects.push(related(
            kinds::DEFINITION.group,
            kinds::DEFINITION.plural,
            "",
        ));
    } else if name == "openshift-apiserver" {
        let groups = OPENSHIFT_GROUPS.split(' ').chain(OAUTH_GROUPS.split(' '));
        objects.extend(groups.map(|group| {
            related(
                kinds::API_SERVICE.group,
                "apiservices",
                &format!("v1.{group}.openshift.io"),
            )
        }));
    }
    let (release, kubernetes) = (
        &*guest.facts.release_version,
        &*guest.facts.kubernetes_version,
    );
    match name.starts_with("kube-") {
        true => stand_in(
            guest,
            name,
            &[(name, kubernetes), ("raw-internal", release)],
            objects,
        ),
        false => stand_in(guest, name, &[(name, release)], objects),
    }
}

fn stand_in(
    guest: &Guest,
    name: &str,
    versions: &[(&str, &str)],
    related_objects: Vec<Related>,
) -> Desired {
    let live = guest
        .inside
        .object("", &kinds::CLUSTER_OPERATOR.named(name))
        .unwrap_or_default();
    let condition = |(name, holds): (_, bool)| {
        let same = live
            .condition(name)
            .filter(|live| live.status == holds.into());
        let since = same.and_then(|live| live.last_transition_time);
        OperatorCondition {
            name,
            status: holds.into(),
            reason: AS_EXPECTED,
            last_transition_time: since.unwrap_or(guest.facts.now),
        }
    };
    let conditions = [
        ("Available", true),
        ("Progressing", false),
        ("Degraded", false),
        ("Upgradeable", true),
    ];
    let operator = [("operator", &*guest.facts.release_version)];
    let versions = versions.iter().chain(&operator);
    let status = OperatorStatus {
        conditions: conditions.map(condition),
        versions: versions
            .map(|&(name, version)| Version { name, version })
            .collect(),
        related_objects,
    };
    ours(kinds::CLUSTER_OPERATOR, name)
        .first_spec(&Empty {})
        .status(&status)
}
