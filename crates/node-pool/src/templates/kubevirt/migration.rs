use std::collections::BTreeSet;

use hostplane_api::MAX_REASON;
use hostplane_engine::Live;
use hostplane_engine::conditions::Finding;

/// Sums up the KubevirtMachines of one pool. With no machines there is nothing to say.
pub fn live_migration(machines: &[&Live]) -> Option<Finding> {
    let mut reasons = BTreeSet::new();
    let mut lines = BTreeSet::new();
    for machine in machines {
        if let Some(stuck) = machine
            .condition("VMLiveMigratable")
            .filter(|found| found.is_false())
        {
            let reason = crate::templates::inputs::given(&stuck.reason).unwrap_or("NotMigratable");
            reasons.insert(reason.to_owned());
            lines.insert(format!(
                "\nMachine {}: {reason}: {}",
                machine.name(),
                stuck.message
            ));
        }
    }
    if lines.is_empty() {
        return (!machines.is_empty()).then(|| Finding::as_expected(""));
    }
    let reason = Vec::from_iter(reasons).join(",");
    let reason = reason[..reason.floor_char_boundary(MAX_REASON)].trim_end_matches(',');
    let heading = format!(
        "{} of {} machines cannot migrate live",
        lines.len(),
        machines.len()
    );
    Some(Finding::new(
        false,
        reason.to_owned(),
        heading + &String::from_iter(lines),
    ))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_summary_does_not_depend_on_the_order_of_machines() {
        let machine = |name, status, reason| {
            let condition = json!({"type": "VMLiveMigratable", "status": status, "reason": reason, "message": "why"});
            Live::new(
                hostplane_engine::kinds::KUBEVIRT_MACHINE,
                json!({"metadata": {"name": name}, "status": {"conditions": [condition]}}),
            )
        };
        let (a, b, c) = (
            machine("a", "False", "Net"),
            machine("b", "False", "Disk"),
            machine("c", "True", ""),
        );
        assert_eq!(live_migration(&[]), None);
        assert!(live_migration(&[&c]).unwrap().holds());
        let message =
            "2 of 3 machines cannot migrate live\nMachine a: Net: why\nMachine b: Disk: why";
        assert_eq!(
            live_migration(&[&c, &b, &a]),
            Some(Finding::new(false, "Disk,Net", message))
        );
    }
}
