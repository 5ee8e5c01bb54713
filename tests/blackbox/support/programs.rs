//! The folder of OpenShift's own programs, which no package has. CONTRIBUTING.md describes it.

use std::path::{Path, PathBuf};
use std::process::Command;

use hostplane_engine::kinds;
use hostplane_engine::object::Fields;
use serde_json::Value;

use super::api::schemaless_crd;
use super::root::say_skipped;
use super::stdout_of;

const FOLDER: &str = "HOSTPLANE_OPENSHIFT";

/// Without one, it says that the test is skipped.
pub fn folder() -> Option<PathBuf> {
    let folder = std::env::var_os(FOLDER).filter(|folder| !folder.is_empty());
    if folder.is_none() {
        say_skipped(&format!(
            "{FOLDER} names no folder with OpenShift's programs; see CONTRIBUTING.md"
        ));
    }
    folder.map(|folder| Path::new(&folder).canonicalize().unwrap())
}

/// What `hypershift install` would create for an operator in `image`, without webhooks and monitoring.
pub fn hypershift_manifests(folder: &Path, image: &str) -> Vec<Value> {
    let mut render = Command::new(folder.join("hypershift/usr/bin/hypershift"));
    render.env_clear().args([
        "install",
        "render",
        "--format=json",
        "--hypershift-image",
        image,
    ]);
    render.args(
        ["conversion", "defaulting", "validating"]
            .map(|kind| format!("--enable-{kind}-webhook=false")),
    );
    let mut list: Value = serde_json::from_str(&stdout_of(&mut render)).unwrap();
    let mut objects: Vec<Value> = serde_json::from_value(list["items"].take()).unwrap();
    objects.retain(|object| !object["apiVersion"].text().starts_with("monitoring."));
    objects.extend(monitoring_crds());
    objects
}

/// HyperShift's operators watch these kinds, and end if one is missing.
pub fn monitoring_crds() -> [Value; 3] {
    [
        kinds::POD_MONITOR,
        kinds::SERVICE_MONITOR,
        kinds::PROMETHEUS_RULE,
    ]
    .map(schemaless_crd)
}
