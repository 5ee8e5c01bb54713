use crate::ReferenceError;

/// Its text holds no credential, and is the same each time that the same thing goes wrong.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("cannot read image {image}: {cause}")]
pub struct Error {
    pub image: String,
    pub cause: Cause,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Cause {
    #[error(transparent)]
    Reference(#[from] ReferenceError),
    #[error("the pull secret {0}")]
    PullSecret(String),
    #[error("access denied, and the pull secret has no entry for it")]
    NoCredentials,
    #[error("access denied with the credentials of the pull secret")]
    Denied,
    #[error("the registry does not have it")]
    NotFound,
    #[error("the registry is unavailable: {0}")]
    Unavailable(String),
    /// The registry's answer or the image breaks a format or a limit.
    #[error("{0}")]
    Invalid(String),
    #[error("cannot write its files: {0}")]
    Disk(String),
    /// Each mirror that was asked and then the source, with its failure.
    #[error("{}", .0.iter().map(|(name, cause)| format!("{name}: {cause}")).collect::<Vec<_>>().join("; "))]
    Everywhere(Vec<(String, Cause)>),
}

impl Cause {
    pub(crate) fn of(self, image: &str) -> Error {
        Error {
            image: image.into(),
            cause: self,
        }
    }

    pub(crate) fn invalid(text: impl Into<String>) -> Self {
        Self::Invalid(text.into())
    }

    pub(crate) fn everywhere(failures: Vec<(String, Self)>) -> Self {
        match <[_; 1]>::try_from(failures) {
            Ok([(_, only)]) => only,
            Err(several) => Self::Everywhere(several),
        }
    }

    /// Whether an earlier answer may still be true.
    pub(crate) fn is_outage(&self) -> bool {
        match self {
            Self::Unavailable(_) => true,
            Self::Everywhere(failures) => failures.iter().any(|(_, cause)| cause.is_outage()),
            _ => false,
        }
    }
}

/// The parser's own message may quote any amount of the input, so only the place is named.
pub(crate) fn parse_json<T: serde::de::DeserializeOwned>(
    json: &[u8],
    what: &str,
) -> Result<T, Cause> {
    serde_json::from_slice(json).map_err(|error| {
        Cause::Invalid(format!(
            "{what} is malformed at line {}, column {}",
            error.line(),
            error.column()
        ))
    })
}
