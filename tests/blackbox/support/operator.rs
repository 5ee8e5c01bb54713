//! `control-plane-operator run`, as a process beside the test.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Command;

use super::process::{Process, free_port};
use super::wait_until;

pub const IMAGE: &str = "registry.example/hostplane:1";

pub struct Operator {
    pub process: Process,
    metrics_port: u16,
    pub health_port: u16,
}

impl Operator {
    pub fn start(command: &mut Command) -> Self {
        Self::start_with(command, ["metrics-addr", "health-probe-addr"])
    }

    pub fn start_with(command: &mut Command, [metrics_flag, health_flag]: [&str; 2]) -> Self {
        let (metrics_port, health_port) = (free_port(), free_port());
        command.arg(format!("--{metrics_flag}=127.0.0.1:{metrics_port}"));
        command.arg(format!("--{health_flag}=127.0.0.1:{health_port}"));
        Self {
            process: Process::start(command),
            metrics_port,
            health_port,
        }
    }

    pub fn started(self) -> Self {
        self.process.wait_for_output(r#""msg":"started""#);
        self
    }

    /// The sum of the series that begin with `prefix`.
    pub fn metric(&self, prefix: &str) -> u64 {
        let text = get(self.metrics_port, "/metrics");
        let series = text.lines().filter(|line| line.starts_with(prefix));
        series
            .map(|line| line.rsplit_once(' ').unwrap().1.parse::<u64>().unwrap())
            .sum()
    }

    /// Waits for a pass that `cause` starts.
    pub fn pass_after(&self, cause: impl FnOnce()) {
        let passes = || self.metric("controller_runtime_reconcile_total");
        let before = passes();
        cause();
        wait_until("another pass", || passes() > before);
    }
}

/// Tests poll with it, and to start curl each time would take a tenth of their processor time.
pub fn get(port: u16, path: &str) -> String {
    let (mut stream, mut answer) = (
        TcpStream::connect(("127.0.0.1", port)).unwrap(),
        String::new(),
    );
    stream
        .write_all(format!("GET {path} HTTP/1.0\r\nHost: 127.0.0.1\r\n\r\n").as_bytes())
        .unwrap();
    stream.read_to_string(&mut answer).unwrap();
    let (head, body) = answer.split_once("\r\n\r\n").unwrap();
    assert_eq!(head.split(' ').nth(1), Some("200"), "{answer}");
    body.into()
}
