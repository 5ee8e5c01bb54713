//! The conditions that sum up a pool's Machines.

use std::collections::BTreeMap;
use std::net::IpAddr;

use hostplane_api::AS_EXPECTED;
use hostplane_api::views::AnyCondition;
use hostplane_engine::Live;
use hostplane_engine::conditions::Finding;
use ipnet::IpNet;

use crate::report::NOT_FOUND;
use crate::views::{HostedCluster, Machine};

/// Shared among the reasons, so that a common one does not crowd out a rare one.
const MESSAGE_BUDGET: usize = 900;

pub fn readiness(machines: &[Live<Machine>], wants_none: bool) -> Finding {
    summarize(machines, wants_none, "ready", |machine| {
        let ready = unmet(machine, "Ready")?;
        // A provider's own words say more than Cluster API's count of steps.
        let is_count = |found: &AnyCondition| found.message.ends_with(" completed");
        Some(
            unmet(machine, "InfrastructureReady")
                .filter(|found| !is_count(found))
                .unwrap_or(ready),
        )
    })
}

pub fn health(machines: &[Live<Machine>], wants_none: bool) -> Finding {
    summarize(machines, wants_none, "healthy", |machine| {
        unmet(machine, "NodeHealthy")
    })
}

/// A machine with an address outside the pods' network may have more inside it: those are the pod
/// network's own.
pub fn network_conflict(
    machines: &[Live<Machine>],
    hosted_cluster: &HostedCluster,
) -> Option<Finding> {
    let entries = &hosted_cluster.spec.networking.cluster_network;
    let networks: Vec<IpNet> = entries
        .iter()
        .filter_map(|entry| entry.cidr.parse().ok())
        .collect();
    let conflict = |machine: &Live<Machine>| {
        let listed = machine.status.addresses.iter();
        let listed = listed.filter(|entry| matches!(&*entry.kind, "InternalIP" | "ExternalIP"));
        let addresses = listed
            .filter_map(|entry| entry.address.parse().ok())
            .filter(|ip| !is_link_local(ip));
        let inside =
            |ip: IpAddr| Some((ip, networks.iter().find(|network| network.contains(&ip))?));
        let (ip, network) = *addresses.map(inside).collect::<Option<Vec<_>>>()?.first()?;
        Some(format!(
            "Machine {} has address {ip} in the cluster network {network}",
            machine.name()
        ))
    };
    let conflicts: Vec<_> = machines.iter().filter_map(conflict).collect();
    (!conflicts.is_empty())
        .then(|| Finding::new(true, "InvalidConfiguration", conflicts.join("; ")))
}

fn is_link_local(ip: &IpAddr) -> bool {
    match ip {
        IpAddr::V4(ip) => ip.is_link_local(),
        IpAddr::V6(ip) => ip.is_unicast_link_local(),
    }
}

fn unmet(machine: &Live<Machine>, name: &str) -> Option<AnyCondition> {
    machine.condition(name).filter(|found| !found.is_true())
}

fn summarize(
    machines: &[Live<Machine>],
    wants_none: bool,
    quality: &str,
    fault: impl Fn(&Live<Machine>) -> Option<AnyCondition>,
) -> Finding {
    match machines {
        [] if wants_none => return Finding::new(false, AS_EXPECTED, "the pool has no replicas"),
        [] => return Finding::new(false, NOT_FOUND, "there are no Machines"),
        _ => {}
    }
    let mut by_reason = BTreeMap::<_, Vec<_>>::new();
    for (machine, fault) in machines
        .iter()
        .filter_map(|machine| Some((machine, fault(machine)?)))
    {
        let reason = if fault.reason.is_empty() {
            "Unknown".into()
        } else {
            fault.reason
        };
        let line = format!("Machine {}: {reason}: {}", machine.name(), fault.message);
        by_reason
            .entry(reason)
            .or_default()
            .push(line.trim_end_matches([':', ' ']).to_owned());
    }
    if by_reason.is_empty() {
        return Finding::as_expected("");
    }
    let faulty: usize = by_reason.values().map(Vec::len).sum();
    let mut message = format!("{faulty} of {} machines are not {quality}", machines.len());
    for lines in by_reason.values() {
        let lines = lines.join("\n");
        let shown = &lines[..lines.floor_char_boundary(MESSAGE_BUDGET / by_reason.len())];
        message += &format!(
            "\n{shown}{}",
            if shown.len() < lines.len() { "..." } else { "" }
        );
    }
    Finding::new(
        false,
        Vec::from_iter(by_reason.into_keys()).join(","),
        message,
    )
}

#[cfg(test)]
mod tests {
    use hostplane_api::views::read;
    use hostplane_engine::kinds;
    use serde_json::{Value, json};

    use super::*;

    fn machine(object: Value) -> Live<Machine> {
        Live::new(kinds::MACHINE, object)
    }

    fn unready(name: &str, reason: &str, message: &str) -> Live<Machine> {
        machine(
            json!({ "metadata": { "name": name }, "status": { "conditions": [
                { "type": "Ready", "status": "False", "reason": "Provisioning" },
                { "type": "InfrastructureReady", "status": "False", "reason": reason, "message": message },
            ]}}),
        )
    }

    #[test]
    fn every_reason_gets_its_share_of_the_message() {
        let mut machines: Vec<_> = (0..200)
            .map(|i| unready(&format!("m{i}"), "NoCapacity", "none left"))
            .collect();
        machines.extend([
            unready("slow", "Steps", "1 of 2 completed"),
            Live::default(),
        ]);
        let Finding {
            reason, message, ..
        } = readiness(&machines, false);
        assert_eq!(reason, "NoCapacity,Provisioning");
        assert!(
            message.starts_with(
                "201 of 202 machines are not ready\nMachine m0: NoCapacity: none left\n"
            )
        );
        assert!(
            message.ends_with("...\nMachine slow: Provisioning") && message.len() < 1000,
            "{message}"
        );
    }

    #[test]
    fn no_machines_is_a_fault_unless_none_are_wanted() {
        assert_eq!(
            [false, true].map(|wants_none| health(&[], wants_none).reason),
            [NOT_FOUND, AS_EXPECTED]
        );
    }

    #[test]
    fn a_conflict_needs_every_routable_address_in_the_cluster_network() {
        let cluster = json!({ "spec": { "networking": { "clusterNetwork": [{ "cidr": "10.132.0.0/14" }] } } });
        let conflicts = |addresses: &[&str]| {
            let addresses: Vec<_> = addresses
                .iter()
                .map(|ip| json!({ "type": "InternalIP", "address": ip }))
                .collect();
            network_conflict(
                &[machine(json!({ "status": { "addresses": addresses } }))],
                &read(&cluster),
            )
            .is_some()
        };
        assert!(conflicts(&["10.132.0.9", "fe80::1", "169.254.0.2"]));
        assert!(!conflicts(&["10.132.0.9", "192.0.2.7"]));
        assert!(!conflicts(&["fe80::1"]));
    }
}
