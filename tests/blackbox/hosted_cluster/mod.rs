//! `hostplane operator`, with only the rights of `deploy/`.

mod access;
mod cache;
mod cluster_api;
mod deletion;
mod gateway;
mod gitops;
mod lifecycle;
mod network;
mod openshift;
mod pin;
mod privileges;
mod pull_secret;
mod status;
mod tenancy;
mod upgrade;
mod upkeep;
mod volumes;

use hostplane_engine::kinds::HOSTED_CLUSTER;
use hostplane_engine::{Kind, kinds};
use serde_json::json;

use crate::support::fleet::Fleet;
use crate::support::hosted::unique;
use crate::support::operator::Operator;
use crate::support::wait_until;

/// Waits for whole passes of the HostedCluster controller that began after this call.
fn passes(fleet: &Fleet, operator: &Operator, name: &str) {
    let count =
        || operator.metric(r#"controller_runtime_reconcile_total{controller="hostedcluster""#);
    for _ in 0..3 {
        let before = count();
        fleet.patch(
            HOSTED_CLUSTER,
            name,
            &json!({ "metadata": { "labels": { "poke": unique().to_string() } } }),
        );
        wait_until("another pass", || count() > before);
    }
}

#[track_caller]
fn expect_settled(fleet: &Fleet, operator: &Operator, name: &str) {
    let mut rounds = 0;
    wait_until("passes without a write", || {
        let before = fleet.writes().len();
        passes(fleet, operator, name);
        rounds += 1;
        let news = fleet.writes().split_off(before);
        assert!(rounds < 10, "it keeps writing: {news:?}");
        news.is_empty()
    });
}

#[track_caller]
fn expect_refusal(fleet: &Fleet, name: &str, text: &str) {
    fleet.expect_condition_of(
        HOSTED_CLUSTER,
        name,
        "ValidConfiguration",
        "False/InvalidConfiguration",
        text,
    );
}

fn namespace_path(name: &str) -> String {
    format!("/api/v1/{}/{name}", kinds::NAMESPACE.plural)
}

#[track_caller]
fn expect_gone(place: &crate::support::hosted::Hosted, kind: &Kind, name: &str) {
    wait_until(&format!("{} {name} to go", kind.name), || {
        place.get(kind, name).is_none()
    });
}
