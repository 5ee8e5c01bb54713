//! The sorts of invalid spec. Each is a [`Blocked`] with the reason that its condition gets.

use hostplane_api::FieldError;
use hostplane_engine::Blocked;

/// The reason of a [`Blocked`] that has none of its own.
pub const INVALID_CONFIGURATION: &str = "InvalidConfiguration";
pub const LACKS_CAPABILITY: &str = "InsufficientClusterCapabilities";
pub const INVALID_IMAGE: &str = "InvalidImage";
pub const MISSING_IMAGES: &str = "MissingReleaseImages";

/// The spec needs an API that the management cluster lacks.
pub fn lacks_capability(error: FieldError) -> Blocked {
    Blocked::from(error).with_reason(LACKS_CAPABILITY)
}

pub fn invalid_image(error: FieldError) -> Blocked {
    Blocked::from(error).with_reason(INVALID_IMAGE)
}

/// Whether ValidReleaseInfo tells of it, and not the condition for the configuration.
pub fn is_about_release(invalid: &Blocked) -> bool {
    matches!(invalid.reason, Some(INVALID_IMAGE | MISSING_IMAGES))
}
