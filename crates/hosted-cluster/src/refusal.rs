use hostplane_api::FieldError;
use hostplane_engine::Blocked;

/// Why a HostedCluster cannot be acted on. Nothing of it is written then, and what runs stays.
#[derive(Debug)]
pub enum Refusal {
    Configuration(String),
    Release(String),
}

impl From<FieldError> for Refusal {
    fn from(error: FieldError) -> Self {
        Self::Configuration(error.to_string())
    }
}

/// The control plane's verdict, in the HostedCluster's field names.
impl From<Blocked> for Refusal {
    fn from(invalid: Blocked) -> Self {
        let message = invalid.to_string();
        match hostplane_control_plane::validity::is_about_release(&invalid) {
            false => Self::Configuration(message),
            true => Self::Release(message.replacen("eleaseImage", "elease.image", 1)),
        }
    }
}
