//! The conditions of a NodePool that follow from its platform.

use std::collections::BTreeMap;

use hostplane_api::FieldError;
use hostplane_api::control_plane::PlatformKind;
use hostplane_engine::Blocked;
use hostplane_engine::conditions::Finding;

use crate::templates::Planned;

pub const VALID_CONFIG: &str = "ValidPlatformConfig";
pub const VALID_IMAGE: &str = "ValidPlatformImage";
pub const VALID_TEMPLATE: &str = "ValidMachineTemplate";
pub const SECURITY_GROUP: &str = "AWSSecurityGroupAvailable";

/// Those of them that a plan or a refusal does not list do not apply, and leave the pool.
pub const ALL: [&str; 4] = [VALID_CONFIG, VALID_IMAGE, VALID_TEMPLATE, SECURITY_GROUP];

pub(crate) const VALIDATION_FAILED: &str = "ValidationFailed";

pub type Conditions = BTreeMap<&'static str, Finding>;

/// Why there is no template, and the condition that says so.
pub(crate) struct FailedCondition {
    pub condition: &'static str,
    pub reason: &'static str,
    pub message: String,
}

impl FailedCondition {
    pub fn with_image(error: FieldError) -> Self {
        Self {
            condition: VALID_IMAGE,
            ..error.into()
        }
    }
}

impl From<FieldError> for FailedCondition {
    fn from(error: FieldError) -> Self {
        Self {
            condition: VALID_CONFIG,
            reason: VALIDATION_FAILED,
            message: error.to_string(),
        }
    }
}

impl Planned {
    pub(crate) fn found_image(&mut self, image: &str) {
        self.conditions.insert(
            VALID_IMAGE,
            Finding::as_expected(format!("The boot image is {image}")),
        );
    }

    /// Names a field that has no effect. HyperShift runs such a pool, so it is not stopped.
    pub(crate) fn ignore(&mut self, field: &str, because: &str) {
        self.warn(
            VALIDATION_FAILED,
            format!("{field}: has no effect, because {because}"),
        );
    }

    pub(crate) fn warn(&mut self, reason: &'static str, mut message: String) {
        if let Some(earlier) = self
            .conditions
            .get(VALID_CONFIG)
            .filter(|finding| !finding.holds())
        {
            message = format!("{}; {message}", earlier.message);
        }
        self.conditions
            .insert(VALID_CONFIG, Finding::new(false, reason, message));
    }
}

/// The table behind ValidArchPlatform. The error is that condition's message.
pub fn supports_arch(platform: PlatformKind, arch: &str) -> Result<(), Blocked> {
    let supported: &[&str] = match platform {
        PlatformKind::Aws | PlatformKind::Azure | PlatformKind::None => &["amd64", "arm64"],
        PlatformKind::Agent => &["amd64", "arm64", "ppc64le"],
        PlatformKind::KubeVirt => &["amd64", "s390x"],
        PlatformKind::OpenStack | PlatformKind::IbmCloud | PlatformKind::Gcp => &["amd64"],
        PlatformKind::PowerVs => &["ppc64le"],
    };
    if supported.contains(&arch) {
        return Ok(());
    }
    Err(Blocked::invalid(format!(
        "spec.arch: this platform has no {arch} machines, only {}",
        supported.join(", ")
    )))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unsupported_architecture_is_answered_with_the_supported_ones() {
        assert_eq!(supports_arch(PlatformKind::KubeVirt, "s390x"), Ok(()));
        assert!(
            supports_arch(PlatformKind::PowerVs, "amd64")
                .unwrap_err()
                .message
                .ends_with("only ppc64le")
        );
    }
}
