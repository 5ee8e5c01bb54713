//! Running a program in a pod. Its streams go through the API server, so they need no other network.

use std::io::{Read, Write};
use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use k8s_openapi::api::core::v1::Pod;
use kube::api::{Api, AttachParams};
use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream};
use tokio::time::timeout;

use crate::Namespace;

const BUFFER: usize = 256 << 10;
const CONNECT_LIMIT: Duration = Duration::from_secs(30);
const STATUS_LIMIT: Duration = Duration::from_secs(5);
const LONGEST_ERROR: u64 = 4096;

pub struct Exec<'a> {
    pub pod: &'a str,
    pub container: &'a str,
    pub command: Vec<String>,
    /// How long the program may neither read nor write.
    pub silence_limit: Duration,
}

/// The program ran to its end and exited with 1, so this is its verdict. Any other error may pass.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Verdict(pub String);

/// The near end of one of a program's streams.
enum End<T> {
    Here(T),
    /// It leads to another program.
    Pipe(DuplexStream),
}

impl Exec<'_> {
    /// All of `input` is sent before `output` is read.
    pub async fn run(
        &self,
        namespace: Namespace<'_>,
        input: &mut (dyn Read + Send),
        output: &mut (dyn Write + Send),
    ) -> anyhow::Result<()> {
        self.connect(namespace, End::Here(input), End::Here(output))
            .await
    }

    /// Its output becomes the input of a program in another pod, and is never held whole.
    pub async fn pipe(
        &self,
        namespace: Namespace<'_>,
        (next, there): (&Exec<'_>, Namespace<'_>),
    ) -> anyhow::Result<()> {
        let ((entry, exit), mut nothing, mut nowhere) =
            (tokio::io::duplex(BUFFER), std::io::empty(), std::io::sink());
        let send = self.connect(namespace, End::Here(&mut nothing), End::Pipe(entry));
        let receive = next.connect(there, End::Pipe(exit), End::Here(&mut nowhere));
        futures::future::try_join(send, receive).await.map(drop)
    }

    async fn connect(
        &self,
        namespace: Namespace<'_>,
        mut input: End<&mut (dyn Read + Send)>,
        mut output: End<&mut (dyn Write + Send)>,
    ) -> anyhow::Result<()> {
        let parameters = AttachParams::default()
            .container(self.container)
            .stdin(true)
            .max_stdin_buf_size(BUFFER)
            .max_stdout_buf_size(BUFFER);
        let pods = Api::<Pod>::namespaced(namespace.cluster.client(), namespace.name);
        let connect = pods.exec(self.pod, self.command.clone(), &parameters);
        let mut process = within(CONNECT_LIMIT, connect)
            .await?
            .context("cannot exec")?;
        let streams = (
            process.stdin(),
            process.stdout(),
            process.stderr(),
            process.take_status(),
        );
        let (Some(mut stdin), Some(mut stdout), Some(stderr), Some(status)) = streams else {
            bail!("a stream is missing")
        };

        let (mut buffer, mut complaint) = (vec![0; BUFFER], Vec::new());
        let transfer = async {
            while let count @ 1.. = match &mut input {
                End::Here(input) => input.read(&mut buffer)?,
                End::Pipe(input) => input.read(&mut buffer).await?,
            } {
                within(self.silence_limit, stdin.write_all(&buffer[..count])).await??;
            }
            within(self.silence_limit, stdin.shutdown()).await??;
            while let count @ 1.. = within(self.silence_limit, stdout.read(&mut buffer)).await?? {
                match &mut output {
                    End::Here(output) => output.write_all(&buffer[..count])?,
                    End::Pipe(output) => output.write_all(&buffer[..count]).await?,
                }
            }
            anyhow::Ok(())
        };
        let mut stderr = stderr.take(LONGEST_ERROR);
        let listen = async {
            let _ = stderr.read_to_end(&mut complaint).await;
            let _ = tokio::io::copy(stderr.get_mut(), &mut tokio::io::sink()).await;
            std::future::pending().await
        };
        let transferred = tokio::select! {
            transferred = transfer => transferred,
            never = listen => never,
        };
        let ended = timeout(STATUS_LIMIT, status).await.ok().flatten();
        let _ = timeout(
            Duration::from_millis(100),
            stderr.read_to_end(&mut complaint),
        )
        .await;
        process.abort();

        let Some(ended) = ended else {
            return transferred.and(Err(anyhow!("the connection broke off")));
        };
        if ended.status.as_deref() == Some("Success") {
            return transferred;
        }
        let causes = ended
            .details
            .and_then(|details| details.causes)
            .unwrap_or_default();
        let code = causes
            .iter()
            .find(|cause| cause.reason.as_deref() == Some("ExitCode"));
        let verdict = own_error(&String::from_utf8_lossy(&complaint));
        match (code.and_then(|code| code.message.as_deref()), verdict) {
            (Some("1"), Some(verdict)) => Err(Verdict(verdict).into()),
            _ => Err(anyhow!(ended.message.unwrap_or_default())),
        }
    }
}

/// The error with which a program of ours has ended, which follows its log and has a label. A
/// container runtime that cannot start the program may exit with 1 too, and writes no such label.
fn own_error(stderr: &str) -> Option<String> {
    let mut lines = stderr.lines();
    let first = lines.find_map(|line| line.strip_prefix("Error: "))?;
    let rest = lines.filter(|line| !line.starts_with('{'));
    let lines: Vec<_> = std::iter::once(first).chain(rest).collect();
    Some(lines.join("\n").trim().into())
}

async fn within<T>(limit: Duration, step: impl Future<Output = T>) -> anyhow::Result<T> {
    timeout(limit, step)
        .await
        .map_err(|_| anyhow!("nothing moved for {limit:?}"))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_verdict_is_shown_without_the_log() {
        let stderr = "{\"msg\":\"Error: early\"}\nError: no room: Error: 28\n";
        assert_eq!(super::own_error(stderr).unwrap(), "no room: Error: 28");
    }

    #[test]
    fn a_runtimes_own_failure_is_no_verdict() {
        assert_eq!(
            super::own_error("exec failed: no such file or directory\n"),
            None
        );
    }
}
