//! What every Hostplane process needs: flag values, logs, signals, TLS, HTTP, and readers of JSON and
//! YAML. It knows nothing of control planes.
//!
//! It guarantees:
//! - TLS always uses aws-lc-rs, through [`tls::provider`]. Keys and certificates are read again when
//!   their files change, and the last good ones stay in use.
//! - Every HTTP/1 client and server starts from [`http`].
//! - Other people's text is read within a budget of size and depth ([`json`], [`yaml`], [`text`]).
//! - Libraries never write to the log, and no error quotes a key, a token or a kubeconfig.
//! - [`block_on`] runs a program on one thread, so an idle process stays small.

pub mod connections;
pub mod file;
pub mod flags;
pub mod heap;
pub mod http;
pub mod json;
pub mod kube_client;
pub mod libraries;
pub mod links;
pub mod logs;
pub mod probe;
pub mod server;
pub mod shell;
pub mod signals;
pub mod text;
pub mod tls;
pub mod trust;
pub mod yaml;

use anyhow::Context;

/// Runs a program on the calling thread. One thread keeps an idle process small.
pub fn block_on<T>(program: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .context("cannot start the async runtime")?;
    let outcome = runtime.block_on(program);
    // A name lookup cannot be cancelled, and must not hold up the exit.
    runtime.shutdown_background();
    outcome
}

/// An error and its causes on one line. A cause that its parent already quotes is left out.
pub fn describe(error: &(dyn std::error::Error + 'static)) -> String {
    let mut text = error.to_string();
    for cause in std::iter::successors(error.source(), |cause| cause.source()) {
        let cause = cause.to_string();
        if !text.contains(&cause) {
            text = format!("{text}: {cause}");
        }
    }
    // rustls goes on with the present time, which would make a status differ at every attempt.
    text.truncate(text.find(": verification time").unwrap_or(text.len()));
    text
}

/// Writes to stdout. A reader that has seen enough, as `head` does, is no error.
pub fn print(output: &[u8]) -> anyhow::Result<()> {
    use std::io::{ErrorKind, Write};

    let mut stdout = std::io::stdout();
    match stdout.write_all(output).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome.context("cannot write to stdout"),
    }
}
