//! The version that a config needs. A machine's Ignition refuses one that is newer than itself, so a payload
//! does not claim more than its fields take.

use serde_json::Value;

use super::items;

/// That of our own part of a payload.
pub const OLDEST: &str = "3.2.0";
/// Each is a subset of the next, and they sort as text.
pub const ALL: [&str; 6] = ["3.0.0", "3.1.0", OLDEST, "3.3.0", "3.4.0", "3.5.0"];

/// `config` has passed the check.
pub fn needed(config: &Value, declared: &str) -> &'static str {
    let storage = |list: &str| items(&config["storage"][list]).iter();
    let luks_has = |field: &str| storage("luks").any(|volume| !volume[field].is_null());
    let is_advertised = storage("luks")
        .flat_map(|volume| items(&volume["clevis"]["tang"]))
        .any(|tang| !tang["advertisement"].is_null());
    // Older versions drop the bits above the permissions.
    let has_special_bits = storage("files")
        .chain(storage("directories"))
        .any(|node| node["mode"].as_u64() > Some(0o777));
    if luks_has("cex") {
        "3.5.0"
    } else if luks_has("discard")
        || luks_has("openOptions")
        || is_advertised
        || has_special_bits && declared >= "3.4.0"
    {
        "3.4.0"
    } else if !config["kernelArguments"].is_null()
        || storage("filesystems").any(|one| one["format"] == "none")
    {
        "3.3.0"
    } else {
        OLDEST
    }
}
