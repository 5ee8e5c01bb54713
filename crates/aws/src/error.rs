//! Why a call failed, in words that are the same each time it fails so.

use crate::MAX_PAGES;

pub type Result<T> = std::result::Result<T, Error>;

const MAX_CODE: usize = 80;

/// It holds neither a request ID nor AWS's own message, so it can go into a condition.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{action}: {cause}")]
pub struct Error {
    pub kind: Kind,
    action: &'static str,
    cause: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// The identity lacks the right.
    Denied,
    Duplicate,
    /// AWS no longer takes the credentials.
    Expired,
    /// Something else depends on the resource.
    InUse,
    /// There is no web identity token, or STS refuses it.
    InvalidIdentity,
    NotFound,
    Throttled,
    /// No answer, or a fault on AWS's side.
    Unavailable,
    Other,
}

impl Error {
    pub(crate) fn new(kind: Kind, action: &'static str, cause: impl Into<String>) -> Self {
        Self {
            kind,
            action,
            cause: cause.into(),
        }
    }

    pub(crate) fn other(action: &'static str, cause: impl Into<String>) -> Self {
        Self::new(Kind::Other, action, cause)
    }

    pub(crate) fn endless(action: &'static str) -> Self {
        Self::other(
            action,
            format!("the answer has more than {MAX_PAGES} pages"),
        )
    }

    pub(crate) fn refused(action: &'static str, status: u16, code: &str) -> Self {
        let is_code = (1..=MAX_CODE).contains(&code.len())
            && code
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "._".contains(c));
        Self::new(
            kind_of(status, code),
            action,
            if is_code {
                code.into()
            } else {
                format!("HTTP {status}")
            },
        )
    }

    /// Whether the same call may well work a moment later.
    pub fn is_passing(&self) -> bool {
        matches!(self.kind, Kind::Throttled | Kind::Unavailable)
    }
}

fn kind_of(status: u16, code: &str) -> Kind {
    match code {
        "AccessDenied" | "AccessDeniedException" | "UnauthorizedOperation" => Kind::Denied,
        "DependencyViolation" => Kind::InUse,
        "AuthFailure" | "ExpiredToken" | "ExpiredTokenException" | "RequestExpired" => {
            Kind::Expired
        }
        "IDPCommunicationError" | "RequestTimeout" => Kind::Unavailable,
        "NoSuchHostedZone" => Kind::NotFound,
        "PriorRequestNotComplete" | "RequestLimitExceeded" => Kind::Throttled,
        _ if code.contains("Throttl") || status == 429 => Kind::Throttled,
        _ if code.ends_with(".Duplicate") => Kind::Duplicate,
        _ if code.ends_with(".NotFound") => Kind::NotFound,
        _ if status >= 500 => Kind::Unavailable,
        _ => Kind::Other,
    }
}

/// For a call to which a missing resource is as good as an empty answer.
pub(crate) fn unless_missing<T: Default>(outcome: Result<T>) -> Result<T> {
    match outcome {
        Err(error) if error.kind == Kind::NotFound => Ok(T::default()),
        outcome => outcome,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_code_decides_before_the_status_and_only_a_code_is_quoted() {
        let cases = [
            (
                503,
                "RequestLimitExceeded",
                Kind::Throttled,
                "RequestLimitExceeded",
            ),
            (
                400,
                "ThrottlingException",
                Kind::Throttled,
                "ThrottlingException",
            ),
            (
                400,
                "InvalidGroup.NotFound",
                Kind::NotFound,
                "InvalidGroup.NotFound",
            ),
            (
                403,
                "UnauthorizedOperation",
                Kind::Denied,
                "UnauthorizedOperation",
            ),
            (502, "", Kind::Unavailable, "HTTP 502"),
            (404, "<b>request 17</b>", Kind::Other, "HTTP 404"),
        ];
        for (status, code, kind, cause) in cases {
            let error = Error::refused("Act", status, code);
            assert_eq!(
                (error.kind, error.to_string()),
                (kind, format!("Act: {cause}"))
            );
        }
    }
}
