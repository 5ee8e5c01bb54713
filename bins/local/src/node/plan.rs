//! What a node runs. The host writes it, and the node's first process carries it out.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::network::Network;
use crate::tools::{Tool, Tools};

/// Where a node sees the state folder, or its share of it. Configuration names only this path, so
/// the real one may be long or hold any character.
pub(super) const STATE: &str = "/run/hostplane";

/// Where the management node sees the tools, all in one folder.
pub(super) const PROGRAMS: &str = "/run/programs";

/// The path at which a node sees a file of the state folder.
pub fn inside(relative: &str) -> String {
    format!("{STATE}/{relative}")
}

#[derive(Serialize, Deserialize)]
pub struct Plan {
    pub root: Root,
    pub network: Network,
}

#[derive(Serialize, Deserialize)]
pub enum Root {
    /// The host's files and the whole state folder, with programs that we keep running.
    Host {
        tools: Tools,
        /// Started together, each as soon as its gate opens.
        services: Vec<Service>,
        /// Where connections from the host's loopback go.
        forwards: Vec<Forward>,
    },
    /// A disk of its own, from which systemd boots.
    Disk(Machine),
}

/// Contents by absolute path.
pub type Files = BTreeMap<String, String>;

#[derive(Serialize, Deserialize)]
pub struct Machine {
    pub cgroup: String,
    /// `None` once the disk has one.
    pub system: Option<System>,
    /// For `sh`, which runs it in the node's folder before systemd, until the node is provisioned.
    pub first_boot: String,
    pub first_boot_log: String,
    pub every_boot: Files,
}

#[derive(Serialize, Deserialize)]
pub struct System {
    /// What `scripts/make-machine` made.
    pub archive: PathBuf,
    /// Added to it.
    pub files: Files,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Forward {
    To(SocketAddr),
    /// To the node port that the client names with HTTP CONNECT.
    NodePorts,
}

#[derive(Serialize, Deserialize)]
pub struct Service {
    pub name: String,
    pub program: String,
    pub arguments: Vec<String>,
    pub gates: Vec<Gate>,
}

/// What a program would crash or back off without.
#[derive(Serialize, Deserialize)]
pub enum Gate {
    /// This URL answers with success.
    Url(String),
    /// This file or socket exists.
    Path(String),
}

impl Service {
    pub fn new(tool: Tool, arguments: &[&str]) -> Self {
        let arguments = arguments
            .iter()
            .map(|&argument| argument.to_owned())
            .collect();
        Self {
            name: tool.name().to_owned(),
            program: tool.name().to_owned(),
            arguments,
            gates: Vec::new(),
        }
    }

    #[must_use]
    pub fn named(self, name: &str) -> Self {
        Self {
            name: name.to_owned(),
            ..self
        }
    }

    #[must_use]
    pub fn after(mut self, gate: Gate) -> Self {
        self.gates.push(gate);
        self
    }
}
