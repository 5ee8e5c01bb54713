//! The proxies: three that lead into the tunnel, and one that leads a node's pods to their API server.
//!
//! # Fallback
//!
//! When the guest's DNS cannot be reached and the pod's resolver knows the name, the SOCKS5 proxy connects directly, except to port 53
//! and to guest Services. One request every 30 s asks the guest again, and reaching its DNS ends the fallback. A name that the guest
//! lacks or is slow to resolve starts none, and is left to the agent.
//!
//! # Answers
//!
//! | | SOCKS5 | HTTPS proxy |
//! |---|---|---|
//! | Serves | CONNECT, without authentication | CONNECT, on port 80 by default; absolute `http` and `https` URLs |
//! | Failure | 5 refused, 3 network unreachable, else 4 | 502 for CONNECT, else 500, with the cause as text |
//! | Bad request | 7 for another command, 8 for another address type, 4 for a bad name | 400; 431 for a long header; 500 for a request that names no host |
//!
//! Forwarded requests lose `Accept-Encoding`, `Connection` and the `Proxy-` headers.

mod dialer;
pub mod egress_guard;
mod front;
pub mod https;
pub mod kubernetes_default;
pub mod loopback_address;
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
