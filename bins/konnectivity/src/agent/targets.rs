//! Dialling a target for a server.

use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::time::Duration;

use hostplane_net::{Address, tcp};
use tokio::net::TcpStream;

use super::Agent;
use crate::link::Link;
use crate::wire::{ConnectionId, DialFailure, DialId, Packet};

const DIAL_TIMEOUT: Duration = Duration::from_secs(5);

pub struct Request {
    pub dial: DialId,
    pub id: ConnectionId,
    pub protocol: String,
    pub address: String,
}

/// Answers the request, and carries the connection in a task of its own.
pub fn start(agent: &Arc<Agent>, link: &Arc<Link>, request: Request) {
    let Ok(slot) = agent.slots.clone().try_acquire_owned() else {
        // The words for which a server answers 503.
        let error = io::Error::other(format!(
            "too many open files: the limit is {}",
            tcp::MAX_CONNECTIONS
        ));
        return refuse(agent, link, &request, &error);
    };
    let (agent, link) = (agent.clone(), link.clone());
    tokio::spawn(async move {
        // Boxed, so that an open connection does not keep the room that its dial took.
        match Box::pin(dial(&request)).await {
            Ok(mut socket) => {
                if let Ok(connection) = link.open(request.id) {
                    link.send(&Packet::DialResponse {
                        dial: request.dial,
                        outcome: Ok(request.id),
                    });
                    connection.carry(&mut socket).await;
                }
            }
            Err(error) => refuse(&agent, &link, &request, &error),
        }
        drop(slot);
        agent.slot_freed.notify_one();
    });
}

async fn dial(request: &Request) -> io::Result<TcpStream> {
    if request.protocol != "tcp" {
        return Err(io::Error::other(format!(
            "protocol {:?} is not supported",
            request.protocol
        )));
    }
    tcp::dial(
        &request
            .address
            .parse::<Address>()
            .map_err(io::Error::other)?,
        DIAL_TIMEOUT,
    )
    .await
}

/// Servers and clients tell failures apart by Go's words for them, which are in lower case.
fn refuse(agent: &Agent, link: &Link, request: &Request, error: &io::Error) {
    let (reason, cause) = match error.kind() {
        ErrorKind::TimedOut => ("timeout", "i/o timeout".to_owned()),
        _ => ("unknown", error.to_string().to_lowercase()),
    };
    agent
        .metrics
        .dial_failures
        .with_label_values(&[reason])
        .inc();
    tracing::info!(error = cause, target = request.address, "a dial failed");
    let outcome = Err(DialFailure(format!(
        "dial tcp {}: {cause}",
        request.address
    )));
    link.send(&Packet::DialResponse {
        dial: request.dial,
        outcome,
    });
}
