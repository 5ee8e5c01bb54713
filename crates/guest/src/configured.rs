//! The condition `GuestConfigured`. Each controller finds its own parts of it, and the gravest gives the reason.

use hostplane_api::AS_EXPECTED;
use hostplane_api::guest::UNUSABLE_ADDRESS;
use hostplane_engine::conditions::Finding;
use hostplane_engine::joined;
use hostplane_runtime::describe;

pub const CONDITION: &str = "GuestConfigured";

const FAILED: &str = "ReconciliationError";
const WAITING: &str = "Waiting";
const GRAVEST_FIRST: [&str; 4] = [FAILED, UNUSABLE_ADDRESS, WAITING, AS_EXPECTED];

pub fn failed(message: impl Into<String>) -> Finding {
    Finding::new(false, FAILED, message)
}

pub fn error(error: &anyhow::Error) -> Finding {
    failed(describe(&**error))
}

pub fn unusable_address(message: String) -> Finding {
    Finding::new(false, UNUSABLE_ADDRESS, message)
}

pub fn waiting(message: impl Into<String>) -> Finding {
    Finding::new(false, WAITING, message)
}

/// Worth knowing, and no fault of the configuration: the condition stays True.
pub fn note(message: String) -> Finding {
    Finding::as_expected(message)
}

pub fn is_failure(part: &Finding) -> bool {
    part.reason == FAILED
}

/// The whole condition, with the message of every part.
pub fn of_parts(mut parts: Vec<&Finding>) -> Finding {
    parts.sort_by_key(|part| {
        GRAVEST_FIRST
            .iter()
            .position(|reason| part.reason == *reason)
    });
    parts.dedup();
    let message = joined(parts.iter().map(|part| &part.message));
    match parts.first() {
        Some(gravest) => Finding::new(gravest.holds(), gravest.reason.clone(), message),
        None => Finding::as_expected(message),
    }
}
