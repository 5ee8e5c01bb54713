//! Cluster API machine templates for each platform.
//!
//! [`plan`] is a pure function of a NodePool and its HostedCluster. For the same input, a template
//! means the same as the one that HyperShift writes, which [`Template::is_like`] can tell.

mod agent;
mod aws;
mod azure;
pub mod conditions;
#[cfg(test)]
mod fixtures;
mod inputs;
mod kubevirt;
mod openstack;
mod powervs;

mod template;

use std::collections::BTreeMap;

use hostplane_api::FieldError;
use hostplane_api::control_plane::PlatformKind;
use hostplane_engine::conditions::Finding;
use hostplane_engine::{Blocked, Kind, Manifest, kinds};

use crate::templates::conditions::FailedCondition;
pub use crate::templates::conditions::{Conditions, supports_arch};
pub use crate::templates::inputs::Inputs;
pub use crate::templates::kubevirt::{is_image_cache_of, live_migration};
pub use crate::templates::template::{Template, has_refused_spelling, machine_of};

pub const TEMPLATE_KINDS: [&Kind; 6] = [
    kinds::AGENT_MACHINE_TEMPLATE,
    kinds::AWS_MACHINE_TEMPLATE,
    kinds::AZURE_MACHINE_TEMPLATE,
    kinds::KUBEVIRT_MACHINE_TEMPLATE,
    kinds::OPENSTACK_MACHINE_TEMPLATE,
    kinds::POWERVS_MACHINE_TEMPLATE,
];

#[derive(Default)]
pub struct Planned {
    /// None where Cluster API makes no machines: platform None, and IBMCloud with UPI.
    pub template: Option<Template>,
    /// The boot image that the template refers to, in the control plane's namespace. It is created
    /// if it is missing, and never changed. Pools share it, unless it is the `image_cache`.
    pub image: Option<Manifest>,
    /// For the pool's `status.platform.kubeVirt.cacheName`. The pool's other caches are out of date.
    pub image_cache: Option<String>,
    /// For the MachineDeployment's or MachineSet's `spec.template.spec.failureDomain`.
    pub failure_domain: Option<String>,
    /// For `spec.additionalTags` of the pool's live AWSMachines.
    pub machine_tags: Option<BTreeMap<String, String>>,
    /// An annotation that the pool is to carry from now on.
    pub pool_annotation: Option<(&'static str, &'static str)>,
    pub conditions: Conditions,
}

/// If no template can be made, only the conditions of what was planned count. One of them says why.
pub fn plan(inputs: &Inputs) -> (Planned, Result<(), Blocked>) {
    let mut planned = Planned::default();
    planned
        .conditions
        .insert(conditions::VALID_CONFIG, Finding::as_expected(""));
    let outcome = plan_platform(inputs, &mut planned).map_err(|failed| {
        let finding = Finding::new(false, failed.reason, &failed.message);
        planned.conditions.insert(failed.condition, finding);
        match failed.condition {
            conditions::SECURITY_GROUP => Blocked::waiting("the default security group"),
            _ => Blocked::invalid(failed.message),
        }
    });
    (planned, outcome)
}

fn plan_platform(inputs: &Inputs, planned: &mut Planned) -> Result<(), FailedCondition> {
    let platform = &inputs.pool.spec.platform;
    let (block, plan): (_, fn(&Inputs, &mut Planned) -> _) = match inputs.pool_block("type")? {
        PlatformKind::Agent => ("agent", agent::plan),
        PlatformKind::Aws => ("aws", aws::plan),
        PlatformKind::Azure => ("azure", azure::plan),
        PlatformKind::KubeVirt => ("kubevirt", kubevirt::plan),
        PlatformKind::OpenStack => ("openstack", openstack::plan),
        PlatformKind::PowerVs => ("powervs", powervs::plan),
        PlatformKind::None => ("", |_, _| Ok(())),
        PlatformKind::IbmCloud if inputs.pool.platform().is_upi() => ("ibmcloud", |_, _| Ok(())),
        PlatformKind::IbmCloud => {
            return Err(FieldError::new(
                "spec.platform.ibmcloud.providerType",
                "only UPI is supported",
            )
            .into());
        }
        PlatformKind::Gcp => {
            return Err(FieldError::new("spec.platform.type", "GCP has no node pools").into());
        }
    };
    let fields = platform.as_object().into_iter().flatten();
    for (name, _) in
        fields.filter(|(name, value)| !["type", block].contains(&name.as_str()) && !value.is_null())
    {
        planned.ignore(
            &format!("spec.platform.{name}"),
            "the pool is of another platform",
        );
    }
    plan(inputs, planned)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::templates::fixtures::Fixture;

    #[test]
    fn only_none_and_upi_go_without_a_template() {
        for platform in [
            json!({"type": "None"}),
            json!({"type": "IBMCloud", "ibmcloud": {"providerType": "UPI"}}),
        ] {
            let planned = Fixture::new(platform).plan();
            assert!(planned.template.is_none());
            // No boot image is needed, so none is reported as found.
            assert_eq!(
                Vec::from_iter(planned.conditions.into_keys()),
                ["ValidPlatformConfig"]
            );
        }
        let vpc = json!({"type": "IBMCloud", "ibmcloud": {"providerType": "VPC"}});
        Fixture::new(vpc).refuses("ValidPlatformConfig", "spec.platform.ibmcloud.providerType");
        Fixture::new(json!({"type": "Mainframe"}))
            .refuses("ValidPlatformConfig", "spec.platform.type");
    }

    #[test]
    fn the_block_of_another_platform_is_named() {
        Fixture::new(json!({"type": "None", "agent": {}})).ignores("spec.platform.agent");
    }
}
