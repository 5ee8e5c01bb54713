//! The last step: machine-config-server runs until it has served the payload once.

use std::collections::BTreeSet;
use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::time::Duration;

use anyhow::Context;
use hostplane_pki::Authority;
use hostplane_runtime::http::client::{builder, read_body};
use hostplane_runtime::tls;
use jiff::Timestamp;
use parking_lot::Mutex;
use reqwest::header::ACCEPT;
use reqwest::{Client, StatusCode, redirect};
use rustls::RootCertStore;
use tokio::time::sleep;

use super::arguments::{self, CERTIFICATE, KEY};
use super::child::Child;
use super::folders::Work;
use super::output::Scrubber;
use super::release::{Program, Release};

const MEDIA_TYPES: &str = "application/vnd.coreos.ignition+json;version=3.2.0, */*;q=0.1";
const MAX_PAYLOAD_MIB: usize = 32;
const REQUEST_LIMIT: Duration = Duration::from_secs(5);
const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

/// Those given to running servers. The kernel may offer a port twice before a server binds it, and
/// one pool would then read another's payload.
#[derive(Default)]
pub struct Ports(Mutex<BTreeSet<u16>>);

struct Port<'a>(u16, &'a Ports);

impl Ports {
    fn take(&self) -> io::Result<Port<'_>> {
        // Held, so that the kernel offers another port each time.
        let mut offers = Vec::new();
        loop {
            let offer = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
            let port = offer.local_addr()?.port();
            if self.0.lock().insert(port) {
                return Ok(Port(port, self));
            }
            offers.push(offer);
        }
    }
}

impl Drop for Port<'_> {
    fn drop(&mut self) {
        self.1.0.lock().remove(&self.0);
    }
}

enum Answer {
    Payload(Vec<u8>),
    TooLarge,
    Refusal(StatusCode),
}

pub async fn payload(
    release: &Release,
    work: &Work,
    ports: &Ports,
    mut scrubber: Scrubber,
    limit: Duration,
) -> anyhow::Result<Vec<u8>> {
    // The program insists on a TLS port, which nobody calls.
    let identity = Authority::lasting(
        Duration::from_hours(24),
        Program::Server.name(),
        "openshift",
        Timestamp::now(),
    )?;
    work.write(CERTIFICATE, &identity.credential().certificate)?;
    work.write(KEY, &identity.credential().key)?;
    let client = client()?;
    let (secure, plain) = ports
        .take()
        .and_then(|first| Ok((first, ports.take()?)))
        .context("cannot find a free port")?;
    for port in [&secure, &plain] {
        scrubber.replace(&format!(":{}", port.0), ":PORT");
    }
    let mut child = Child::start(
        Program::Server,
        &arguments::server(release, work, secure.0, plain.0),
        work,
        "",
        scrubber,
    )?;

    let mut refusal = None;
    let poll = async {
        let mut pause = FIRST_PAUSE;
        loop {
            sleep(pause).await;
            pause = LONGEST_PAUSE.min(pause * 2);
            match ask(&client, plain.0).await {
                Ok(Answer::Payload(payload)) => return Ok(payload),
                Ok(Answer::TooLarge) => {
                    return Err(format!("serves more than {MAX_PAYLOAD_MIB} MiB"));
                }
                Ok(Answer::Refusal(status)) => refusal = Some(status),
                Err(_not_listening_yet) => {}
            }
        }
    };
    let outcome = tokio::select! {
        biased;
        status = child.exit() => Err(status.map_or_else(|error| format!("is lost: {error}"), |status| format!("ended early with {status}"))),
        outcome = poll => outcome,
        () = sleep(limit) => Err(format!("served no payload within {limit:?}")),
    };
    match (outcome, refusal) {
        (Ok(payload), _) => {
            child.stop().await;
            Ok(payload)
        }
        (Err(what), None) => Err(child.failure(&what).await),
        (Err(what), Some(status)) => Err(child
            .failure(&format!("{what}, after answering {status}"))
            .await),
    }
}

async fn ask(client: &Client, port: u16) -> reqwest::Result<Answer> {
    let request = client
        .get(format!("http://127.0.0.1:{port}/config/master"))
        .header(ACCEPT, MEDIA_TYPES);
    let mut response = request.send().await?;
    if response.status() != StatusCode::OK {
        return Ok(Answer::Refusal(response.status()));
    }
    let payload = read_body(&mut response, MAX_PAYLOAD_MIB << 20).await?;
    Ok(payload.map_or(Answer::TooLarge, Answer::Payload))
}

/// It speaks no TLS, but cannot be built without settings for it.
fn client() -> anyhow::Result<Client> {
    let tls = tls::trusting(RootCertStore::empty())?.with_no_client_auth();
    let builder = builder(tls).no_proxy().redirect(redirect::Policy::none());
    Ok(builder.timeout(REQUEST_LIMIT).build()?)
}
