//! What both programs do with their flags.

use std::path::PathBuf;

use anyhow::{Context, ensure};
use hostplane_runtime::server;
use http::HeaderValue;
use tokio::net::TcpListener;

use crate::{random, wire};

/// An empty host stands for every address.
pub async fn listen(host: &str, port: u16) -> anyhow::Result<TcpListener> {
    let is_bare_ipv6 = host.contains(':') && !host.starts_with('[');
    server::listen(&if is_bare_ipv6 {
        format!("[{host}]:{port}")
    } else {
        format!("{host}:{port}")
    })
    .await
}

/// glibc returns free heap to the kernel as soon as there is 128 KiB of it, so every burst of data
/// would fault its pages in again, for a third of the CPU time. To free one large block, even an
/// untouched one, raises that threshold to twice the block's size.
pub fn keep_spare_heap() {
    drop(std::hint::black_box(Vec::<u8>::with_capacity(2 << 20)));
}

/// As in Go, an empty value counts as none.
pub fn optional_path(value: &str) -> Option<PathBuf> {
    (!value.is_empty()).then(|| value.into())
}

/// The ID that `flag` gave, or a random one.
pub fn own_id(flag: &str, value: &str) -> anyhow::Result<HeaderValue> {
    let id = if value.is_empty() {
        random::id()
    } else {
        value.to_owned()
    };
    let header = HeaderValue::try_from(id)
        .ok()
        .filter(|header| wire::read_id(header).is_some());
    header.with_context(|| {
        format!(
            "{flag} takes at most {} printable ASCII characters",
            wire::MAX_ID_BYTES
        )
    })
}

/// To ignore such a flag would leave a door open that its user believes shut.
pub fn refuse_tokens(flag: &str, value: &str) -> anyhow::Result<()> {
    ensure!(
        value.is_empty(),
        "{flag}: token authentication is not supported; use client certificates"
    );
    Ok(())
}
