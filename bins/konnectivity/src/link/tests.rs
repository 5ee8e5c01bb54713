//! Links in upstream's dialect, which two of our programs never choose. They run over pipes, on a
//! clock that jumps whenever all tasks wait.

use prometheus::Registry;
use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream, duplex};
use tokio::task::JoinHandle;
use tokio::time::sleep;

use super::*;

const PIPE_BYTES: usize = 64 * 1024;
const LENGTH: usize = 16 << 20;

/// A server's end and an agent's.
async fn links() -> [Arc<Link>; 2] {
    let (near, far) = duplex(PIPE_BYTES);
    let (client, server) = tokio::join!(
        h2::client::Builder::new().handshake::<_, Frame>(near),
        h2::server::Builder::new().handshake::<_, Frame>(far),
    );
    let ((mut requests, mut client), mut server) = (client.unwrap(), server.unwrap());
    let pings = [server.ping_pong().unwrap(), client.ping_pong().unwrap()];
    tokio::spawn(client);
    let request = http::Request::post("https://server/").body(()).unwrap();
    let (response, to_server) = requests.send_request(request, false).unwrap();
    let (request, mut respond) = server.accept().await.unwrap().unwrap();
    tokio::spawn(async move { server.accept().await.map(drop) });
    let to_agent = respond
        .send_response(http::Response::new(()), false)
        .unwrap();

    let start = |end, outgoing, stream, pings| {
        let metrics = Metrics::new(&Registry::new(), "connections").unwrap();
        let link = Link::new(end, Dialect::Upstream, outgoing, &metrics);
        let (running, incoming) = (
            link.clone(),
            Incoming {
                stream,
                pings,
                keepalive: Duration::from_secs(30),
            },
        );
        tokio::spawn(async move { running.run(incoming, |_| Ok(())).await });
        link
    };
    let [of_server, of_agent] = pings;
    [
        start(End::Server, to_agent, request.into_body(), of_server),
        start(
            End::Agent,
            to_server,
            response.await.unwrap().into_body(),
            of_agent,
        ),
    ]
}

/// The sockets at the two ends of a connection.
fn connect(links: &[Arc<Link>; 2], id: u64) -> [DuplexStream; 2] {
    links.each_ref().map(|link| {
        let (outer, mut inner) = duplex(PIPE_BYTES);
        let connection = link.open(ConnectionId(id)).unwrap();
        tokio::spawn(async move { connection.carry(&mut inner).await });
        outer
    })
}

/// Resolves with whether all was taken.
fn flood(mut socket: DuplexStream) -> JoinHandle<bool> {
    tokio::spawn(async move { socket.write_all(&vec![7; LENGTH]).await.is_ok() })
}

/// Reads to the end, with `pause` after each read.
async fn count(mut socket: DuplexStream, pause: Duration) -> usize {
    let (mut total, mut block) = (0, vec![0; PIPE_BYTES]);
    while let count @ 1.. = socket.read(&mut block).await.unwrap() {
        total += count;
        sleep(pause).await;
    }
    total
}

#[tokio::test(start_paused = true)]
async fn a_reader_that_keeps_a_fair_pace_gets_every_byte() {
    let links = links().await;
    let [client, target] = connect(&links, 1);
    flood(target);
    assert_eq!(count(client, Duration::from_millis(20)).await, LENGTH);
    assert_eq!(links[0].metrics.stalled.get(), 0);
}

#[tokio::test(start_paused = true)]
async fn only_the_reader_that_stalls_or_trickles_is_closed() {
    for (pause, is_reversed) in [(3600, false), (1, false), (3600, true), (1, true)] {
        let mut links = links().await;
        if is_reversed {
            links.reverse();
        }
        let ([slow, slow_source], [busy, busy_source]) = (connect(&links, 1), connect(&links, 2));
        let slow = tokio::spawn(count(slow, Duration::from_secs(pause)));
        let floods = [flood(slow_source), flood(busy_source)];
        assert_eq!(count(busy, Duration::ZERO).await, LENGTH);
        assert!(slow.await.unwrap() < LENGTH);
        for flood in floods {
            flood.await.unwrap();
        }
        let metrics = &links[0].metrics;
        assert_eq!(
            (
                metrics.stalled.get(),
                metrics.connections.get(),
                metrics.reserved.get()
            ),
            (1, 0, 0)
        );
    }
}

#[tokio::test(start_paused = true)]
async fn what_was_queued_before_a_close_waits_for_its_reader_but_not_for_ever() {
    let links = links().await;
    for (id, wait, is_whole) in [(1, 60, true), (2, 3600, false)] {
        let [client, mut target] = connect(&links, id);
        target.write_all(&vec![7; 1 << 20]).await.unwrap();
        drop(target);
        sleep(Duration::from_secs(wait)).await;
        assert_eq!(count(client, Duration::ZERO).await == 1 << 20, is_whole);
    }
}
