//! How soon another process acts on the fleet.

use std::path::Path;
use std::process::Command;
use std::thread::sleep;
use std::time::{Duration, Instant};

use hostplane_engine::kinds;
use rustix::process::Signal;

use super::{LONGEST_SETTLING, QUIET, Site, foreign, name};
use crate::support::operator::Operator;
use crate::table::{Table, Target};
use crate::usage;

const HAS_STARTED: &str = r#""msg":"started","controller":"hostedcontrolplane""#;

impl Site {
    /// A new operator has every cluster to look at, and an edit must not wait for that.
    pub fn restart(&mut self, table: &mut Table) {
        self.fleet.delete(kinds::VALIDATING_WEBHOOKS, "silent");
        sleep(Duration::from_secs(30));
        self.settle(Instant::now());
        self.operator.process.end(Signal::TERM);
        let (earlier_writes, earlier_edits) = (self.fleet.writes().len(), self.edited);
        let started = Instant::now();
        self.operator = Operator::start(&mut self.fleet.operator_command());
        let acts = self.timed_edit();
        table.row(
            "fleet: from a restart until it carries out an edit, s",
            acts,
            None,
            Target::AtMost(10.0),
        );
        until_started(&self.operator);
        table.row(
            "fleet: until it has listed everything, s",
            started.elapsed().as_secs_f64(),
            None,
            Target::None,
        );
        self.edit_some(table, "fleet: an edit in the minute after that");
        until_idle(&self.operator);
        let edited: Vec<_> = (earlier_edits + 1..=self.edited).map(name).collect();
        let is_for_an_edit = |write: &String| {
            let mut words = write.split(['/', '-', '?']);
            words.any(|word| edited.iter().any(|name| name == word))
        };
        let mut others = self.fleet.writes().split_off(earlier_writes);
        others.retain(|write| !is_for_an_edit(write));
        others
            .iter()
            .take(5)
            .for_each(|write| eprintln!("unasked: {write}"));
        let process = &self.operator.process;
        let rows = [
            (
                "its writes to the other clusters",
                others.len() as f64,
                Target::AtMost(0.0),
            ),
            (
                "its CPU until it has looked at every cluster, s",
                usage::cpu_seconds(process.id()),
                Target::None,
            ),
            (
                "its resident memory, MiB",
                usage::resident_mib(process.id()),
                Target::AtMost(super::MOST_MIB),
            ),
            (
                "traces of foreign content in it",
                foreign::traces_in(process) as f64,
                Target::AtMost(0.0),
            ),
        ];
        for (figure, value, target) in rows {
            table.row(&format!("fleet: {figure}"), value, None, target);
        }
    }

    pub fn hand_over(&mut self, table: &mut Table) {
        let standby = Operator::start(self.fleet.operator_command().env("POD_NAME", "standby"));
        until_idle(&standby);
        table.row(
            "fleet: a standby's resident memory, MiB",
            usage::resident_mib(standby.process.id()),
            None,
            Target::None,
        );
        let stopped = Instant::now();
        std::mem::replace(&mut self.operator, standby)
            .process
            .end(Signal::TERM);
        self.timed_edit();
        table.row(
            "fleet: from a stop until the standby carries out an edit, s",
            stopped.elapsed().as_secs_f64(),
            None,
            Target::AtMost(5.0),
        );
    }

    /// It does nothing before it has listed everything. Call this last, since it would undo what a later build wrote.
    pub fn restart_as(&mut self, table: &mut Table, released: &Path) {
        self.operator.process.end(Signal::TERM);
        let (model, mut command) = (self.fleet.operator_command(), Command::new(released));
        let variables = model
            .get_envs()
            .filter_map(|(name, value)| Some((name, value?)));
        let started = Instant::now();
        self.operator = Operator::start(command.args(model.get_args()).envs(variables));
        until_started(&self.operator);
        let (time, pid) = (started.elapsed().as_secs_f64(), self.operator.process.id());
        table.row(
            "fleet: the last release, until it has listed everything, s",
            time,
            None,
            Target::None,
        );
        table.row(
            "fleet: its resident memory then, MiB",
            usage::resident_mib(pid),
            None,
            Target::None,
        );
    }
}

fn until_started(operator: &Operator) {
    let started = Instant::now();
    while !operator.process.output().contains(HAS_STARTED) {
        assert!(
            started.elapsed() < LONGEST_SETTLING,
            "the operator does not start"
        );
        sleep(Duration::from_millis(200));
    }
}

fn until_idle(operator: &Operator) {
    let (started, cpu) = (Instant::now(), || usage::cpu_seconds(operator.process.id()));
    loop {
        let before = cpu();
        sleep(QUIET);
        if cpu() - before < QUIET.as_secs_f64() / 8.0 {
            return;
        }
        assert!(
            started.elapsed() < LONGEST_SETTLING,
            "the operator is still busy"
        );
    }
}
