//! Whether Nodes are Ready, and why not.

use hostplane_api::workers::NodeHealth;
use hostplane_engine::Live;
use hostplane_engine::conditions::Finding;

use crate::views::Node;

/// A kubelet writes its own message.
const MAX_MESSAGE: usize = 300;
const NO_NETWORK: &str = "it has no pod network; name flannel in the annotation \
    hostplane.dev/add-ons or install another, and see that its pods run";

pub fn add(health: &mut NodeHealth, node: &Live<Node>) {
    let ready = node.condition("Ready").unwrap_or_default();
    health.total = health.total.saturating_add(1);
    if ready.is_true() {
        health.ready = health.ready.saturating_add(1);
    } else if health.cause.is_empty() {
        let said = match ready.message.as_str() {
            "" => "its kubelet has not reported",
            message => message,
        };
        health.lacks_network = said.contains("NetworkReady=false");
        let why = match health.lacks_network {
            true => NO_NETWORK,
            false => &said[..said.floor_char_boundary(MAX_MESSAGE)],
        };
        health.cause = format!("{}: {why}", node.name());
    }
}

pub fn finding(health: &NodeHealth) -> Finding {
    match health.complaint() {
        Some((reason, message)) => Finding::new(false, reason, message),
        None if health.total == 0 => Finding {
            reason: "NoNodes".into(),
            ..Finding::unknown("the cluster has no node")
        },
        None => Finding::as_expected(""),
    }
}
