//! Reaching a server: TCP or the user's proxy, TLS, HTTP/2, and the call that becomes a link.

use std::time::Duration;

use anyhow::{Context, ensure};
use h2::SendStream;
use hostplane_net::{Address, BoxStream, NoProxy, Proxy, ReadAhead, tcp, within};
use hostplane_runtime::tls::{self, Reloading};
use http::header::{CONTENT_TYPE, TE};
use http::{HeaderValue, Request, StatusCode};
use rustls::ClientConfig;
use rustls::pki_types::ServerName;
use tokio::task::JoinSet;
use tokio_rustls::TlsConnector;

use super::Flags;
use crate::link::{Frame, Incoming, TLS_BUFFER_BYTES};
use crate::startup::own_id;
use crate::wire::{self, Dialect};

const DIAL_TIMEOUT: Duration = Duration::from_secs(10);
/// From the dial to the server's headers.
const CALL_TIMEOUT: Duration = Duration::from_secs(20);
/// Upstream's server drops an agent that pings more often.
const UPSTREAM_MIN_KEEPALIVE: Duration = Duration::from_secs(30);

pub struct Caller {
    pub address: Address,
    name: ServerName<'static>,
    proxy: Option<Proxy>,
    tls: Reloading<ClientConfig>,
    request: Request<()>,
    keepalive: Duration,
}

/// A call that a server has answered.
pub struct Call {
    pub server_id: String,
    pub server_count: usize,
    pub dialect: Dialect,
    pub outgoing: SendStream<Frame>,
    pub incoming: Incoming,
    /// Drives the HTTP/2 connection, and closes it when dropped.
    pub transport: JoinSet<()>,
}

impl Caller {
    pub fn new(flags: &Flags) -> anyhow::Result<Self> {
        let address = flags.proxy_server_host.at(flags.proxy_server_port);
        let mut request = Request::post(format!("https://{address}{}", wire::METHOD))
            .header(CONTENT_TYPE, wire::GRPC)
            .header(TE, HeaderValue::from_static("trailers"))
            .header(wire::AGENT_ID, own_id("--agent-id", &flags.agent_id)?)
            .header(wire::AGENT_IDENTIFIERS, flags.identifiers()?)
            .body(())?;
        Dialect::FlowControlled.announce(request.headers_mut());
        let is_direct = NoProxy::from_environment().exempts(&address);
        Ok(Self {
            name: address
                .host
                .to_string()
                .try_into()
                .context("invalid --proxy-server-host")?,
            proxy: if is_direct {
                None
            } else {
                Proxy::from_environment()?
            },
            tls: tls::client(flags.ca_cert.clone(), flags.identity()?, wire::ALPN)?,
            keepalive: flags.keepalive_time,
            address,
            request,
        })
    }

    pub async fn call(&self) -> anyhow::Result<Call> {
        within(
            CALL_TIMEOUT,
            "the server's answer",
            self.call_without_deadline(),
        )
        .await
    }

    async fn call_without_deadline(&self) -> anyhow::Result<Call> {
        let socket = ReadAhead::new(self.dial().await?);
        let stream = TlsConnector::from(self.tls.current())
            .connect_with(self.name.clone(), socket, |tls| {
                tls.set_buffer_limit(Some(TLS_BUFFER_BYTES))
            })
            .await?;
        let (requests, mut http2) = h2::client::Builder::new()
            .initial_window_size(wire::HTTP2_WINDOW)
            .initial_connection_window_size(wire::HTTP2_WINDOW)
            .max_frame_size(wire::HTTP2_FRAME_BYTES)
            .max_header_list_size(wire::MAX_HEADER_BYTES)
            .data_frame_budget(wire::HTTP2_SMALL_FRAME_BUDGET)
            .enable_push(false)
            .handshake(stream)
            .await?;
        let pings = http2.ping_pong().context("cannot send pings")?;
        let mut transport = JoinSet::new();
        // An error of the connection reaches us through the call.
        transport.spawn(async move { drop(http2.await) });

        let (response, outgoing) = requests
            .ready()
            .await?
            .send_request(self.request.clone(), false)?;
        let (response, stream) = response.await?.into_parts();
        ensure!(
            response.status == StatusCode::OK,
            "the server answered {}",
            response.status
        );
        wire::check_status(&response.headers)?;
        let header = |name| response.headers.get(name).and_then(wire::read_id);
        let count = header(wire::SERVER_COUNT).and_then(|count| count.parse::<u32>().ok());
        let dialect = Dialect::of(&response.headers);
        let keepalive = match dialect {
            Dialect::Upstream => self.keepalive.max(UPSTREAM_MIN_KEEPALIVE),
            Dialect::FlowControlled => self.keepalive,
        };
        Ok(Call {
            server_id: header(wire::SERVER_ID)
                .context("the server sent no valid serverID")?
                .to_owned(),
            server_count: count
                .context("the server sent no valid serverCount")?
                .max(1) as usize,
            dialect,
            outgoing,
            incoming: Incoming {
                stream,
                pings,
                keepalive,
            },
            transport,
        })
    }

    async fn dial(&self) -> anyhow::Result<BoxStream> {
        let Some(proxy) = &self.proxy else {
            return Ok(Box::new(tcp::dial(&self.address, DIAL_TIMEOUT).await?));
        };
        let socket = tcp::dial(&proxy.address, DIAL_TIMEOUT)
            .await
            .with_context(|| proxy.to_string())?;
        proxy
            .open(Box::new(socket), &self.address)
            .await
            .with_context(|| proxy.to_string())
    }
}
