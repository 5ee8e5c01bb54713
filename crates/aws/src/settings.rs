//! What can be wrong with the variables, the shared files or a region.

use std::io;

/// It quotes names and paths, and never a file's content.
#[derive(Debug, thiserror::Error)]
pub enum SettingError {
    #[error("{0:?} is not a region")]
    Region(String),
    #[error("{0} is not an HTTP or HTTPS URL")]
    Url(&'static str),
    #[error("{0} needs HTTPS, loopback or the address of an agent")]
    UnsafeAgent(&'static str),
    #[error("{set} needs {missing}")]
    Incomplete {
        set: &'static str,
        missing: &'static str,
    },
    #[error("no variable or profile has any, and AWS_EC2_METADATA_DISABLED is true")]
    NoCredentials,
    #[error("cannot read {path}: {cause}")]
    Unreadable { path: String, cause: io::Error },
    #[error("{path} is larger than {max_mib} MiB")]
    TooLarge { path: String, max_mib: u64 },
    #[error("{path}: line {line} is malformed")]
    Malformed { path: String, line: usize },
    #[error("there is no profile {0}")]
    NoProfile(String),
    #[error("profile {profile}: {key} is not supported")]
    Unsupported { profile: String, key: &'static str },
    #[error("profile {0} has no complete key")]
    NoKey(String),
    #[error("profile {0} has a role and no usable source")]
    NoSource(String),
    #[error("profile {profile} is part of a loop, or of a chain of more than {max_roles} roles")]
    Loop { profile: String, max_roles: usize },
}
