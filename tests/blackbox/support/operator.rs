//! `control-plane-operator run`, as a process beside the test.

use std::process::Command;

use super::process::{Process, free_port};
use super::{stdout_of, wait_until};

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
        let text = curl(self.metrics_port, "/metrics");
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

pub fn curl(port: u16, path: &str) -> String {
    stdout_of(Command::new("curl").args([
        "-fsS",
        "--noproxy",
        "*",
        &format!("http://127.0.0.1:{port}{path}"),
    ]))
}
