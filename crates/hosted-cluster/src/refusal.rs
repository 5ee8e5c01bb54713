use hostplane_api::FieldError;
use hostplane_control_plane::Invalid;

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
impl From<Invalid> for Refusal {
    fn from(invalid: Invalid) -> Self {
        let message = invalid.to_string();
        match invalid {
            Invalid::Fields(_) | Invalid::Capability(_) => Self::Configuration(message),
            Invalid::ReleaseImage(_) | Invalid::MissingImages(_) => {
                Self::Release(message.replacen("eleaseImage", "elease.image", 1))
            }
        }
    }
}
