//! What a node runs. The host writes it, and the node's first process carries it out.

use std::collections::BTreeMap;
use std::net::SocketAddr;

use serde::{Deserialize, Serialize};

use crate::network::Network;
use crate::tools::{Tool, Tools};

/// Where a node sees the state folder, or its share of it. Configuration names only this path, so
/// the real one may be long or hold any character.
pub(super) const STATE: &str = "/run/hostplane";

/// Where a node sees the tools, all in one folder.
pub(super) const PROGRAMS: &str = "/run/programs";

/// The path at which a node sees a file of the state folder.
pub fn inside(relative: &str) -> String {
    format!("{STATE}/{relative}")
}

#[derive(Serialize, Deserialize)]
pub struct Plan {
    pub root: Root,
    pub network: Network,
    pub tools: Tools,
    /// Started together, each as soon as its gate opens.
    pub services: Vec<Service>,
    /// Where connections from the host's loopback go.
    pub forwards: Vec<Forward>,
}

/// The files that a node sees.
#[derive(Serialize, Deserialize)]
pub enum Root {
    /// The host's, and the whole state folder.
    Host,
    /// A disk of its own, which Ignition fills at the first start.
    Disk(MachineImage),
}

/// Contents by absolute path.
#[derive(Serialize, Deserialize)]
pub struct MachineImage {
    /// Written before Ignition runs, which may change them.
    pub first_start: BTreeMap<String, String>,
    pub every_start: BTreeMap<String, String>,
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
    pub start: Start,
    pub gates: Vec<Gate>,
}

#[derive(Serialize, Deserialize)]
pub enum Start {
    Tool {
        program: String,
        arguments: Vec<String>,
    },
    /// As the systemd unit of the service's name says.
    Unit,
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
        let start = Start::Tool {
            program: tool.name().to_owned(),
            arguments,
        };
        Self {
            name: tool.name().to_owned(),
            start,
            gates: Vec::new(),
        }
    }

    pub fn unit(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            start: Start::Unit,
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
