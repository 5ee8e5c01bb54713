//! The conditions in which HyperShift says whether it could encrypt with the cloud's key.

use hostplane_api::control_plane::PlatformKind;
use hostplane_engine::ComponentName;
use hostplane_engine::conditions::Finding;

use crate::component::{Parts, Planned, Prerequisite};
use crate::config::Config;

pub const PREREQUISITES: [Prerequisite; 1] = [Prerequisite {
    name: ComponentName("kms-check"),
    needs: &[],
    plan,
}];

/// For an operator that cannot ask the cloud. With credentials for AWS, [`crate::aws`] does.
fn plan(config: &Config, parts: &mut Parts) -> Planned {
    let kms = config.key_service();
    let (condition, cloud, is_set) = match config.platform {
        PlatformKind::Aws if config.environment.aws.is_none() => (
            "ValidAWSKMSConfig",
            "AWS",
            kms.is_some_and(|kms| kms.aws.is_some()),
        ),
        PlatformKind::Azure => (
            "ValidAzureKMSConfig",
            "Azure",
            kms.is_some_and(|kms| kms.azure.is_some()),
        ),
        _ => return Ok(()),
    };
    let message = match is_set {
        true => format!("The key is not checked, since the operator makes no calls to {cloud}"),
        false => format!("No {cloud} KMS is configured"),
    };
    parts.findings.push((condition, Finding::unknown(message)));
    Ok(())
}
