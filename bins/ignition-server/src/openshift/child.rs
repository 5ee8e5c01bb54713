//! A running program of the release.

use std::convert::Infallible;
use std::io;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use anyhow::anyhow;
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;
use tokio::process::Command;
use tokio::time::timeout;

use super::folders::Work;
use super::output::Scrubber;
use super::release::Program;
use super::sandbox::{self, Network};

const KEPT_BYTES: usize = 16 << 10;
/// For a killed program to end and close its output.
const LAST_WORDS: Duration = Duration::from_secs(2);

/// Dropping it kills the program and all that it has started.
pub struct Child {
    name: &'static str,
    process: tokio::process::Child,
    group: Option<Pid>,
    output: Output,
    scrubber: Scrubber,
}

/// The end of stdout and stderr.
struct Output {
    pipe: pipe::Receiver,
    tail: Vec<u8>,
}

impl Child {
    /// It runs in `folder` of `work`.
    pub fn start(
        program: Program,
        arguments: &[String],
        work: &Work,
        folder: &str,
        scrubber: Scrubber,
    ) -> anyhow::Result<Self> {
        let name = program.name();
        let start = || {
            let (reader, writer) = io::pipe()?;
            let pipe = pipe::Receiver::from_owned_fd(reader.into())?;
            let mut command = Command::new(work.path("bin").join(name));
            command
                .args(arguments)
                .current_dir(work.path(folder))
                .process_group(0);
            command
                .stdin(Stdio::null())
                .stdout(writer.try_clone()?)
                .stderr(writer);
            let network = if matches!(program, Program::Server) {
                Network::Loopback
            } else {
                Network::OfThePod
            };
            let process = sandbox::spawn(command, work.root(), network)?;
            let group = process
                .id()
                .and_then(|id| Pid::from_raw(id.try_into().ok()?));
            Ok(Self {
                name,
                process,
                group,
                output: Output {
                    pipe,
                    tail: Vec::new(),
                },
                scrubber,
            })
        };
        start().map_err(|error: io::Error| match error.kind() {
            // The file itself has just been put there.
            io::ErrorKind::NotFound => {
                anyhow!("cannot start {name}: this image lacks its loader or interpreter")
            }
            _ => anyhow!("cannot start {name}: {error}"),
        })
    }

    pub async fn finish(mut self, limit: Duration) -> anyhow::Result<()> {
        match timeout(limit, self.exit()).await {
            Ok(Ok(status)) if status.success() => Ok(()),
            Ok(Ok(status)) => Err(self.failure(&format!("failed with {status}")).await),
            Ok(Err(error)) => Err(self.failure(&format!("is lost: {error}")).await),
            Err(_) => Err(self.failure(&format!("did not end within {limit:?}")).await),
        }
    }

    /// Reads its output meanwhile, so that it never blocks on a full pipe.
    pub async fn exit(&mut self) -> io::Result<ExitStatus> {
        let keep_reading = async {
            self.output.read_to_end().await;
            std::future::pending::<Infallible>().await
        };
        tokio::select! {
            status = self.process.wait() => status,
            never = keep_reading => match never {},
        }
    }

    /// Ends the program, and tells what it said last.
    pub async fn failure(mut self, what: &str) -> anyhow::Error {
        self.stop().await;
        match self.scrubber.last_lines(&self.output.tail) {
            output if output.is_empty() => anyhow!("{} {what}", self.name),
            output => anyhow!("{} {what}: {output}", self.name),
        }
    }

    pub async fn stop(&mut self) {
        self.kill();
        let _ = timeout(LAST_WORDS, async {
            tokio::join!(self.process.wait(), self.output.read_to_end())
        })
        .await;
    }

    fn kill(&mut self) {
        if let Some(group) = self.group.take() {
            let _ = kill_process_group(group, Signal::KILL);
        }
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        self.kill();
    }
}

impl Output {
    async fn read_to_end(&mut self) {
        let mut buffer = vec![0; KEPT_BYTES];
        while let Ok(count @ 1..) = self.pipe.read(&mut buffer).await {
            self.tail.extend(&buffer[..count]);
            self.tail
                .drain(..self.tail.len().saturating_sub(KEPT_BYTES));
        }
    }
}
