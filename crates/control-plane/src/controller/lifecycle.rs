//! Which control plane a namespace has, its finalizer, its pause and its pinned image.

use std::time::Duration;

use hostplane_api::FieldError;
use hostplane_reconcile::conditions::{self, Finding};
use hostplane_reconcile::object::Fields;
use hostplane_reconcile::{Namespace, RequestError, kinds};
use hostplane_runtime::flags::parse_bool;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::report::Report;
use crate::components::WORKLOADS;
use crate::config::annotations::PINNED_IMAGE;
use crate::{Config, Invalid, hypershift};

const FINALIZER: &str = hypershift!("finalizer");

/// Objects have fixed names, so a namespace has room for one control plane. The first keeps it.
pub async fn choose(namespace: Namespace<'_>) -> anyhow::Result<Option<Value>> {
    let mut all = namespace.list(kinds::CONTROL_PLANE);
    all.sort_by_key(|object| {
        (!has_finalizer(object), object["metadata"]["creationTimestamp"].text().to_owned())
    });
    let mut all = all.into_iter();
    let Some(first) = all.next() else { return Ok(None) };
    for other in all {
        if other.is_being_deleted() {
            remove_finalizer(namespace, &other).await?;
            continue;
        }
        let problem = format!("HostedControlPlane {} has this namespace already", first.name());
        let mut report = Report::new(namespace, other, conditions::now())?;
        report.set_validity(Some(&Invalid::from(FieldError::new("metadata.namespace", problem))));
        report.write().await?;
    }
    Ok(Some(first))
}

pub async fn add_finalizer(namespace: Namespace<'_>, object: Value) -> Result<Value, RequestError> {
    if has_finalizer(&object) {
        return Ok(object);
    }
    let finalizers = [object["metadata"]["finalizers"].items(), &[FINALIZER.into()]].concat();
    namespace.patch(kinds::CONTROL_PLANE, &object, json!({ "metadata": { "finalizers": finalizers } })).await
}

/// Removes what has no owner. The garbage collector takes the rest, except etcd's volumes and the
/// key that they need.
pub async fn finalize(namespace: Namespace<'_>, object: &Value) -> Result<(), RequestError> {
    if has_finalizer(object) {
        for name in WORKLOADS {
            if let Some(component) = namespace.get(&kinds::COMPONENT.named(name.0)) {
                namespace.delete(kinds::COMPONENT, &component).await?;
            }
        }
    }
    remove_finalizer(namespace, object).await
}

async fn remove_finalizer(namespace: Namespace<'_>, object: &Value) -> Result<(), RequestError> {
    if !has_finalizer(object) {
        return Ok(());
    }
    let others: Vec<_> =
        object["metadata"]["finalizers"].items().iter().filter(|name| *name != FINALIZER).collect();
    match namespace.patch(kinds::CONTROL_PLANE, object, json!({ "metadata": { "finalizers": others } })).await
    {
        Err(error) if !error.is_not_found() => Err(error),
        _ => Ok(()),
    }
}

fn has_finalizer(object: &Value) -> bool {
    object["metadata"]["finalizers"].items().iter().any(|name| name == FINALIZER)
}

pub fn release_image(object: &Value) -> &str {
    let spec = &object["spec"];
    Some(spec["controlPlaneReleaseImage"].text())
        .filter(|image| !image.is_empty())
        .unwrap_or(spec["releaseImage"].text())
}

/// Records the image of our own that the pods get, so that a newer operator restarts none of them.
pub async fn pin_own_image(report: &mut Report<'_>, config: &Config<'_>) -> Result<(), RequestError> {
    if config.annotations.pinned_image.is_none() {
        report.annotate(PINNED_IMAGE, &config.settings.own_image).await?;
    }
    Ok(())
}

#[derive(Debug, PartialEq, Eq)]
pub enum Pause {
    Off,
    /// HyperShift goes on when it cannot read the value.
    Unreadable(String),
    Indefinite,
    Until(Timestamp, Duration),
}

impl Pause {
    pub fn of(object: &Value, now: Timestamp) -> Self {
        let Some(text) = object["spec"]["pausedUntil"].as_str() else { return Self::Off };
        match (parse_bool(text), text.parse::<Timestamp>()) {
            (Ok(true), _) => Self::Indefinite,
            (_, Ok(end)) if end > now => Self::Until(end, end.duration_since(now).unsigned_abs()),
            (Err(_), Err(_)) => Self::Unreadable(text.into()),
            _ => Self::Off,
        }
    }

    pub fn is_on(&self) -> bool {
        matches!(self, Self::Indefinite | Self::Until(..))
    }

    pub fn remaining(&self) -> Option<Duration> {
        if let Self::Until(_, remaining) = self { Some(*remaining) } else { None }
    }

    pub fn finding(&self) -> Finding {
        let paused = |message: String| Finding::new(false, "ReconciliationPaused", message);
        match self {
            Self::Off => Finding::as_expected(""),
            Self::Indefinite => paused("paused until spec.pausedUntil is removed".into()),
            Self::Until(end, _) => paused(format!("paused until {end} by spec.pausedUntil")),
            Self::Unreadable(text) => {
                let message = format!("spec.pausedUntil: {text:?} is neither a boolean nor an RFC 3339 time");
                Finding::new(true, "InvalidPausedUntilValue", message)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pause_is_a_boolean_or_a_time() {
        let now = "2030-01-01T00:00:00Z".parse().unwrap();
        let pause = |text: &str| Pause::of(&json!({ "spec": { "pausedUntil": text } }), now);
        assert_eq!(pause("true"), Pause::Indefinite);
        assert_eq!(pause("false"), Pause::Off);
        assert_eq!(pause("2029-12-31T00:00:00Z"), Pause::Off);
        assert_eq!(pause("2030-01-01T01:01:00+01:00").remaining(), Some(Duration::from_secs(60)));
        assert_eq!(pause("soon"), Pause::Unreadable("soon".into()));
    }
}
