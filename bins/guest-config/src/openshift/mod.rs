//! The controllers of an OpenShift guest.

mod authorities;
mod drainer;
mod gauges;

mod machine_endpoints;
mod pull_secret;
mod requests;
mod resources;
mod settings;
mod teardown;
mod upgrade;
mod version_status;
mod webhook_guard;

use hostplane_api::control_plane::PlatformKind;
use hostplane_engine::Watch;
use hostplane_engine::object::Fields;
use serde_json::{Value, json};

pub use hostplane_profile_openshift::guest::kinds;

pub use self::requests::client_without_retries;
pub use self::settings::Settings;
pub use self::teardown::is_given_up;
use crate::context::Context;
use crate::controllers::{Choice, Part, add, parts_of};
use crate::data_plane::DataPlane;
use crate::nodes::{NodeCount, Nodes};
use crate::rotations::Rotations;

/// Adding a controller touches its own module and this list.
const CHOICES: &[Choice] = &[
    Choice {
        name: "resources",
        parts: &[
            add::<resources::Resources>,
            add::<DataPlane>,
            add::<Rotations>,
            add::<webhook_guard::WebhookGuard>,
            add::<teardown::Teardown>,
        ],
    },
    Choice {
        name: "controller-manager-ca",
        parts: &[add::<authorities::Authorities>],
    },
    Choice {
        name: "drainer",
        parts: &[add::<drainer::Drainer>],
    },
    Choice {
        name: "hcpstatus",
        parts: &[add::<version_status::VersionStatus>],
    },
    Choice {
        name: "inplaceupgrader",
        parts: &[add::<upgrade::InPlaceUpgrader>],
    },
    Choice {
        name: "machine",
        parts: &[add::<machine_endpoints::MachineEndpoints>],
    },
    Choice {
        name: "node",
        parts: &[add::<Nodes>],
    },
    Choice {
        name: "nodecount",
        parts: &[add::<NodeCount>],
    },
    // `--controllers` has no say in these.
    Choice {
        name: "gauges",
        parts: &[add::<gauges::Gauges>],
    },
    Choice {
        name: "globalps",
        parts: &[add::<pull_secret::GlobalPullSecret>],
    },
];

/// In the control plane's namespace, beside the HostedControlPlane, ConfigMaps, Secrets and Machines.
pub const WATCHES: &[Watch] = &[
    Watch::all(kinds::SERVICE),
    Watch::all(kinds::DEPLOYMENT),
    Watch::optional(kinds::MACHINE_SET),
];

/// `is_named` answers `None` without `--controllers`.
pub fn parts(context: &Context, is_named: impl Fn(&str) -> Option<bool>) -> Vec<Part> {
    let Settings {
        platform,
        tags_size,
        ..
    } = context.openshift;
    if is_named("resources") == Some(false) {
        // There is no survey to wait for before the others' remarks are shown.
        context.board.change(|posts| posts.is_surveyed = true);
    }
    parts_of(CHOICES, |word| match word {
        "gauges" => true,
        "globalps" => matches!(platform, PlatformKind::Aws | PlatformKind::Azure),
        "machine" if platform != PlatformKind::KubeVirt => false,
        "nodecount" => is_named(word).unwrap_or(tags_size),
        _ => is_named(word).unwrap_or(true),
    })
}

/// What the controllers read of a HostedControlPlane, beside its spec.
pub fn input(control_plane: &Value) -> Value {
    let (metadata, status) = (&control_plane["metadata"], &control_plane["status"]);
    let scaled_down = control_plane
        .condition("CVOScaledDown")
        .map(|condition| &condition["status"]);
    json!([
        metadata["annotations"],
        metadata["labels"],
        status["controlPlaneEndpoint"],
        status["platform"],
        scaled_down
    ])
}

/// Whether the control plane has a capability, such as `Ingress`.
pub fn has_capability(control_plane: &Value, name: &str) -> bool {
    !control_plane["spec"]["capabilities"]["disabled"]
        .items()
        .iter()
        .any(|disabled| disabled == name)
}
