//! The proxies: three that lead into the tunnel, and one that leads a node's pods to their API server.

mod dialer;
pub mod egress_guard;
mod front;
pub mod https;
pub mod kubernetes_default;
pub mod socks5;

use anyhow::Context;
use hostplane_net::Proxy;

/// Not a parser for clap, whose error would quote the URL and so its password.
fn parse_proxy(flag: &str, url: &str) -> anyhow::Result<Option<Proxy>> {
    (!url.is_empty())
        .then(|| url.parse())
        .transpose()
        .with_context(|| format!("invalid --{flag}"))
}
