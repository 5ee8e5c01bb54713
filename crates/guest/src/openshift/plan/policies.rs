//! What follows from the HostedCluster cannot be edited in the guest.

use hostplane_api::control_plane::PlatformKind;
use hostplane_engine::Desired;
use hostplane_profile_openshift::shared::Capability;
use hostplane_profile_openshift::shared::catalogs::are_placed_here;

use super::copies::MIRRORED;
use super::desired::ours;
use super::input::Guest;
use super::output::Plan;
use crate::kinds;
use crate::openshift::api::LabelSelector;
use crate::openshift::api::admission::{
    MatchResources, PolicyBindingSpec, PolicySpec, Rule, Validation,
};

const US: &str = "'system:hosted-cluster-config'";
const NETWORK_OPERATOR: &str =
    "'system:serviceaccount:openshift-network-operator:cluster-network-operator'";
const EDITS: &[&str] = &["UPDATE", "DELETE"];
const ANY: &[&str] = &["*"];

pub fn plan(guest: &Guest, plan: &mut Plan) -> anyhow::Result<()> {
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
    let mut mirrored = matching(("", "v1"), &["configmaps"], EDITS);
    mirrored.object_selector = LabelSelector::of(MIRRORED, "true");
    let reserved = [
        (
            "config",
            US.into(),
            matching(config, &[settings, ingress, hub], EDITS),
        ),
        (
            "mirror",
            US.into(),
            matching(
                config,
                &["imagedigestmirrorsets imagetagmirrorsets", hub],
                ANY,
            ),
        ),
        (
            "icsp",
            US.into(),
            matching(
                (kinds::STORAGE.group, "v1alpha1"),
                &["imagecontentsourcepolicies"],
                ANY,
            ),
        ),
        (
            "infra",
            format!("{US}, {NETWORK_OPERATOR}"),
            matching(config, &["infrastructures"], EDITS),
        ),
        ("ntomirroredconfigmaps", US.into(), mirrored),
    ];
    for (name, users, resources) in reserved {
        let rule = format!(
            "request.userInfo.username in [{users}] || (has(object.spec) && has(oldObject.spec) && object.spec == oldObject.spec)"
        );
        plan.extend(policy(
            name,
            resources,
            &rule,
            "This object follows from the HostedCluster. Change it there.",
        ));
    }
    if guest.is(PlatformKind::Azure) && guest.has(Capability::ImageRegistry) {
        let configs = matching(
            (kinds::REGISTRY_CONFIG.group, "v1"),
            &["configs"],
            &["CREATE", "UPDATE"],
        );
        let rule = format!(
            "object.spec.managementState != 'Removed' || request.userInfo.username == {US}"
        );
        plan.extend(policy(
            "deny-removed-managementstate",
            configs,
            &rule,
            "On Azure the image registry cannot be removed.",
        ));
    }
    Ok(())
}

/// Each of `resources` holds any number of them, with spaces between.
fn matching(
    (group, version): (&'static str, &'static str),
    resources: &[&'static str],
    operations: &'static [&'static str],
) -> MatchResources {
    let rule = Rule {
        api_groups: [group],
        api_versions: [version],
        resources: resources
            .iter()
            .flat_map(|words| words.split_whitespace())
            .collect(),
        operations,
        scope: Some("*"),
    };
    MatchResources {
        match_policy: "Equivalent",
        namespace_selector: LabelSelector::default(),
        object_selector: LabelSelector::default(),
        resource_rules: [rule],
    }
}

fn policy(name: &str, resources: MatchResources, expression: &str, message: &str) -> [Desired; 2] {
    let spec = PolicySpec {
        failure_policy: "Fail",
        match_constraints: resources,
        validations: [Validation {
            expression,
            message,
            reason: "Invalid",
        }],
    };
    let binding = PolicyBindingSpec {
        policy_name: name,
        validation_actions: ["Deny"],
    };
    [
        ours(kinds::POLICY, name).exactly("spec", &spec),
        ours(kinds::POLICY_BINDING, &format!("{name}-binding")).exactly("spec", &binding),
    ]
}
