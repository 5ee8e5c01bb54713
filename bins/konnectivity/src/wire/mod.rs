//! The protocol of apiserver-network-proxy: one gRPC method that streams packets both ways.

mod framing;
mod packet;
mod schema;

pub use framing::Deframer;
use http::{HeaderMap, HeaderValue};
pub use packet::{ConnectionId, DialFailure, DialId, Packet, data_head};

pub const ALPN: &[&[u8]] = &[b"h2"];
/// A client that asks for this protocol gets no link: its bytes go to the API server as they are.
pub const API_SERVER_PROTOCOL: &[u8] = b"hostplane-apiserver/1";
pub const ALPN_WITH_API_SERVER: &[&[u8]] = &[ALPN[0], API_SERVER_PROTOCOL];
pub const METHOD: &str = "/AgentService/Connect";
pub const GRPC: HeaderValue = HeaderValue::from_static("application/grpc");
pub const GRPC_STATUS: &str = "grpc-status";
pub const GRPC_MESSAGE: &str = "grpc-message";

pub const AGENT_ID: &str = "agentid";
pub const AGENT_IDENTIFIERS: &str = "agentidentifiers";
pub const SERVER_ID: &str = "serverid";
pub const SERVER_COUNT: &str = "servercount";
const FLOW_CONTROL: &str = "hostplane-flow-control";
const FLOW_CONTROL_VERSION: HeaderValue = HeaderValue::from_static("1");

pub const MAX_ID_BYTES: usize = 256;
pub const MAX_HEADER_BYTES: u32 = 16 * 1024;
/// Upstream sends at most 32 KiB of data in a packet, and we send 64.
const MAX_PACKET_BYTES: usize = 128 * 1024;
/// What a link may have on its way. h2 hands it back a half at a time, so that half is the
/// ceiling of bytes per round trip.
pub const HTTP2_WINDOW: u32 = 32 << 20;
/// Room for any packet, so that none has to be put together again.
pub const HTTP2_FRAME_BYTES: u32 = MAX_PACKET_BYTES as u32;
/// h2 charges up to 256 bytes for each small frame that is unread. This lets every connection of a
/// link close at once.
pub const HTTP2_SMALL_FRAME_BUDGET: usize = 256 * 65_536;

/// Which packets a link may carry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    Upstream,
    /// Adds [`Packet::Credit`] and [`Packet::HalfClose`]. The agent offers it in its request's
    /// headers, and it holds if the server's repeat the offer.
    FlowControlled,
}

impl Dialect {
    pub fn of(headers: &HeaderMap) -> Self {
        let is_offered = headers
            .get_all(FLOW_CONTROL)
            .iter()
            .any(|version| version == FLOW_CONTROL_VERSION);
        if is_offered {
            Self::FlowControlled
        } else {
            Self::Upstream
        }
    }

    pub fn announce(self, headers: &mut HeaderMap) {
        if self == Self::FlowControlled {
            headers.insert(FLOW_CONTROL, FLOW_CONTROL_VERSION);
        }
    }
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("a packet is longer than {MAX_PACKET_BYTES} bytes")]
    TooLarge,
    #[error("a packet is compressed")]
    Compressed,
    #[error("a packet is not valid protobuf")]
    Malformed,
}

/// The ID of an agent or a server, if it is fit for a log.
pub fn read_id(header: &HeaderValue) -> Option<&str> {
    header
        .to_str()
        .ok()
        .filter(|id| (1..=MAX_ID_BYTES).contains(&id.len()))
}

/// Fails if headers or trailers hold a gRPC error.
pub fn check_status(headers: &HeaderMap) -> anyhow::Result<()> {
    let text = |name| {
        headers
            .get(name)
            .map(|value| packet::printable(value.as_bytes()))
    };
    match text(GRPC_STATUS) {
        Some(status) if status != "0" => {
            anyhow::bail!(
                "gRPC status {status}: {}",
                text(GRPC_MESSAGE).unwrap_or_default()
            )
        }
        _ => Ok(()),
    }
}
