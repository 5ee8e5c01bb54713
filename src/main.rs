//! One binary that becomes a different program under each link name.

mod dispatch;
mod go_flags;
mod help;
mod install;
mod install_links;
#[cfg(test)]
mod manual;
mod programs;

use std::io::Write;
use std::process::ExitCode;

fn main() -> ExitCode {
    match dispatch::run(std::env::args_os()) {
        Ok(code) => code,
        Err(error) => {
            let _ = writeln!(
                std::io::stderr(),
                "Error: {}",
                hostplane_runtime::describe(&*error)
            );
            ExitCode::FAILURE
        }
    }
}
