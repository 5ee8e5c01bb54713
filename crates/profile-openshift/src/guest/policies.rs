//! What follows from the HostedCluster cannot be edited in the guest.

use hostplane_api::control_plane::PlatformKind;
use serde_json::{Value, json};

use super::copies::MIRRORED;
use super::{Guest, Plan, Want, kinds};
use crate::component::Planned;
use crate::components::olm::catalogs::are_placed_here;
use crate::config::Capability;

const US: &str = "'system:hosted-cluster-config'";
const NETWORK_OPERATOR: &str =
    "'system:serviceaccount:openshift-network-operator:cluster-network-operator'";
const EDITS: &str = "UPDATE DELETE";

pub fn plan(guest: &Guest, plan: &mut Plan) -> Planned {
    let config = (kinds::PROXY.group, "v1");
    let hub = if are_placed_here(guest) {
        "operatorhubs"
    } else {
        ""
    };
    let ingress = if guest.has(Capability::Ingress) {
        "ingresses"
    } else {
        ""
    };
    let settings = "apiservers authentications featuregates images imagecontentpolicies proxies schedulers networks oauths";
    let mut mirrored = matching(("", "v1"), "configmaps", EDITS);
    mirrored["objectSelector"] = json!({ "matchLabels": { MIRRORED: "true" } });
    let reserved = [
        (
            "config",
            US.into(),
            matching(config, &format!("{settings} {ingress} {hub}"), EDITS),
        ),
        (
            "mirror",
            US.into(),
            matching(
                config,
                &format!("imagedigestmirrorsets imagetagmirrorsets {hub}"),
                "*",
            ),
        ),
        (
            "icsp",
            US.into(),
            matching(
                (kinds::STORAGE.group, "v1alpha1"),
                "imagecontentsourcepolicies",
                "*",
            ),
        ),
        (
            "infra",
            format!("{US}, {NETWORK_OPERATOR}"),
            matching(config, "infrastructures", EDITS),
        ),
        ("ntomirroredconfigmaps", US.into(), mirrored),
    ];
    for (name, users, resources) in reserved {
        let rule = format!(
            "request.userInfo.username in [{users}] || (has(object.spec) && has(oldObject.spec) && object.spec == oldObject.spec)"
        );
        plan.wants.extend(policy(
            name,
            resources,
            &rule,
            "This object follows from the HostedCluster. Change it there.",
        ));
    }
    if guest.is(PlatformKind::Azure) && guest.has(Capability::ImageRegistry) {
        let configs = matching(
            (kinds::REGISTRY_CONFIG.group, "v1"),
            "configs",
            "CREATE UPDATE",
        );
        let rule = format!(
            "object.spec.managementState != 'Removed' || request.userInfo.username == {US}"
        );
        plan.wants.extend(policy(
            "deny-removed-managementstate",
            configs,
            &rule,
            "On Azure the image registry cannot be removed.",
        ));
    }
    Ok(())
}

fn matching((group, version): (&str, &str), resources: &str, operations: &str) -> Value {
    let words = |text: &str| text.split_whitespace().collect::<Value>();
    let rule = json!({
        "apiGroups": [group],
        "apiVersions": [version],
        "resources": words(resources),
        "operations": words(operations),
        "scope": "*",
    });
    json!({ "matchPolicy": "Equivalent", "namespaceSelector": {}, "objectSelector": {}, "resourceRules": [rule] })
}

fn policy(name: &str, resources: Value, rule: &str, message: &str) -> [Want; 2] {
    let validations = json!([{ "expression": rule, "message": message, "reason": "Invalid" }]);
    let spec = json!({ "failurePolicy": "Fail", "matchConstraints": resources, "validations": validations });
    let binding = json!({ "policyName": name, "validationActions": ["Deny"] });
    [
        Want::global(kinds::POLICY, name).exactly("spec", spec),
        Want::global(kinds::POLICY_BINDING, &format!("{name}-binding")).exactly("spec", binding),
    ]
}
