//! What a release's programs may reach: their work folder and the system's libraries, and nothing of
//! this process. So they get neither its token, nor its key, nor its environment.

use std::io;
use std::path::Path;

use landlock::{
    ABI, Access, AccessFs, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetStatus, Scope,
    path_beneath_rules,
};
use rustix::thread::{CapabilitySet, CapabilitySets, set_capabilities};
use tokio::process::{Child, Command};
use tokio::runtime::Handle;

use super::loopback::Interception;

const PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
/// Not all of `/etc`, where Secrets may be mounted. Landlock closes other processes' entries in `/proc`.
const READABLE: &str = "/usr /bin /sbin /lib /lib64 /proc /sys /dev/random /dev/urandom /etc/alternatives \
    /etc/crypto-policies /etc/group /etc/hosts /etc/ld.so.cache /etc/localtime /etc/nsswitch.conf /etc/os-release \
    /etc/passwd /etc/pki/ca-trust /etc/pki/tls /etc/resolv.conf /etc/ssl/certs /etc/ssl/openssl.cnf /etc/system-fips";
const NEWEST: ABI = ABI::V6;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Network {
    OfThePod,
    /// Whatever address it listens on, only this pod reaches it.
    Loopback,
}

pub fn spawn(mut command: Command, work: &Path, network: Network) -> io::Result<Child> {
    command
        .env_clear()
        .env("PATH", PATH)
        .env("HOME", work.join("tmp"))
        .env("TMPDIR", work.join("tmp"));
    // Where there is no Landlock, this still closes our environment and memory.
    rustix::process::set_dumpable_behavior(rustix::process::DumpableBehavior::NotDumpable)?;
    let runtime = Handle::current();
    // These restrictions hold for one thread, and for what that starts.
    let confined = move || {
        // A pod has no capabilities anyway. Those of root would open our environment again.
        let none = CapabilitySet::empty();
        set_capabilities(
            None,
            CapabilitySets {
                effective: none,
                permitted: none,
                inheritable: none,
            },
        )?;
        confine_files(work).map_err(io::Error::other)?;
        let interception = (network == Network::Loopback)
            .then(Interception::begin)
            .transpose()?;
        let _entered = runtime.enter();
        io::Result::Ok((command.spawn()?, interception))
    };
    let outcome = std::thread::scope(|scope| scope.spawn(confined).join());
    let (child, interception) = outcome.map_err(|_| io::Error::other("its thread crashed"))??;
    interception.into_iter().for_each(Interception::serve);
    Ok(child)
}

fn confine_files(work: &Path) -> Result<(), landlock::RulesetError> {
    // We copy files in the work folder afterwards, and a symbolic link could lead that to the token.
    let writable = AccessFs::from_all(NEWEST) & !AccessFs::MakeSym;
    let status = Ruleset::default()
        .handle_access(AccessFs::from_all(NEWEST))?
        .scope(Scope::from_all(NEWEST))?
        .create()?
        .add_rules(path_beneath_rules(
            READABLE.split_whitespace(),
            AccessFs::from_read(NEWEST),
        ))?
        .add_rules(path_beneath_rules([work, Path::new("/dev/null")], writable))?
        .restrict_self()?;
    if status.ruleset == RulesetStatus::NotEnforced {
        tracing::warn!(
            "this kernel has no Landlock, so the release's programs can read this pod's files"
        );
    }
    Ok(())
}
