//! Moves a running cluster to other addresses. [`Ways`] says how far it has come.

use hostplane_api::succession::{Answer, Answers, Stage};
use hostplane_api::upkeep::{ADDRESSES, ADDRESSES_MOVED, ESTABLISHED_KEYS, rotated};
use hostplane_control_plane::controller::hibernation::Running;
use hostplane_control_plane::controller::report::{Report, Topic};
use hostplane_engine::conditions::Finding;
use hostplane_engine::{Patch, kinds, to_json};
use jiff::Timestamp;

use super::pin::Pin;
use super::{Context, addresses, servers};
use crate::components::infrastructure::Entrance;
use crate::components::{api_server, ignition};
use crate::ways::{OFFERED_AT, Way, Ways};

/// Takes at most one step. Call this after the plan is applied, so that the Services and routes are the spec's.
pub async fn advance(report: &mut Report<'_>, context: &Context) -> anyhow::Result<()> {
    if report.object.annotation(ESTABLISHED_KEYS).is_none() {
        return Ok(());
    }
    let (wanted, before) = (&context.wanted, Ways::of(&report.object));
    let found = found(report, context).await;
    let Some(mut ways) = before.clone().or_else(|| found.clone().ok().map(Ways::new)) else {
        return Ok(());
    };
    let mut awaited = None;
    if !ways.newest().leads_as(wanted) {
        let why = found.and_then(|way| offer(report, context, &mut ways, way));
        awaited = why.err().map(|why| {
            (
                "Offering",
                format!("step 1 of 3, the new address is set up: {why}"),
            )
        });
    } else {
        ways.offered = None;
        if let Ok(way) = found {
            *ways.next.as_mut().unwrap_or(&mut ways.told) = way;
        }
    }
    let awaited = awaited.or_else(|| follow(report, &mut ways));
    let overlap = context.config.annotations.upkeep.move_overlap();
    let until = ways
        .moved_at
        .and_then(|time| time.checked_add(overlap).ok());
    if until.is_some_and(|until| until <= report.now) {
        ways.former.clear();
    }
    match awaited {
        Some((reason, message)) => {
            report.set(ADDRESSES_MOVED, Finding::new(false, reason, message))
        }
        None if ways.moved_at.is_some() || report.find(ADDRESSES_MOVED).is_some() => {
            report.set(
                ADDRESSES_MOVED,
                Finding::as_expected(still_served(&ways, until)),
            );
        }
        None => {}
    }
    if before.as_ref() != Some(&ways) {
        let record = to_json(&ways).to_string();
        report
            .update(&Patch::new().annotation(ADDRESSES, &*record))
            .await?;
    }
    Ok(())
}

/// The spec's way with its endpoints, or what those wait for.
async fn found(report: &Report<'_>, context: &Context) -> Result<Way, String> {
    if let Some(failure) = report.complaint(Topic::ReconciliationSucceeded) {
        return Err(failure.into());
    }
    let attachment = context.attachment.as_ref();
    let (endpoints, waits) = addresses::survey(report.namespace, &context.config, attachment).await;
    let way = Way {
        endpoints,
        ..context.wanted.clone()
    };
    waits
        .is_empty()
        .then_some(way)
        .ok_or_else(|| waits.join("; "))
}

/// Makes it the next way, once the control plane serves it.
fn offer(report: &Report, context: &Context, ways: &mut Ways, way: Way) -> Result<(), String> {
    if let Some(why) = obstacle(context, &ways.told, &way) {
        return Err(why);
    }
    // Such as another Gateway under the same names: no worker has anything to learn.
    let is_alike = ways.next.is_none()
        && way.endpoints == ways.told.endpoints
        && way.is_routed() == ways.told.is_routed();
    if !is_alike {
        if ways.offered.as_ref() != Some(&way.endpoints) {
            ways.offered = Some(way.endpoints.clone());
            ways.offered_at = Some(report.now);
        }
        let stamp = ways.offered_at.map(|time| time.to_string());
        let mut serving = [api_server::NAME, ignition::NAME].into_iter();
        let is_behind =
            |name: &_| servers::is_behind(report.namespace, *name, OFFERED_AT, stamp.as_deref());
        if let Some(name) = serving.find(is_behind) {
            return Err(format!("waiting for {name} to restart"));
        }
    }
    ways.offered = None;
    ways.former.retain(|one| !one.leads_as(&way));
    if is_alike {
        let former = std::mem::replace(&mut ways.told, way);
        ways.former.insert(0, former);
        // An unfinished move stays so.
        ways.moved_at = (ways.number.is_none() || ways.moved_at.is_some()).then_some(report.now);
    } else {
        // Some kubelets may have moved to one that is now given up.
        let given_up = ways.next.replace(way);
        ways.former.splice(..0, given_up);
        let now = report.now.as_second().unsigned_abs();
        ways.number = Some(now.max(ways.number.map_or(0, |last| last + 1)));
        ways.moved_at = None;
    }
    Ok(())
}

fn obstacle(context: &Context, from: &Way, way: &Way) -> Option<String> {
    let host = &way.endpoints.get(&Entrance::ApiServer)?.host;
    let proxy = context.config.workers.proxy.as_ref();
    let config = &context.config;
    let lacks_proxy =
        config.api_server_proxy().is_none() && !config.annotations.has_no_api_server_proxy;
    if context.running != Running::All {
        Some("it waits while the cluster is hibernated or being restored".into())
    } else if matches!(context.pin, Pin::Held(_)) {
        Some("it waits for `hostplane repin`".into())
    } else if way.is_routed() && !from.is_routed() && lacks_proxy {
        Some("pods would lose the Service kubernetes, since the cluster cannot have apiserver-proxy; disable that add-on to move all the same".into())
    } else if proxy.is_some_and(|proxy| !proxy.exempt.contains(host)) {
        Some(format!(
            "kubelets would dial {host} through their proxy; add it to spec.configuration.proxy.noProxy, and give the workers that"
        ))
    } else {
        None
    }
}

/// Takes the step that the guest has answered. It returns the reason and the message while the move lasts.
fn follow(report: &Report, ways: &mut Ways) -> Option<(&'static str, String)> {
    let part = ways.last_move(false)?.part;
    let (reason, purpose) = match part.stage {
        Stage::Done => return None,
        Stage::Following => ("MovingKubelets", "step 2 of 3, the kubelets move"),
        _ => ("MovingAddOns", "step 3 of 3, the add-ons move"),
    };
    let told = kinds::CONFIG_MAP.named(rotated::CONFIG_MAP);
    let told = report.namespace.get::<()>(&told).unwrap_or_default();
    let answer = Answers::read(told.annotation(Answers::ANNOTATION)).addresses;
    if let Some(why) = Answer::awaited_in(answer.as_ref(), part.number, part.stage) {
        return Some((reason, format!("{purpose}: {why}")));
    }
    match ways.next.take() {
        Some(next) => {
            let former = std::mem::replace(&mut ways.told, next);
            ways.former
                .splice(..0, Some(former).filter(|one| !one.leads_as(&ways.told)));
        }
        None => ways.moved_at = Some(report.now),
    }
    follow(report, ways)
}

fn still_served(ways: &Ways, until: Option<Timestamp>) -> String {
    let endpoint = |way: &Way| way.endpoints.get(&Entrance::ApiServer).cloned();
    let former = ways
        .former
        .iter()
        .filter_map(endpoint)
        .find(|one| Some(one) != endpoint(&ways.told).as_ref());
    match former.zip(until) {
        Some((former, until)) => format!("{} is served too until {until:.0}", former.url()),
        None => String::new(),
    }
}
