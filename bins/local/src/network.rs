//! The addresses of a local cluster, and the links between its nodes.
//!
//! The workers of one hosted cluster share a bridge in the management node, and no other cluster's
//! are on it. No packet with these addresses reaches the host, so they cannot clash with its own.

use std::fs;
use std::net::{Ipv4Addr, SocketAddrV4};
use std::ops::RangeInclusive;
use std::process::Command;

use anyhow::Context;
use serde::{Deserialize, Serialize};

use crate::files;
use crate::tools::{self, Tools};

pub const MANAGEMENT: Ipv4Addr = Ipv4Addr::new(10, 250, 0, 1);
pub const REGISTRY: SocketAddrV4 = SocketAddrV4::new(MANAGEMENT, 5000);
pub const MIRROR: SocketAddrV4 = SocketAddrV4::new(MANAGEMENT, 8000);
pub const NODE_PORTS: RangeInclusive<u16> = 30000..=32767;

/// Every name below it leads to the management node, as a Gateway there needs.
pub const DOMAIN: &str = "hostplane.test";

/// Each takes one address of a /24.
pub const MAX_WORKERS: u8 = 200;

/// How the name of a cluster's bridge begins.
const BRIDGE: &str = "hosted";

pub fn is_management(host: &str) -> bool {
    let is_below = |rest: &str| rest.ends_with('.');
    host == MANAGEMENT.to_string() || host.strip_suffix(DOMAIN).is_some_and(is_below)
}

/// What a node sets up in its own network namespace.
#[derive(Serialize, Deserialize)]
pub struct Network {
    /// Arguments of `ip`, a command in each.
    links: Vec<String>,
    /// Below `/proc/sys/net`. One that the kernel lacks is passed over.
    sysctls: Vec<(String, u8)>,
    /// For `nft`.
    firewall: String,
}

impl Network {
    pub fn of_management() -> Self {
        let links = vec![
            "link add nodes type bridge".to_owned(),
            format!("address add {MANAGEMENT}/24 dev nodes"),
            "link set nodes up".to_owned(),
            // It leads nowhere, but a packet to a Service needs some route before it is translated.
            "route add default dev nodes".to_owned(),
        ];
        let sysctls = [
            // Packets between workers must not meet this cluster's Service rules.
            ("bridge/bridge-nf-call-iptables", 0),
            // Nor may this node answer them for an address of its own pod network.
            ("ipv4/conf/default/arp_ignore", 1),
            // A refused dial from this node leaves an entry, which fails the next dial from that port.
            ("netfilter/nf_conntrack_tcp_timeout_syn_sent", 2),
        ];
        // Workers are as if behind NAT: they get answers, and nothing else.
        let unasked =
            format!(r#"oifname "{BRIDGE}*" ct state != {{ established, related }} reject"#);
        let firewall = format!(
            r#"table inet hostplane {{
                chain forward {{ type filter hook forward priority filter; iifname != "{BRIDGE}*" {unasked}; }}
                chain output {{ type filter hook output priority filter; {unasked}; }}
            }}"#
        );
        Self::new(links, &sysctls, firewall)
    }

    /// The pod network needs no routes: a worker asks its neighbours for every address, and the one
    /// that has the pod answers.
    pub fn of_worker(port: Port) -> Self {
        let links = vec![
            format!(
                "link set eth0 address {} up",
                hardware_address(port.address())
            ),
            format!("address add {}/24 dev eth0", port.address()),
            format!("route add {MANAGEMENT} via {}", port.gateway()),
            "route add default dev eth0".to_owned(),
        ];
        let sysctls = [
            ("ipv4/conf/eth0/proxy_arp", 1),
            ("ipv4/neigh/eth0/proxy_delay", 0),
        ];
        let firewall = format!(
            "table ip hostplane {{
                chain postrouting {{ type nat hook postrouting priority srcnat; ip daddr {MANAGEMENT} masquerade; }}
            }}"
        );
        Self::new(links, &sysctls, firewall)
    }

    fn new(mut links: Vec<String>, sysctls: &[(&str, u8)], firewall: String) -> Self {
        links.insert(0, "link set lo up".to_owned());
        let sysctls = [("ipv4/ip_forward", 1)].iter().chain(sysctls);
        Self {
            links,
            sysctls: sysctls
                .map(|&(name, value)| (name.to_owned(), value))
                .collect(),
            firewall,
        }
    }

    /// Acts on the caller's own namespace. `program` finds a tool.
    pub fn set_up(&self, program: impl Fn(tools::Tool) -> Command) -> anyhow::Result<()> {
        // First, since it loads the module that has netfilter's sysctls.
        tools::output(program(tools::NFT).arg(&self.firewall))?;
        for (name, value) in &self.sysctls {
            let file = fs::File::options()
                .write(true)
                .open(format!("/proc/sys/net/{name}"));
            files::if_found(file.and_then(|mut file| {
                std::io::Write::write_all(&mut file, value.to_string().as_bytes())
            }))
            .with_context(|| format!("cannot set net/{name}"))?;
        }
        for change in &self.links {
            ip(program(tools::IP), change)?;
        }
        Ok(())
    }
}

/// A worker's place in the network.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Port {
    /// The same for all workers of a cluster; from 1.
    pub bridge: u8,
    /// Different for each worker; from 1.
    pub number: u8,
}

impl Port {
    pub fn address(self) -> Ipv4Addr {
        Ipv4Addr::new(10, 250, self.bridge, self.number)
    }

    fn gateway(self) -> Ipv4Addr {
        Ipv4Addr::new(10, 250, self.bridge, 254)
    }

    fn bridge_name(self) -> String {
        format!("{BRIDGE}{}", self.bridge)
    }

    fn link_name(self) -> String {
        format!("worker{}", self.number)
    }
}

/// The management node's network, from the host.
pub struct Switch<'a> {
    pub tools: &'a Tools,
    pub management_pid: i32,
}

impl Switch<'_> {
    /// Gives the process `worker_pid` its `eth0`. Neither end is ever in the host's namespace.
    pub fn plug(&self, port: Port, worker_pid: i32) -> anyhow::Result<()> {
        let (bridge, link, gateway) = (port.bridge_name(), port.link_name(), port.gateway());
        if !self.has(&bridge)? {
            self.ip(&format!(
                "link add {bridge} address {} up type bridge",
                hardware_address(gateway)
            ))?;
        }
        self.ip(&format!("address replace {gateway}/24 dev {bridge}"))?;
        self.unplug(port)?;
        self.ip(&format!(
            "link add {link} master {bridge} up type veth peer name eth0 netns {worker_pid}"
        ))
        .map(drop)
    }

    /// The kernel does this too when a worker ends, but in its own time.
    pub fn unplug(&self, port: Port) -> anyhow::Result<()> {
        self.delete(&port.link_name())
    }

    pub fn remove_bridge(&self, port: Port) -> anyhow::Result<()> {
        self.delete(&port.bridge_name())
    }

    fn delete(&self, link: &str) -> anyhow::Result<()> {
        match self.ip(&format!("link delete {link}")) {
            Err(error) if self.has(link)? => Err(error),
            _ => Ok(()),
        }
    }

    fn has(&self, link: &str) -> anyhow::Result<bool> {
        Ok(self
            .ip("-brief link")?
            .lines()
            .any(|line| line.split([' ', '@']).next() == Some(link)))
    }

    fn ip(&self, words: &str) -> anyhow::Result<String> {
        let mut nsenter = Command::new(self.tools.path(tools::NSENTER)?);
        nsenter
            .args(["--net", "--target", &self.management_pid.to_string()])
            .arg(self.tools.path(tools::IP)?);
        ip(nsenter, words)
    }
}

fn ip(mut command: Command, words: &str) -> anyhow::Result<String> {
    tools::output(command.args(words.split(' ')))
        .with_context(|| format!("cannot run `ip {words}`"))
}

/// Fixed, so that what the neighbours remember stays true when a node restarts.
fn hardware_address(address: Ipv4Addr) -> String {
    let [a, b, c, d] = address.octets();
    format!("02:00:{a:02x}:{b:02x}:{c:02x}:{d:02x}")
}
