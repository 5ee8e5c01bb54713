//! Commands for people, against a management cluster. Each public module is one of them.
//!
//! A command asks and watches, and the operator does the work. So one that is interrupted while it
//! waits leaves its request standing. It decides by conditions' statuses and reasons and by typed
//! records; messages are only shown, with whatever could steer a terminal escaped.

pub mod backup;
pub mod check_takeover;
pub mod create;
pub mod delete;
pub mod dump;
pub mod get;
pub mod grow;
pub mod hibernation;
pub mod install;
pub mod join_command;
pub mod kubeconfig;
pub mod recover;
pub mod repin;
pub mod republish;
pub mod restore;
pub mod rotate;
pub mod status;
pub mod upgrade;
pub mod user_data;

mod access;
mod admin;
mod backup_key;
mod fleet;
mod management;
mod options;
mod output;
mod progress;
mod restoring;
mod seeding;
mod state;
mod upkeep;
mod upload;
mod views;

/// Runs a command. Its error may quote the cluster, and is made safe for a terminal.
fn execute(command: impl Future<Output = anyhow::Result<()>>) -> anyhow::Result<()> {
    let safe =
        |error: anyhow::Error| anyhow::anyhow!(output::line(&hostplane_runtime::describe(&*error)));
    hostplane_runtime::block_on(command).map_err(safe)
}
