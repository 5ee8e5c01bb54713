//! What a node runs. The host writes it, and the node's first process carries it out.

use std::net::{Ipv4Addr, SocketAddr};

use serde::{Deserialize, Serialize};

use crate::tools::{Tool, Tools};

/// Where a node sees the state folder. Configuration names only this path, so the real one may be
/// long or hold any character.
pub(super) const STATE: &str = "/run/hostplane";

/// Where a node sees the tools, all in one folder.
pub(super) const PROGRAMS: &str = "/run/programs";

/// The path at which a node sees a file of the state folder.
pub fn inside(relative: &str) -> String {
    format!("{STATE}/{relative}")
}

#[derive(Serialize, Deserialize)]
pub struct Plan {
    /// On a /24 that the nodes share.
    pub address: Ipv4Addr,
    pub tools: Tools,
    /// Started together, each as soon as its gate opens.
    pub services: Vec<Service>,
    /// Where connections from the host's loopback go.
    pub forwards: Vec<SocketAddr>,
}

#[derive(Serialize, Deserialize)]
pub struct Service {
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
        let arguments = arguments.iter().map(|&argument| argument.to_owned()).collect();
        Self { program: tool.name().to_owned(), arguments, gates: Vec::new() }
    }

    #[must_use]
    pub fn after(mut self, gate: Gate) -> Self {
        self.gates.push(gate);
        self
    }
}
