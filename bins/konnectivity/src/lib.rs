//! The two ends of the tunnel from a control plane into its cluster.
//!
//! An [`agent`] dials each [`server`] and holds one gRPC stream to it, a *link*. The server takes
//! HTTP CONNECT requests, has an agent dial the target, and the link carries the bytes.
//!
//! # Flow control
//!
//! Upstream's protocol has no flow control per connection and no half-close. Our agent offers both with the request header
//! `hostplane-flow-control: 1`. Only if the server repeats it do the two use these packets:
//!
//! | Type and payload field | Fields | Meaning |
//! |---|---|---|
//! | 1000, credit | 1 connection, 2 bytes | The sender has room for that much more data. Each direction starts with 64 KiB. |
//! | 1001, half-close | 1 connection | The sender has no more data, and still takes some |
//!
//! | | Between two of ours | With an upstream peer |
//! |---|---|---|
//! | Held for a connection's reader | 64 KiB, doubling up to 1 MiB while half of it is read within a second, and up to 16 MiB while the reader waits for a distant peer | Up to 4 MiB |
//! | When that is full | Only its own sender waits. No byte is lost. | The whole link pauses for up to 2 s. If the reader has not taken half by then, its connection is closed. |
//! | End of input | Passed on as a half-close | Closes both directions |
//!
//! So with an upstream peer, a reader slower than 1 MiB/s is cut off once it is 4 MiB behind. A faster one can
//! pace the whole link.
//!
//! A direct client can tell a cut from a clean end by the missing TLS `close_notify`. A target, and a client behind one of our
//! proxies, see an ordinary end of stream, as with upstream.
//!
//! What connections hold beyond their first 64 KiB comes from a budget of 64 MiB per link and 128 MiB per process. When that is
//! spent, further connections stay at 64 KiB. Windows above 4 MiB come only from its first half.
//! A connection that falls silent keeps its share until it moves again or closes.
//! `hostplane_tunnel_reserved_bytes` shows its use.
//!
//! Data that waits for its link is held to 64 KiB a connection, and 3 packets a link. A link is dropped when 65,536 other packets wait for
//! it. Its HTTP/2 window of 32 MiB bounds what has been received and not yet sorted.
//!
//! # The other way
//!
//! [`api_server_proxy`] carries a pod's connection to its API server inside a TLS connection of its own to the
//! server's port for agents. That one has the name which a router needs. It uses no link, so a busy
//! watch slows no `kubectl logs`.
//!
//! # Health
//!
//! The health port serves `/healthz`, `/metrics`, and `/readyz` or `/ready`. Without a link, readiness is 500 on the server and 503 on
//! the agent. Any agent makes the server ready; upstream's counts only those of its first strategy.

pub mod agent;
pub mod api_server_proxy;
mod identifiers;
mod klog;
mod link;
mod random;
pub mod server;
mod startup;
pub mod wire;
