//! The version that a config needs. A machine's Ignition refuses one that is newer than itself, so a payload
//! does not claim more than its fields take.

use hostplane_api::views::read;
use serde_json::Value;

use super::views::{Config, Versioned};

/// That of our own part of a payload.
pub const OLDEST: &str = "3.2.0";
/// Each is a subset of the next, and they sort as text.
pub const ALL: [&str; 6] = ["3.0.0", "3.1.0", OLDEST, "3.3.0", "3.4.0", "3.5.0"];

/// Empty if the config names none.
pub fn of(config: &Value) -> String {
    read::<Versioned>(config).ignition.version
}

/// `config` is an object, and so is its field `ignition` if it has one.
pub fn set(config: &mut Value, version: &str) {
    config["ignition"]["version"] = version.into();
}

/// `config` has passed the check.
pub fn needed(config: &Value, declared: &str) -> &'static str {
    let Config {
        kernel_arguments,
        storage,
        ..
    } = read(config);
    let has_newer_luks = storage.luks.iter().any(|volume| {
        volume.discard.or(volume.open_options).is_some()
            || volume
                .clevis
                .tang
                .iter()
                .any(|tang| tang.advertisement.is_some())
    });
    // Older versions drop the bits above the permissions.
    let has_special_bits = storage.nodes().any(|(_, node)| node.mode > 0o777);
    if storage.luks.iter().any(|volume| volume.cex.is_some()) {
        "3.5.0"
    } else if has_newer_luks || has_special_bits && declared >= "3.4.0" {
        "3.4.0"
    } else if kernel_arguments.is_some()
        || storage.filesystems.iter().any(|one| one.format == "none")
    {
        "3.3.0"
    } else {
        OLDEST
    }
}
