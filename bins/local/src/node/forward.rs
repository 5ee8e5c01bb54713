//! The only way into a node. A socket stays in the network namespace where it was made, so the
//! node accepts on listeners from the host, and connects onward in its own network.

use std::io::{IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::net::{SocketAddr, TcpListener};
use std::os::fd::AsFd;
use std::time::Duration;

use anyhow::{Context, ensure};
use hostplane_net::{HANDSHAKE_TIMEOUT, connect, within};
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, recvmsg, sendmsg,
};
use tokio::io::{AsyncWriteExt, BufReader};
use tokio::net::TcpStream;

use super::Forward;
use crate::network::{MANAGEMENT, NODE_PORTS, is_management};

const MAX_LISTENERS: usize = 16;
const SPACE: usize = rustix::cmsg_space!(ScmRights(MAX_LISTENERS));
const CONNECT_LIMIT: Duration = Duration::from_secs(3);

pub fn send(channel: impl AsFd, listeners: &[TcpListener]) -> anyhow::Result<()> {
    let handles: Vec<_> = listeners.iter().map(AsFd::as_fd).collect();
    let mut space = [MaybeUninit::uninit(); SPACE];
    let mut control = SendAncillaryBuffer::new(&mut space);
    ensure!(
        control.push(SendAncillaryMessage::ScmRights(&handles)),
        "too many ports to forward"
    );
    sendmsg(
        channel,
        &[IoSlice::new(&[0])],
        &mut control,
        SendFlags::NOSIGNAL,
    )
    .context("cannot hand over the listeners")?;
    Ok(())
}

pub fn receive(channel: impl AsFd) -> anyhow::Result<Vec<TcpListener>> {
    let mut space = [MaybeUninit::uninit(); SPACE];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    let message = recvmsg(
        channel,
        &mut [IoSliceMut::new(&mut [0])],
        &mut control,
        RecvFlags::CMSG_CLOEXEC,
    )
    .context("cannot receive the listeners")?;
    ensure!(
        message.bytes > 0,
        "the command that started this node has ended"
    );
    let handles = control.drain().filter_map(|message| match message {
        RecvAncillaryMessage::ScmRights(handles) => Some(handles),
        _ => None,
    });
    Ok(handles.flatten().map(TcpListener::from).collect())
}

/// Relays the listener's connections from now on.
pub fn spawn(listener: TcpListener, target: Forward) -> anyhow::Result<()> {
    listener.set_nonblocking(true)?;
    let listener = tokio::net::TcpListener::from_std(listener)?;
    tokio::spawn(async move {
        loop {
            match listener.accept().await {
                // The client sees a failure as a closed connection, and reports it better than we could.
                Ok((client, _)) => drop(tokio::spawn(relay(client, target))),
                // Out of file handles, most likely: let some connections end.
                Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
            }
        }
    });
    Ok(())
}

async fn relay(client: TcpStream, target: Forward) -> Result<(), connect::Error> {
    client.set_nodelay(true)?;
    let mut client = BufReader::new(client);
    let mut server = match target {
        Forward::To(address) => dial(address).await?,
        Forward::NodePorts => {
            let asked = within(
                HANDSHAKE_TIMEOUT,
                "a request",
                connect::read_request(&mut client),
            )
            .await?;
            let allowed =
                is_management(&asked.host.to_string()) && NODE_PORTS.contains(&asked.port);
            if !allowed {
                return Ok(client
                    .write_all(b"HTTP/1.1 403 Not a node port of the local cluster\r\n\r\n")
                    .await?);
            }
            let server = match dial((MANAGEMENT, asked.port).into()).await {
                Ok(server) => server,
                Err(error) => {
                    let answer = format!(
                        "HTTP/1.1 502 Nothing answers at this node port: {}\r\n\r\n",
                        error.kind()
                    );
                    return Ok(client.write_all(answer.as_bytes()).await?);
                }
            };
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
            server
        }
    };
    tokio::io::copy_bidirectional(&mut client, &mut server).await?;
    Ok(())
}

async fn dial(address: SocketAddr) -> std::io::Result<TcpStream> {
    let server = tokio::time::timeout(CONNECT_LIMIT, TcpStream::connect(address)).await??;
    server.set_nodelay(true)?;
    Ok(server)
}
