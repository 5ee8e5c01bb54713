//! The address ranges of a new cluster, which cannot be changed later.

use std::net::IpAddr;

use anyhow::{Context, ensure};
use hostplane_api::control_plane::{
    DEFAULT_CLUSTER_NETWORK, DEFAULT_SERVICE_NETWORK, Networking, PodRange, Range,
};
use hostplane_profile_kubernetes::Network;
use hostplane_release::Profile;
use ipnet::IpNet;

/// For Kubernetes, the first of its IP family that is free. The CRD's default is AWS's default VPC,
/// to which kube-proxy would drop all traffic. The first here also avoids the usual networks of the
/// other clouds, of Docker, and of management clusters such as kubeadm's, k3s's and EKS's.
const SERVICE_NETWORKS: [&str; 3] = ["10.95.0.0/16", "172.29.0.0/16", "fd6b:3873:95::/112"];

/// No machine routes these.
const SPECIAL: [(&str, &str); 6] = [
    ("127.0.0.0/8", "loopback"),
    ("::1/128", "loopback"),
    ("169.254.0.0/16", "link-local addresses"),
    ("fe80::/10", "link-local addresses"),
    ("224.0.0.0/4", "multicast"),
    ("ff00::/8", "multicast"),
];

#[derive(clap::Args)]
pub struct Networks {
    /// The addresses of pods; give it twice for both IP families [default: 10.132.0.0/14]
    #[arg(long, value_name = "CIDR", value_parser = range)]
    pod_network: Vec<IpNet>,
    /// The same for Services [default: 10.95.0.0/16, or 172.31.0.0/16 for OpenShift]
    #[arg(long, value_name = "CIDR", value_parser = range)]
    service_network: Vec<IpNet>,
    /// The same for workers, which the other two must not overlap
    #[arg(long, value_name = "CIDR", value_parser = range)]
    machine_network: Vec<IpNet>,
}

fn range(text: &str) -> anyhow::Result<IpNet> {
    let range: IpNet = text
        .parse()
        .ok()
        .context("expected a range such as 10.0.0.0/16")?;
    let whole = range.trunc();
    ensure!(range == whole, "it has host bits set; write {whole}");
    for (special, purpose) in SPECIAL {
        ensure!(
            !overlap(&range, &special.parse()?),
            "it overlaps {special}, which is for {purpose}"
        );
    }
    Ok(range)
}

impl Networks {
    /// What is left empty gets the CRD's default. Workers reach the control plane at `address`.
    pub fn spec(&self, profile: Profile, address: Option<IpAddr>) -> anyhow::Result<Networking> {
        let pods = or_default(&self.pod_network, DEFAULT_CLUSTER_NETWORK)?;
        let address = Vec::from_iter(address.map(IpNet::from));
        let services = match profile {
            Profile::Kubernetes if self.service_network.is_empty() => {
                self.free_services(&pods, &address)?
            }
            _ => self.service_network.clone(),
        };
        let all_services = or_default(&services, DEFAULT_SERVICE_NETWORK)?;
        for outside in [
            ("--machine-network", &*self.machine_network),
            ("--address", &address),
        ] {
            check_apart(&[
                outside,
                ("--pod-network", &pods),
                ("--service-network", &all_services),
            ])?;
        }
        let of_pods = |range: &IpNet| PodRange {
            cidr: range.to_string(),
            host_prefix: None,
        };
        let plain = |range: &IpNet| Range {
            cidr: range.to_string(),
        };
        let spec = Networking {
            cluster_network: self.pod_network.iter().map(of_pods).collect(),
            service_network: services.iter().map(plain).collect(),
            machine_network: self.machine_network.iter().map(plain).collect(),
            ..Networking::default()
        };
        // The operator would refuse them only once they can no longer be changed.
        if profile == Profile::Kubernetes {
            Network::new(&spec)?;
        }
        Ok(spec)
    }

    /// For a cluster that has run with these, each a list with commas, or empty if it is not known.
    pub fn keep(&mut self, pods: &str, services: &str) -> anyhow::Result<()> {
        for (flag, given, old) in [
            ("--pod-network", &mut self.pod_network, pods),
            ("--service-network", &mut self.service_network, services),
        ] {
            let ranges = hostplane_api::annotations::items(old).map(str::parse::<IpNet>);
            let ranges = ranges.map(|range| range.map(|range| range.trunc()));
            let ranges: Vec<_> = ranges.collect::<Result<_, _>>().unwrap_or_default();
            if given.is_empty() {
                ensure!(
                    !ranges.is_empty(),
                    "the snapshot does not tell the cluster's {flag}; give it"
                );
                *given = ranges;
            } else {
                ensure!(
                    ranges.is_empty() || ranges == *given,
                    "{flag}: the cluster has {old}, which cannot change"
                );
            }
        }
        Ok(())
    }

    /// One for each of the pods' IP families, in their order.
    fn free_services(&self, pods: &[IpNet], address: &[IpNet]) -> anyhow::Result<Vec<IpNet>> {
        let taken = [pods, &self.machine_network, address].concat();
        let beside = |pods: &IpNet| {
            (SERVICE_NETWORKS.iter())
                .filter_map(|text| text.parse::<IpNet>().ok())
                .filter(|range| range.addr().is_ipv4() == pods.addr().is_ipv4())
                .find(|range| !taken.iter().any(|other| overlap(range, other)))
                .context("no usual service network is free; name one with --service-network")
        };
        pods.iter().map(beside).collect()
    }
}

/// The address that each node gives apiserver-proxy. The CRD's defaults are those of many a router and
/// Docker bridge. This IPv4 address is of a block that no network may use, and the IPv6 one is of our own prefix.
pub fn proxy_address(networks: &Networking) -> anyhow::Result<IpAddr> {
    let address = match networks.service_network.first() {
        Some(range) if range.cidr.contains(':') => "fd6b:3873:95:1::1",
        _ => "192.0.0.64",
    };
    let address: IpAddr = address.parse()?;
    let others = networks
        .service_network
        .iter()
        .chain(&networks.machine_network);
    let pods = networks.cluster_network.iter().map(|range| &range.cidr);
    for range in pods.chain(others.map(|range| &range.cidr)) {
        ensure!(
            !range.parse::<IpNet>()?.contains(&address),
            "{range} holds {address}, at which pods reach the API server behind a Gateway"
        );
    }
    Ok(address)
}

fn or_default(given: &[IpNet], default: &str) -> anyhow::Result<Vec<IpNet>> {
    Ok(match given {
        [] => vec![default.parse()?],
        _ => given.into(),
    })
}

fn overlap(one: &IpNet, other: &IpNet) -> bool {
    one.contains(other) || other.contains(one)
}

fn check_apart(by_flag: &[(&str, &[IpNet])]) -> anyhow::Result<()> {
    let mut earlier = Vec::new();
    for (flag, ranges) in by_flag {
        ensure!(ranges.len() <= 2, "{flag} can be given at most twice");
        for range in *ranges {
            for (other_flag, other) in &earlier {
                ensure!(
                    !overlap(range, other),
                    "{range} overlaps {other} of {other_flag}; name another {flag}"
                );
            }
            earlier.push((flag, *range));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use clap::{Args, Command, FromArgMatches, arg, value_parser};

    use super::*;

    /// The ranges of Services and of machines, or the refusal.
    fn chosen(profile: Profile, flags: &str) -> String {
        let outcome = || {
            let command = Networks::augment_args(Command::new("create").no_binary_name(true))
                .arg(arg!(--address <IP>).value_parser(value_parser!(IpAddr)));
            let matches = command.try_get_matches_from(flags.split_whitespace())?;
            let address = matches.get_one("address").copied();
            let spec = Networks::from_arg_matches(&matches)?.spec(profile, address)?;
            let ranges = spec.service_network.into_iter().chain(spec.machine_network);
            anyhow::Ok(Vec::from_iter(ranges.map(|range| range.cidr)).join(" "))
        };
        outcome().unwrap_or_else(|error| error.to_string())
    }

    #[test]
    fn kubernetes_gets_a_free_service_network_and_openshift_keeps_its_default() {
        for (flags, expected) in [
            ("", "10.95.0.0/16"),
            (
                "--machine-network=172.31.0.0/16",
                "10.95.0.0/16 172.31.0.0/16",
            ),
            (
                "--machine-network=10.95.3.0/24",
                "172.29.0.0/16 10.95.3.0/24",
            ),
            ("--address=10.95.0.5", "172.29.0.0/16"),
            (
                "--address=10.1.0.5 --machine-network=10.1.0.0/16",
                "10.95.0.0/16 10.1.0.0/16",
            ),
            ("--pod-network=10.64.0.0/10", "172.29.0.0/16"),
            (
                "--pod-network=fd01::/48 --pod-network=10.1.0.0/16",
                "fd6b:3873:95::/112 10.95.0.0/16",
            ),
            ("--service-network=172.31.0.0/16", "172.31.0.0/16"),
        ] {
            assert_eq!(chosen(Profile::Kubernetes, flags), expected);
        }
        assert_eq!(chosen(Profile::OpenShift, ""), "");
    }

    #[test]
    fn overlaps_are_refused_with_the_flag_that_mends_them() {
        for (flags, expected) in [
            (
                "--machine-network=10.128.0.0/9",
                "10.132.0.0/14 overlaps 10.128.0.0/9 of --machine-network; name another --pod-network",
            ),
            (
                "--service-network=10.133.0.0/16",
                "of --pod-network; name another --service-network",
            ),
            (
                "--machine-network=10.2.3.0/24 --service-network=10.2.0.0/16",
                "of --machine-network; name another --service-network",
            ),
            (
                "--machine-network=10.0.0.0/8 --pod-network=172.16.0.0/12",
                "no usual service network is free",
            ),
            (
                "--address=10.132.0.5",
                "of --address; name another --pod-network",
            ),
            ("--pod-network=127.0.0.0/16", "which is for loopback"),
            ("--machine-network=0.0.0.0/0", "which is for loopback"),
            ("--pod-network=10.1.0.0/25", "nodes cannot get a /24"),
            ("--service-network=192.168.0.0/30", "between 2^3 and 2^20"),
            ("--service-network=172.20.0.0/16", "172.20.0.1 lies in"),
            ("--machine-network=10.2.3.4/24", "write 10.2.3.0/24"),
        ] {
            let refusal = chosen(Profile::Kubernetes, flags);
            assert!(refusal.contains(expected), "{refusal}");
        }
        let refusal = chosen(Profile::OpenShift, "--machine-network=172.31.0.0/20");
        assert!(refusal.starts_with("172.31.0.0/16 overlaps"), "{refusal}");
    }
}
