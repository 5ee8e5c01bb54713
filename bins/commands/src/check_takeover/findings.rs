//! What the check has found, for a person or a program.

use serde::Serialize;

use crate::output;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Findings {
    pub refused: Vec<String>,
    pub without_effect: Vec<String>,
    /// `None` if the whole spec is refused.
    #[serde(flatten)]
    pub changes: Option<Changes>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Changes {
    pub restarts: Vec<String>,
    pub deletions: Vec<String>,
    pub not_checked: Vec<String>,
    pub replaced_nodes: Vec<String>,
}

impl Findings {
    pub fn text(&self) -> String {
        let refused = section("Refused settings", &self.refused);
        let Some(changes) = &self.changes else {
            return refused + "The check ends at this refusal, and others may follow it.\n";
        };
        [
            refused,
            section("Settings without effect", &self.without_effect),
            section("Pods that would restart", &changes.restarts),
            section("Workloads that would be deleted", &changes.deletions),
            section("Not checked", &changes.not_checked),
            section("Nodes that would be replaced", &changes.replaced_nodes),
        ]
        .concat()
    }
}

fn section(heading: &str, items: &[String]) -> String {
    if items.is_empty() {
        return format!("{heading}: none\n");
    }
    let lines = items
        .iter()
        .map(|item| format!("  {}\n", output::line(item)));
    format!("{heading}:\n{}", String::from_iter(lines))
}
