//! The port that agents dial: TLS, HTTP/2, and one call that becomes a link.

use std::future::poll_fn;
use std::sync::Arc;

use anyhow::{Context, bail};
use h2::RecvStream;
use h2::server::SendResponse;
use hostplane_net::{HANDSHAKE_TIMEOUT, ReadAhead, within};
use hostplane_runtime::describe;
use http::header::CONTENT_TYPE;
use http::{HeaderValue, Method, Request, Response};
use tokio::net::TcpStream;
use tokio::time::timeout;
use tracing::Instrument;

use super::{Secured, Server, api_server, secure};
use crate::identifiers::Identifiers;
use crate::link::metrics::Counted;
use crate::link::{End, Frame, GOODBYE_TIMEOUT, Incoming, Link};
use crate::wire::{self, Dialect};

const INVALID_ARGUMENT: u16 = 3;
const UNIMPLEMENTED: u16 = 12;

type Http2 = h2::server::Connection<Secured, Frame>;
type Call = (Request<RecvStream>, SendResponse<Frame>);

enum Caller {
    Agent(Box<(Http2, Call)>),
    ApiServerProxy(Box<Secured>),
}

pub async fn serve(server: Arc<Server>, socket: TcpStream) {
    let peer = socket
        .peer_addr()
        .map(|address| address.to_string())
        .unwrap_or_default();
    let outcome = async {
        let place = server.strangers.admit(socket.peer_addr()?.ip());
        let accepted = place
            .hold(within(
                HANDSHAKE_TIMEOUT,
                "an agent's call",
                accept(&server, socket),
            ))
            .await;
        let (mut http2, call) = match accepted.transpose()? {
            Some(Caller::Agent(agent)) => *agent,
            Some(Caller::ApiServerProxy(proxy)) => return api_server::carry(&server, proxy).await,
            None => return Ok(()),
        };
        let pings = http2.ping_pong().context("cannot send pings")?;
        let mut answering = std::pin::pin!(answer(&server, call, pings));
        let outcome = tokio::select! {
            outcome = &mut answering => outcome,
            // The call then ends too, after the packets that it has not read yet.
            _ = poll_fn(|context| http2.poll_closed(context)) => {
                drop(http2);
                return answering.await;
            }
        };
        http2.graceful_shutdown();
        let _ = timeout(
            GOODBYE_TIMEOUT,
            poll_fn(|context| http2.poll_closed(context)),
        )
        .await;
        outcome
    };
    if let Err(error) = outcome.await {
        // Load balancers check the port by connecting and leaving.
        let is_probe = error
            .downcast_ref::<std::io::Error>()
            .is_some_and(super::is_hangup);
        if !is_probe {
            tracing::info!(error = describe(&*error), peer, "refused an agent");
        }
    }
}

async fn accept(server: &Server, socket: TcpStream) -> anyhow::Result<Caller> {
    let stream = secure(&server.agent_tls, ReadAhead::new(socket)).await?;
    if stream.get_ref().1.alpn_protocol() == Some(wire::API_SERVER_PROTOCOL) {
        return Ok(Caller::ApiServerProxy(stream.into()));
    }
    let mut http2 = h2::server::Builder::new()
        .initial_window_size(wire::HTTP2_WINDOW)
        .initial_connection_window_size(wire::HTTP2_WINDOW)
        .max_frame_size(wire::HTTP2_FRAME_BYTES)
        .max_header_list_size(wire::MAX_HEADER_BYTES)
        .data_frame_budget(wire::HTTP2_SMALL_FRAME_BUDGET)
        .max_concurrent_streams(1)
        .handshake(stream)
        .await?;
    let call = http2.accept().await.context("it left without a call")??;
    Ok(Caller::Agent((http2, call).into()))
}

/// Fails only if the call is refused. Otherwise it lasts as long as the link.
async fn answer(
    server: &Server,
    (request, mut respond): Call,
    pings: h2::PingPong,
) -> anyhow::Result<()> {
    let mut response = Response::new(());
    let headers = response.headers_mut();
    headers.insert(CONTENT_TYPE, wire::GRPC);
    let id = match agent_id(&request) {
        Ok(id) => id.to_owned(),
        Err((status, message)) => {
            headers.insert(wire::GRPC_STATUS, status.into());
            headers.insert(wire::GRPC_MESSAGE, HeaderValue::from_static(message));
            respond.send_response(response, true)?;
            bail!(message);
        }
    };
    let dialect = Dialect::of(request.headers());
    dialect.announce(headers);
    headers.insert(wire::SERVER_ID, server.id.clone());
    headers.insert(wire::SERVER_COUNT, server.count.into());
    let link = Link::new(
        End::Server,
        dialect,
        respond.send_response(response, false)?,
        &server.metrics.link,
    );

    let identifiers = request
        .headers()
        .get(wire::AGENT_IDENTIFIERS)
        .map(HeaderValue::as_bytes);
    let identifiers = Identifiers::lenient(identifiers.unwrap_or_default());
    let incoming = Incoming {
        stream: request.into_body(),
        pings,
        keepalive: server.keepalive,
    };
    let serving = async {
        let _counted = Counted::new(&server.metrics.agents);
        let agent = server.agents.add(link.clone(), identifiers);
        tracing::info!(?dialect, "an agent has connected");
        let outcome = link.run(incoming, |packet| agent.handle(packet)).await;
        server.agents.remove(&agent);
        link.finish();
        tracing::info!(
            error = outcome.err().map(|error| describe(&*error)),
            "an agent has gone"
        );
    };
    serving
        .instrument(tracing::info_span!("link", agent = id))
        .await;
    Ok(())
}

/// The caller's ID, or the gRPC status and message that refuse it.
fn agent_id(request: &Request<RecvStream>) -> Result<&str, (u16, &'static str)> {
    if request.method() != Method::POST || request.uri().path() != wire::METHOD {
        return Err((UNIMPLEMENTED, "only AgentService.Connect is served"));
    }
    let values = |name| request.headers().get_all(name).iter();
    if values(wire::AGENT_IDENTIFIERS).count() > 1 {
        return Err((INVALID_ARGUMENT, "expected at most one agentIdentifiers"));
    }
    let id = values(wire::AGENT_ID)
        .next()
        .filter(|_| values(wire::AGENT_ID).count() == 1);
    id.and_then(wire::read_id)
        .ok_or((INVALID_ARGUMENT, "expected one short, printable agentID"))
}
