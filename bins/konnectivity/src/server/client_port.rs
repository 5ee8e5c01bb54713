//! The port that kube-apiserver and the proxies dial: TLS, then HTTP CONNECT.

use std::io;
use std::sync::Arc;
use std::time::Instant;

use hostplane_tunnel::{Address, HANDSHAKE_TIMEOUT, ReadAhead, connect, within};
use http::StatusCode;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;

use super::agents::DialError;
use super::{Secured, Server, is_hangup, secure};
use crate::link::metrics::Counted;
use crate::link::{Connection, linger};

type Client = ReadAhead<Secured>;

pub async fn serve(server: Arc<Server>, socket: TcpStream) {
    let peer = socket.peer_addr().ok();
    // Boxed, so that an open connection does not keep the room that its handshake took.
    match Box::pin(open(&server, socket)).await {
        Ok(Some((mut client, connection))) => connection.carry(&mut client).await,
        Ok(None) => {}
        Err(error) if is_hangup(&error) => {}
        Err(error) => tracing::info!(%error, peer = peer.map(|peer| peer.to_string()), "refused a client"),
    }
}

/// `None` if the client has been told why not.
async fn open(server: &Server, socket: TcpStream) -> io::Result<Option<(Client, Connection)>> {
    let (mut client, request) = within(HANDSHAKE_TIMEOUT, "a client's request", async {
        let mut client = ReadAhead::new(secure(&server.client_tls, ReadAhead::new(socket)).await?);
        let request = connect::read_request(&mut client).await;
        io::Result::Ok((client, request))
    })
    .await?;
    let (status, reason) = match request {
        Ok(target) => match dial(server, &target).await {
            Ok(connection) => {
                say(&mut client, "HTTP/1.1 200 Connection Established\r\n\r\n").await?;
                return Ok(Some((client, connection)));
            }
            Err(error) => (error.status(), error.to_string()),
        },
        Err(connect::Error::Io(error)) => return Err(error),
        Err(error @ connect::Error::NotConnect) => (StatusCode::METHOD_NOT_ALLOWED, error.to_string()),
        Err(error @ connect::Error::TooLarge) => {
            (StatusCode::REQUEST_HEADER_FIELDS_TOO_LARGE, error.to_string())
        }
        Err(error) => (StatusCode::BAD_REQUEST, error.to_string()),
    };
    let headers =
        format!("Content-Type: text/plain\r\nContent-Length: {}\r\nConnection: close", reason.len());
    say(&mut client, &format!("HTTP/1.1 {status}\r\n{headers}\r\n\r\n{reason}")).await?;
    within(HANDSHAKE_TIMEOUT, "a client to read", client.shutdown()).await?;
    linger(&mut client).await;
    Ok(None)
}

async fn dial(server: &Server, target: &Address) -> Result<Connection, DialError> {
    let _counted = Counted::new(&server.metrics.pending_dials);
    let started = Instant::now();
    let outcome = server.agents.dial(target).await;
    match &outcome {
        Ok(_) => server.metrics.dial_seconds.observe(started.elapsed().as_secs_f64()),
        Err(error) => {
            server.metrics.dial_failures.with_label_values(&[error.reason()]).inc();
            tracing::info!(%error, %target, "a dial failed");
        }
    }
    outcome
}

async fn say(client: &mut Client, text: &str) -> io::Result<()> {
    within(HANDSHAKE_TIMEOUT, "a client to read", async {
        client.write_all(text.as_bytes()).await?;
        client.flush().await
    })
    .await
}
