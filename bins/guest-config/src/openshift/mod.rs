//! The controllers of an OpenShift guest.

pub mod kinds;
mod settings;

use hostplane_reconcile::Watch;
use hostplane_reconcile::object::Fields;
use serde_json::{Value, json};

pub use self::settings::Settings;
use crate::controllers::{Choice, Part, add, parts_of};
use crate::data_plane::DataPlane;
use crate::nodes::{NodeCount, Nodes};

const NODE_COUNT: &str = "nodecount";

/// Adding a controller touches its own module and this list.
const CHOICES: &[Choice] = &[
    Choice { name: "resources", parts: &[add::<DataPlane>] },
    Choice { name: "node", parts: &[add::<Nodes>] },
    Choice { name: NODE_COUNT, parts: &[add::<NodeCount>] },
];

/// In the control plane's namespace, beside the HostedControlPlane, ConfigMaps, Secrets and Machines.
pub const WATCHES: &[Watch] =
    &[Watch::all(kinds::SERVICE), Watch::all(kinds::DEPLOYMENT), Watch::optional(kinds::MACHINE_SET)];

/// `is_named` answers `None` without `--controllers`.
pub fn parts(settings: &Settings, is_named: impl Fn(&str) -> Option<bool>) -> Vec<Part> {
    parts_of(CHOICES, |word| is_named(word).unwrap_or(word != NODE_COUNT || settings.tags_size))
}

/// What the controllers read of a HostedControlPlane, beside its spec.
pub fn input(control_plane: &Value) -> Value {
    let (metadata, status) = (&control_plane["metadata"], &control_plane["status"]);
    let scaled_down = control_plane.condition("CVOScaledDown").map(|condition| &condition["status"]);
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
    !control_plane["spec"]["capabilities"]["disabled"].items().iter().any(|disabled| disabled == name)
}
