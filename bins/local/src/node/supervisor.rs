//! Keeps the management node's programs running, and reports how they are.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::Context;
use hostplane_runtime::probe::Target;
use rustix::process::{WaitOptions, WaitStatus, wait};
use serde::{Deserialize, Serialize};

use super::{Gate, INIT_LOG, PLAN, SERVICES, Service, seal};
use crate::{files, logs};

const TICK: Duration = Duration::from_millis(200);
const PROBE_LIMIT: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

/// A program that ran this long before it ended was not failing to start.
const STEADY: Duration = Duration::from_secs(60);

/// By service name.
pub type ServiceStates = BTreeMap<String, ServiceState>;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ServiceState {
    Waiting { gate: String },
    Running,
    Ended { how: String, times_in_a_row: u32 },
}

impl ServiceState {
    pub fn keeps_failing(&self) -> bool {
        matches!(
            self,
            Self::Ended {
                times_in_a_row: 3..,
                ..
            }
        )
    }
}

impl fmt::Display for ServiceState {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Waiting { gate } => write!(f, "waits for {gate}"),
            Self::Running => write!(f, "running"),
            Self::Ended {
                how,
                times_in_a_row: 1,
            } => write!(f, "{how}"),
            Self::Ended {
                how,
                times_in_a_row,
            } => write!(f, "{how}, {times_in_a_row} times in a row"),
        }
    }
}

pub struct Supervisor {
    units: Vec<Unit>,
    /// The node's own folder.
    folder: PathBuf,
    reported: ServiceStates,
}

struct Unit {
    service: Service,
    state: ServiceState,
    pid: Option<u32>,
    /// When it last started or ended.
    since: Instant,
    failures: u32,
}

impl Supervisor {
    pub fn new(services: Vec<Service>, folder: PathBuf) -> Self {
        let unit = |service| Unit {
            service,
            state: ServiceState::Waiting {
                gate: "its turn".to_owned(),
            },
            pid: None,
            since: Instant::now(),
            failures: 0,
        };
        Self {
            units: services.into_iter().map(unit).collect(),
            folder,
            reported: ServiceStates::new(),
        }
    }

    /// Returns only if the state folder is deleted, after which no command could find the node.
    pub async fn run(&mut self) {
        while self.folder.join(PLAN).try_exists().unwrap_or(true) {
            self.reap();
            for unit in &mut self.units {
                unit.start_if_due().await;
            }
            for name in self
                .units
                .iter()
                .map(|unit| unit.service.name.as_str())
                .chain([INIT_LOG])
            {
                // A program that has not started yet has no log.
                let _ = logs::limit(&seal::log_of(name));
            }
            self.publish();
            tokio::time::sleep(TICK).await;
        }
    }

    /// Collects every process that has ended: as the first process, we also inherit all orphans.
    fn reap(&mut self) {
        while let Ok(Some((pid, status))) = wait(WaitOptions::NOHANG) {
            let pid = Some(pid.as_raw_nonzero().get().cast_unsigned());
            if let Some(unit) = self.units.iter_mut().find(|unit| unit.pid == pid) {
                unit.ended(describe(status));
            }
        }
    }

    fn publish(&mut self) {
        let states = self
            .units
            .iter()
            .map(|unit| (unit.service.name.clone(), unit.state.clone()))
            .collect();
        // A full disk must not stop the node; the next tick tries again.
        if states != self.reported
            && files::write_json(&self.folder.join(SERVICES), &states).is_ok()
        {
            self.reported = states;
        }
    }
}

impl Unit {
    async fn start_if_due(&mut self) {
        let pause = (Duration::from_secs(1) * self.failures).min(LONGEST_PAUSE);
        if self.pid.is_some() || self.since.elapsed() < pause {
            return;
        }
        for gate in &self.service.gates {
            if !is_open(gate).await {
                let (Gate::Url(gate) | Gate::Path(gate)) = gate;
                self.state = ServiceState::Waiting { gate: gate.clone() };
                return;
            }
        }
        self.since = Instant::now();
        match self.spawn() {
            Ok(pid) => {
                tracing::info!(service = self.service.name, "started");
                (self.pid, self.state) = (Some(pid), ServiceState::Running);
            }
            Err(error) => self.ended(format!("cannot be started: {error:#}")),
        }
    }

    fn spawn(&self) -> anyhow::Result<u32> {
        let Service {
            name,
            program,
            arguments,
            ..
        } = &self.service;
        let log = logs::open(&seal::log_of(name))?;
        let mut command = seal::command(program);
        command.args(arguments).stdout(log.try_clone()?).stderr(log);
        Ok(command.spawn().with_context(|| program.clone())?.id())
    }

    fn ended(&mut self, how: String) {
        tracing::warn!(service = self.service.name, "{how}");
        self.failures = if self.since.elapsed() < STEADY {
            self.failures.saturating_add(1)
        } else {
            1
        };
        (self.pid, self.since) = (None, Instant::now());
        self.state = ServiceState::Ended {
            how,
            times_in_a_row: self.failures,
        };
    }
}

async fn is_open(gate: &Gate) -> bool {
    match gate {
        Gate::Path(path) => Path::new(path).exists(),
        Gate::Url(url) => match url.parse::<Target>() {
            Ok(target) => target
                .status(PROBE_LIMIT)
                .await
                .is_ok_and(|status| status.is_success()),
            Err(_) => false,
        },
    }
}

fn describe(status: WaitStatus) -> String {
    match status.terminating_signal() {
        Some(signal) => format!("was ended by signal {signal}"),
        None => format!(
            "exited with status {}",
            status.exit_status().unwrap_or_default()
        ),
    }
}
