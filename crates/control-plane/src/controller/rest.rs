//! When a pass that only the clock asks for would find nothing to do.
//!
//! Every change in the cluster starts a pass anyway. What no watch tells of is the time, and the
//! way to the API server.

use std::time::Duration;

use hostplane_api::control_plane::Endpoint;
use hostplane_engine::object::Fields;
use hostplane_engine::{Namespace, kinds};
use serde_json::Value;

use super::reachability;
use crate::Settings;

/// Also how late a certificate's renewal, or a catalog's new image, can be.
const LONGEST_REST: Duration = Duration::from_mins(30);

/// The namespace's control plane, if all was well with it and nothing can have fallen due in `rested`.
pub fn untroubled(namespace: Namespace, settings: &Settings, rested: Duration) -> Option<Value> {
    let [object] = <[_; 1]>::try_from(namespace.list(kinds::CONTROL_PLANE)).ok()?;
    let is_untroubled = rested < LONGEST_REST.min(settings.leaf_lifetime.renewal_margin() / 8)
        && object["status"]["ready"] == true
        && !object.is_being_deleted()
        && !object["status"]["conditions"]
            .items()
            .iter()
            .any(is_trouble);
    is_untroubled.then_some(object)
}

fn is_trouble(condition: &Value) -> bool {
    match condition["type"].text() {
        "Degraded" => condition["status"] == "True",
        // These two also tell of a lookup that is under way, and whose end wakes nobody.
        "ValidReleaseInfo" => condition["status"] != "True",
        "ReconciliationSucceeded" => !condition["message"].text().is_empty(),
        name => {
            (name.starts_with("Valid") || name == "ReconciliationActive")
                && condition["status"] == "False"
        }
    }
}

/// Whether the API server still answers, and its name resolves as the status says.
pub async fn is_reached(
    object: &Value,
    front_door: Option<Endpoint>,
    dns_name: Option<&str>,
) -> bool {
    let resolved = object
        .condition("ExternalDNSReachable")
        .is_some_and(|found| found["status"] == "True");
    reachability::external_dns(dns_name).await.holds() == resolved
        && reachability::knock(front_door).await.is_ok()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn whatever_still_waits_is_trouble() {
        let is = |name, status, message| {
            is_trouble(&json!({ "type": name, "status": status, "message": message }))
        };
        assert!(is("ValidReleaseInfo", "Unknown", "") && is("ReconciliationActive", "False", ""));
        assert!(is(
            "ReconciliationSucceeded",
            "True",
            "oauth-openshift waits for a provider"
        ));
        assert!(
            !is("ReconciliationSucceeded", "True", "")
                && !is("ValidAWSKMSConfig", "Unknown", "not configured")
        );
    }
}
