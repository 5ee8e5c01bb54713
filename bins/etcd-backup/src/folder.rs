//! `backup-folder`: runs in a pod that has a claim mounted, and lets the commands reach the backups on it.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Context;
use hostplane_runtime::signals;

/// Reach the backups on a claim, for the commands that take pvc://CLAIM
#[derive(clap::Args)]
pub struct Flags {
    /// Where the claim is mounted
    folder: PathBuf,
    #[command(subcommand)]
    job: Job,
}

#[derive(clap::Subcommand)]
enum Job {
    /// Do nothing until a signal comes
    Wait,
    /// Print the names in a folder as JSON
    List { path: String },
    /// Copy a file to stdout
    Read { path: String },
    /// Copy the files of a folder that a JSON list on stdin names, each after its size in eight bytes
    ReadEach { path: String },
    /// Make a new file of this size from stdin
    Write { path: String, size: u64 },
}

pub fn run(Flags { folder, job }: Flags) -> anyhow::Result<()> {
    match job {
        Job::Wait => hostplane_runtime::block_on(signals::until_terminated(std::future::pending())),
        Job::List { path } => {
            let name = |entry: io::Result<fs::DirEntry>| {
                Ok(entry?.file_name().to_string_lossy().into_owned())
            };
            let names = fs::read_dir(folder.join(path))?
                .map(name)
                .collect::<io::Result<Vec<_>>>()?;
            hostplane_runtime::print(&serde_json::to_vec(&names)?)
        }
        Job::Read { path } => {
            Ok(io::copy(&mut File::open(folder.join(path))?, &mut io::stdout()).map(drop)?)
        }
        Job::ReadEach { path } => {
            let mut output = io::stdout().lock();
            for name in serde_json::from_reader::<_, Vec<String>>(io::stdin().lock())? {
                let mut file = File::open(folder.join(&path).join(&name)).context(name)?;
                output.write_all(&file.metadata()?.len().to_be_bytes())?;
                io::copy(&mut file, &mut output)?;
            }
            Ok(output.flush()?)
        }
        Job::Write { path, size } => {
            hostplane_backup::write_new(&folder.join(path), io::stdin(), size)
        }
    }
}
