//! When a pass that only the clock asks for would find nothing to do.
//!
//! Every change in the cluster starts a pass anyway. What no watch tells of is the time, and the
//! way to the API server.

use std::time::Duration;

use hostplane_api::views::{AnyCondition, ControlPlane};
use hostplane_engine::{Live, Namespace, kinds};

use super::reachability;
use super::report::Topic;
use crate::{FrontDoor, Settings};

/// Also how late a certificate's renewal, or a catalog's new image, can be.
const LONGEST_REST: Duration = Duration::from_mins(30);

/// The namespace's control plane, if all was well with it and nothing can have fallen due in `rested`.
pub fn untroubled(namespace: Namespace, settings: &Settings, rested: Duration) -> Option<Live> {
    let [object] = <[Live; 1]>::try_from(namespace.list(kinds::CONTROL_PLANE)).ok()?;
    let is_untroubled = rested < LONGEST_REST.min(settings.leaf_lifetime.renewal_margin() / 8)
        && object.view::<ControlPlane>().status.ready
        && !object.is_being_deleted()
        && !object.conditions().iter().any(is_trouble);
    is_untroubled.then_some(object)
}

fn is_trouble(condition: &AnyCondition) -> bool {
    match condition.name.as_str() {
        "Degraded" => condition.is_true(),
        // These two also tell of a lookup that is under way, and whose end wakes nobody.
        "ValidReleaseInfo" => !condition.is_true(),
        "ReconciliationSucceeded" => !condition.message.is_empty(),
        name => {
            (name.starts_with("Valid") || name == "ReconciliationActive") && condition.is_false()
        }
    }
}

/// Whether the API server still answers, and its name resolves as the status says.
pub async fn is_reached(object: &Live, front_door: FrontDoor) -> bool {
    let resolves = reachability::external_dns(front_door.dns_name.as_deref())
        .await
        .holds();
    resolves == object.holds(Topic::ExternalDnsReachable.name())
        && reachability::knock(front_door.endpoint).await.is_ok()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn whatever_still_waits_is_trouble() {
        let is = |name, status, message| {
            let condition = json!({ "type": name, "status": status, "message": message });
            is_trouble(&hostplane_api::views::read(&condition))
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
