//! The conditions in which HyperShift says whether it could encrypt with the cloud's key.

use hostplane_api::control_plane::PlatformKind;
use hostplane_reconcile::ComponentName;
use hostplane_reconcile::conditions::Finding;

use crate::component::{Groundwork, Parts, Planned};
use crate::config::Config;

pub const GROUNDWORK: [Groundwork; 1] = [Groundwork {
    name: ComponentName("kms-check"),
    needs: &[],
    plan,
}];

/// For an operator that cannot ask the cloud. With credentials for AWS, [`crate::aws`] does.
fn plan(config: &Config, parts: &mut Parts) -> Planned {
    let (condition, cloud, field) = match config.platform {
        PlatformKind::Aws if config.environment.aws.is_none() => {
            ("ValidAWSKMSConfig", "AWS", "aws")
        }
        PlatformKind::Azure => ("ValidAzureKMSConfig", "Azure", "azure"),
        _ => return Ok(()),
    };
    let message = if config.field("secretEncryption.kms")[field].is_null() {
        format!("No {cloud} KMS is configured")
    } else {
        format!("The key is not checked, since the operator makes no calls to {cloud}")
    };
    parts.findings.push((condition, Finding::unknown(message)));
    Ok(())
}
