//! Where kube-apiserver and the proxies send HTTP CONNECT: a port with TLS, or a Unix socket.

use std::io;
use std::sync::Arc;
use std::time::Instant;

use hostplane_net::{Address, HANDSHAKE_TIMEOUT, ReadAhead, Stream, connect, within};
use tokio::net::{TcpStream, UnixStream};

use super::agents::DialError;
use super::{Server, is_hangup, secure};
use crate::link::metrics::Counted;
use crate::link::{Connection, linger};

pub async fn serve(server: Arc<Server>, socket: TcpStream) {
    let (Some(tls), peer) = (&server.client_tls, socket.peer_addr().ok()) else {
        return;
    };
    carry(
        &server,
        Box::pin(secure(tls, ReadAhead::new(socket))),
        peer.map(|peer| peer.to_string()),
    )
    .await;
}

pub async fn serve_local(server: Arc<Server>, socket: UnixStream) {
    carry(&server, async { Ok(socket) }, None).await;
}

async fn carry<S: Stream>(
    server: &Server,
    client: impl Future<Output = io::Result<S>>,
    peer: Option<String>,
) {
    // Boxed, so that an open connection does not keep the room that its handshake took.
    match Box::pin(open(server, client)).await {
        Ok(Some((mut client, connection))) => connection.carry(&mut client).await,
        Ok(None) => {}
        Err(error) if is_hangup(&error) => {}
        Err(error) => tracing::info!(%error, peer, "refused a client"),
    }
}

/// `None` if the client has been told why not.
async fn open<S: Stream>(
    server: &Server,
    client: impl Future<Output = io::Result<S>>,
) -> io::Result<Option<(ReadAhead<S>, Connection)>> {
    let (mut client, request) = within(HANDSHAKE_TIMEOUT, "a client's request", async {
        let mut client = ReadAhead::new(client.await?);
        let request = connect::read_request(&mut client).await;
        io::Result::Ok((client, request))
    })
    .await?;
    let (status, reason) = match request {
        Ok(target) => match dial(server, &target).await {
            Ok(connection) => {
                return connect::accept(&mut client)
                    .await
                    .map(|()| Some((client, connection)));
            }
            Err(error) => (error.status().as_u16(), error.to_string()),
        },
        Err(connect::Error::Io(error)) => return Err(error),
        Err(error) => (error.status(), error.to_string()),
    };
    connect::refuse(&mut client, status, &reason).await?;
    linger(&mut client).await;
    Ok(None)
}

async fn dial(server: &Server, target: &Address) -> Result<Connection, DialError> {
    let _counted = Counted::new(&server.metrics.pending_dials);
    let started = Instant::now();
    let outcome = server.agents.dial(target).await;
    match &outcome {
        Ok(_) => server
            .metrics
            .dial_seconds
            .observe(started.elapsed().as_secs_f64()),
        Err(error) => {
            server
                .metrics
                .dial_failures
                .with_label_values(&[error.reason()])
                .inc();
            tracing::info!(%error, %target, "a dial failed");
        }
    }
    outcome
}
