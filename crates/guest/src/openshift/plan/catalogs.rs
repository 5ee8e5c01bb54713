//! The catalogs of operators, which run in the control plane or in the guest.

use anyhow::bail;
use hostplane_api::control_plane::Empty;
use hostplane_engine::{Blocked, Desired, Patch};
use hostplane_profile_openshift::shared::Config;
use hostplane_profile_openshift::shared::catalogs::{ALL, PORT, are_placed_here};
use hostplane_profile_openshift::shared::indexes::Index;
use serde::{Deserialize, Serialize};

use super::desired::{DesiredExt, ours};
use super::input::{Guest, GuestLister};
use super::output::Plan;
use crate::kinds;
use crate::names::MANAGED;
use crate::views::WithSpec;

const NAMESPACE: &str = "openshift-marketplace";
/// The title and the priority of each of [`ALL`].
const TITLES: [(&str, i16); 4] = [
    ("Certified Operators", -200),
    ("Community Operators", -400),
    ("Red Hat Operators", -100),
    ("Red Hat Marketplace", -300),
];

#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
struct HubSpec {
    disable_all_default_sources: Option<bool>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct SourceSpec {
    source_type: &'static str,
    display_name: &'static str,
    publisher: &'static str,
    priority: i16,
    grpc_pod_config: PodConfig,
    update_strategy: UpdateStrategy,
    /// Of a catalog in the control plane.
    address: Option<String>,
    /// Of one in the guest.
    image: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct PodConfig {
    security_context_config: &'static str,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct UpdateStrategy {
    registry_poll: RegistryPoll,
}

#[derive(Serialize)]
struct RegistryPoll {
    interval: &'static str,
}

/// What the HostedCluster asks for, if it has that section.
fn wishes(config: &Config) -> Option<HubSpec> {
    let hub = config.spec.configuration.operatorhub.as_ref()?;
    Some(HubSpec {
        disable_all_default_sources: hub.disable_all_default_sources.filter(|is_off| *is_off),
    })
}

/// With catalogs in the guest, the choice is its administrator's once the OperatorHub exists.
fn has_default_catalogs(config: &Config, inside: &dyn GuestLister) -> bool {
    let hub = inside
        .object("", &kinds::OPERATOR_HUB.named("cluster"))
        .filter(|_| !are_placed_here(config));
    let choice = hub
        .map(|hub| hub.view::<WithSpec<HubSpec>>().spec)
        .or_else(|| wishes(config));
    choice.unwrap_or_default().disable_all_default_sources != Some(true)
}

/// Only then does the plan need to know their images.
pub fn runs_own_catalogs(config: &Config, inside: &dyn GuestLister) -> bool {
    !are_placed_here(config) && has_default_catalogs(config, inside)
}

pub fn plan(guest: &Guest, plan: &mut Plan) -> anyhow::Result<()> {
    // Another program usually makes it first, and then it gets no label of ours.
    let hub = Desired::new(kinds::OPERATOR_HUB.named("cluster"))
        .at_creation(Patch::new().label(MANAGED, "true").spec(&Empty {}));
    let is_outside = are_placed_here(guest);
    plan.add(match wishes(guest) {
        choice if !is_outside => hub.first_spec(&choice.unwrap_or_default()),
        None => hub.exactly("spec", &Empty {}),
        Some(choice) => hub.always(Patch::new().spec(&choice)),
    });

    for (position, (catalog, (display_name, priority))) in ALL.iter().zip(TITLES).enumerate() {
        if !has_default_catalogs(guest, guest.inside) {
            plan.add_in(
                NAMESPACE,
                Desired::absent(kinds::CATALOG_SOURCE.named(catalog.name)),
            );
            continue;
        }
        let spec = SourceSpec {
            source_type: "grpc",
            display_name,
            publisher: "Red Hat",
            priority,
            grpc_pod_config: PodConfig {
                security_context_config: "restricted",
            },
            update_strategy: UpdateStrategy {
                registry_poll: RegistryPoll { interval: "10m" },
            },
            address: is_outside.then(|| format!("{}:{PORT}", catalog.name)),
            image: (!is_outside)
                .then(|| index_image(guest, position))
                .transpose()?,
        };
        let placement = r#"{"effect": "PreferredDuringScheduling"}"#;
        let source = ours(kinds::CATALOG_SOURCE, catalog.name)
            .annotation("target.workload.openshift.io/management", placement);
        plan.add_in(NAMESPACE, source.exactly("spec", &spec));
    }
    Ok(())
}

/// As in HyperShift, the annotations that name images count only for catalogs in the control plane.
fn index_image(guest: &Guest, position: usize) -> anyhow::Result<String> {
    match guest.catalogs.get(position).unwrap_or(&Index::Pending) {
        Index::Found {
            repository, tag, ..
        } => Ok(format!("{repository}:{tag}")),
        Index::Pending => Err(Blocked::waiting("the registry of the catalogs").into()),
        Index::Unreachable(why) | Index::Absent(why) => bail!("{why}"),
    }
}
