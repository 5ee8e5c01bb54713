//! The commands that people run.

mod down;
mod status;
mod up;

pub use down::down;
pub use status::status;
pub use up::up;

fn require_root(command: &str) -> anyhow::Result<()> {
    anyhow::ensure!(
        rustix::process::geteuid().is_root(),
        "`hostplane local {command}` needs root, for namespaces, mounts and cgroups: run it with sudo"
    );
    Ok(())
}

fn print_line(text: &str) -> anyhow::Result<()> {
    hostplane_runtime::print(format!("{text}\n").as_bytes())
}
