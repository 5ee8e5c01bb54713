//! Why something cannot proceed.

use std::fmt::{self, Display};
use std::time::Duration;

use hostplane_api::FieldError;
use hostplane_runtime::describe;

use crate::RequestError;
use crate::conditions::Finding;

/// Why a plan, a component or a whole pass cannot proceed.
///
/// It survives a trip through [`anyhow::Error`], so a function that returns one of those can raise
/// it too. Any other error converts to [`Cause::Failed`], and a [`FieldError`] to [`Cause::Invalid`].
/// Code decides by [`Self::cause`] and [`Self::reason`], and never by the message.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Blocked {
    pub cause: Cause,
    /// For a condition, where the usual reason of the cause is not enough.
    pub reason: Option<&'static str>,
    /// While waiting, it completes "waiting for ...".
    pub message: String,
    /// The faulty fields of an invalid spec, as far as they are known.
    pub fields: Vec<FieldError>,
    /// How soon to look again, where that differs from the controller's usual time.
    pub retry_after: Option<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// Only a user can put it right.
    Invalid,
    /// Another program or a later pass will bring what is missing. It is no fault.
    Waiting,
    /// Trying again may help. After a conflict, somebody else wrote first, which is nothing to report.
    Failed { is_conflict: bool },
}

impl Blocked {
    pub fn invalid(problem: impl Display) -> Self {
        Self::new(Cause::Invalid, problem)
    }

    /// `what` completes "waiting for ...".
    pub fn waiting(what: impl Display) -> Self {
        Self::new(Cause::Waiting, what)
    }

    pub fn failed(error: impl Display) -> Self {
        Self::new(Cause::Failed { is_conflict: false }, error)
    }

    /// Fails if there is any.
    pub fn unless_empty(errors: Vec<FieldError>) -> Result<(), Self> {
        match errors.is_empty() {
            true => Ok(()),
            false => Err(errors.into()),
        }
    }

    pub fn with_reason(self, reason: &'static str) -> Self {
        let reason = Some(reason);
        Self { reason, ..self }
    }

    pub fn with_retry_after(self, wait: Duration) -> Self {
        let retry_after = Some(wait);
        Self {
            retry_after,
            ..self
        }
    }

    /// Starts the message with what it is about.
    pub fn about(self, subject: impl Display) -> Self {
        let message = format!("{subject}: {}", self.message);
        Self { message, ..self }
    }

    pub fn is_waiting(&self) -> bool {
        self.cause == Cause::Waiting
    }

    pub fn is_conflict(&self) -> bool {
        self.cause == Cause::Failed { is_conflict: true }
    }

    /// A False condition, with `usual` as its reason unless this has its own.
    pub fn finding(&self, usual: &'static str) -> Finding {
        Finding::new(false, self.reason.unwrap_or(usual), self.to_string())
    }

    fn new(cause: Cause, message: impl Display) -> Self {
        Self {
            cause,
            reason: None,
            message: message.to_string(),
            fields: Vec::new(),
            retry_after: None,
        }
    }
}

impl Display for Blocked {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let start = if self.is_waiting() {
            "waiting for "
        } else {
            ""
        };
        write!(f, "{start}{}", self.message)
    }
}

impl std::error::Error for Blocked {}

/// Several sentences as one message.
pub fn joined(parts: impl IntoIterator<Item = impl Display>) -> String {
    let parts: Vec<_> = parts.into_iter().map(|part| part.to_string()).collect();
    parts.join("; ")
}

impl From<Vec<FieldError>> for Blocked {
    fn from(fields: Vec<FieldError>) -> Self {
        let invalid = Self::invalid(joined(&fields));
        Self { fields, ..invalid }
    }
}

impl From<FieldError> for Blocked {
    fn from(error: FieldError) -> Self {
        vec![error].into()
    }
}

impl From<RequestError> for Blocked {
    fn from(error: RequestError) -> Self {
        anyhow::Error::new(error).into()
    }
}

impl From<anyhow::Error> for Blocked {
    fn from(error: anyhow::Error) -> Self {
        let is_conflict = crate::is_conflict(&error);
        let message = describe(&*error);
        match (
            error.downcast_ref::<Self>(),
            error.downcast_ref::<FieldError>(),
        ) {
            // Context says what was being done, and would not complete "waiting for".
            (Some(inner), _) if inner.is_waiting() => inner.clone(),
            (Some(inner), _) => Self {
                message,
                ..inner.clone()
            },
            (None, Some(field)) => Self {
                message,
                ..field.clone().into()
            },
            (None, None) => Self::new(Cause::Failed { is_conflict }, message),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after_a_trip(error: impl Into<anyhow::Error>) -> Blocked {
        error.into().context("cannot plan").into()
    }

    #[test]
    fn the_cause_survives_a_trip_through_anyhow() {
        let waiting = Blocked::waiting("Secret a").with_reason("NotYet");
        assert_eq!(after_a_trip(waiting.clone()), waiting);
        let invalid = after_a_trip(FieldError::new("spec.a", "it is required"));
        assert_eq!(invalid.cause, Cause::Invalid);
        assert_eq!(invalid.to_string(), "cannot plan: spec.a: it is required");
    }

    #[test]
    fn a_conflict_stays_one_in_both_directions() {
        let (code, message) = (409, "changed".into());
        let blocked = after_a_trip(RequestError::Refused { code, message });
        assert!(blocked.is_conflict());
        assert!(crate::is_conflict(&blocked.into()));
        assert!(!after_a_trip(RequestError::Timeout).is_conflict());
    }
}
