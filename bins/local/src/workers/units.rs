//! Asking a worker's systemd, from the host. Without root, or before it has booted, there is no answer.

use std::process::Command;

use crate::node::Node;
use crate::{logs, tools};

fn run(node: &Node, words: &[&str]) -> Option<String> {
    let mut nsenter = Command::new(tools::NSENTER.find().ok()?);
    nsenter.env_clear().env("PATH", tools::SYSTEM_PATH).args([
        "--mount",
        "--pid",
        "--target",
        &node.pid().ok()??.to_string(),
    ]);
    tools::output(nsenter.args(words)).ok()
}

/// Whether systemd has given it up, or it has ended once more after three restarts.
pub fn keeps_failing(node: &Node, unit: &str) -> bool {
    let shown = run(
        node,
        &["systemctl", "show", "--property=SubState,NRestarts", unit],
    );
    let shown = shown.unwrap_or_default();
    let property = |name| shown.lines().find_map(|line| line.strip_prefix(name));
    let restarts = property("NRestarts=").and_then(|count| count.parse::<u32>().ok());
    matches!(
        (property("SubState="), restarts),
        (Some("failed"), _) | (Some("auto-restart"), Some(3..))
    )
}

/// The end of a unit's journal, for an error message.
pub fn journal(node: &Node, unit: &str) -> String {
    let text = run(
        node,
        &["journalctl", "--output=cat", "--lines=50", "--unit", unit],
    );
    text.map(|text| logs::excerpt(&format!("The end of the journal of {unit}"), &text))
        .unwrap_or_default()
}
