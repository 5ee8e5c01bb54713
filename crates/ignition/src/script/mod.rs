//! A worker's payload as a bash script, for a machine that already runs.
//!
//! The `.sh` files are the same for every pool. Only some variables and the functions `describe` and
//! `each_account` come from the merged Ignition config.

mod describe;
mod limits;
pub(crate) mod shell;
pub(crate) mod views;

use hostplane_api::views::read;
use hostplane_runtime::yaml::{self, Budget};

use self::shell::Shell;
use self::views::Kubeconfig;
use crate::{Error, Manifests, Worker};

const INTERPRETER: &str = "#!/bin/bash";
/// The program `hostplane-leave` begins with these too.
const SHARED: [&str; 2] = [include_str!("state.sh"), include_str!("release.sh")];
const LEAVE: &str = include_str!("leave.sh");
const STEPS: [&str; 5] = [
    include_str!("stage.sh"),
    include_str!("checks.sh"),
    include_str!("accounts.sh"),
    include_str!("paths.sh"),
    include_str!("system.sh"),
];
const MAIN: &str = include_str!("main.sh");

/// One worker in both forms. Not `Debug`, since they hold credentials.
pub struct Payloads {
    pub ignition: Vec<u8>,
    /// The error names what only Ignition can apply.
    pub script: Result<String, Error>,
}

impl Manifests {
    /// Whether a machine that already runs can be given all of them.
    pub fn check_for_script(&self) -> Result<(), Error> {
        self.ignition.iter().try_for_each(|part| {
            limits::check(&read(&part.content)).map_err(|fault| {
                // A MachineConfig has a field of its own for these.
                let parent = match &*fault.field {
                    "kernelArguments" => "spec",
                    _ => "spec.config",
                };
                fault.under(parent).of(&part.object)
            })
        })
    }
}

impl Worker {
    /// As [`Self::payload`], with the script for machines of the architecture `arch`.
    pub fn payloads(&self, raw: &str, arch: &str) -> Result<Payloads, Error> {
        let manifests = Manifests::parse(raw, &mut Budget::default())?;
        let checked = manifests.check_for_script();
        let config = self.merged_with(manifests)?;
        Ok(Payloads {
            script: checked.map(|()| self.script(&read(&config), arch)),
            ignition: config.to_string().into_bytes(),
        })
    }

    fn script(&self, config: &views::Config, arch: &str) -> String {
        let documents = yaml::documents(&self.bootstrap_kubeconfig).unwrap_or_default();
        let Kubeconfig { clusters } = documents.last().map(read).unwrap_or_default();
        let api = clusters.into_iter().next().unwrap_or_default().cluster;

        let mut shell = Shell::default();
        shell.code(INTERPRETER);
        shell.set("POOL", &self.pool);
        shell.set("ARCH", arch);
        shell.set("MINOR", &self.minor.unwrap_or_default().to_string());
        shell.set("API_SERVER", &api.server);
        shell.set("API_AUTHORITIES", &api.certificate_authority_data);
        let [state, release] = SHARED;
        shell.set("LEAVE", &[INTERPRETER, state, release, LEAVE].join("\n"));
        SHARED
            .iter()
            .chain(&STEPS)
            .for_each(|part| shell.code(part));
        describe::describe(&mut shell, config);
        shell.code(MAIN);
        shell.0
    }
}

#[cfg(test)]
mod tests;
