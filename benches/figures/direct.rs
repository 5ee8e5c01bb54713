//! The tunnel as an API server takes it: a Unix socket, the server, the agent and a target.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::net::UnixStream;
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use crate::Programs;
use crate::chain::{self, Target};
use crate::support::process::{Process, free_port};
use crate::support::tunnel::Pki;
use crate::support::wait_until;
use crate::table::{Table, Target as Goal, median};

const RUNS: usize = 5;
const ROUND_TRIP: Duration = Duration::from_millis(50);
const SOCKET: &str = "socket";

pub fn measure(table: &mut Table, peer: Option<&Programs>) {
    let cases = [
        ("socket: download, MiB/s", Duration::ZERO, 1, 512, 4.0),
        (
            "socket: with 50 ms, one stream, MiB/s",
            ROUND_TRIP,
            1,
            512,
            1.0,
        ),
        (
            "socket: with 50 ms, 100 streams, MiB/s",
            ROUND_TRIP,
            100,
            5,
            1.0,
        ),
    ];
    for (figure, round_trip, streams, mib, times) in cases {
        let tunnels = [Some(&Programs::Ours), peer]
            .map(|programs| programs.map(|programs| Tunnel::start(programs, round_trip)));
        let run = |_| {
            tunnels
                .each_ref()
                .map(|tunnel| Some(tunnel.as_ref()?.speed(streams, mib)))
        };
        let runs = Vec::from_iter((0..RUNS).map(run));
        let [ours, theirs] = [0, 1].map(|side| {
            Some(median(
                runs.iter().map(|run| run[side]).collect::<Option<_>>()?,
            ))
        });
        let goal = theirs.map_or(Goal::None, |theirs| Goal::AtLeast(times * theirs));
        table.row(figure, ours.unwrap(), theirs, goal);
    }
}

struct Tunnel {
    _processes: [Process; 2],
    pki: Pki,
    target: Target,
}

impl Tunnel {
    fn start(programs: &Programs, round_trip: Duration) -> Self {
        let (pki, port) = (chain::rsa_pki(), free_port());
        let mut server = chain::server(programs, &pki, port, false);
        server.arg("--uds-name").arg(pki.path(SOCKET));
        let port = match round_trip {
            Duration::ZERO => port,
            _ => delayed(port, round_trip / 2),
        };
        let commands = [server, chain::agent(programs, &pki, port)];
        let tunnel = Self {
            _processes: commands.map(|mut command| Process::start(&mut command)),
            pki,
            target: Target::start("127.0.0.1"),
        };
        wait_until("the tunnel", || tunnel.download(1).is_ok());
        tunnel
    }

    /// In MiB a second, of all streams together.
    fn speed(&self, streams: u16, mib: u16) -> f64 {
        let started = Instant::now();
        thread::scope(|scope| {
            (0..streams).for_each(|_| drop(scope.spawn(|| self.download(mib).unwrap())))
        });
        f64::from(streams) * f64::from(mib) / started.elapsed().as_secs_f64()
    }

    fn download(&self, mib: u16) -> std::io::Result<()> {
        let (mut socket, address) = (
            UnixStream::connect(self.pki.path(SOCKET))?,
            self.target.address,
        );
        socket.write_all(
            format!("CONNECT {address} HTTP/1.1\r\nHost: {address}\r\n\r\n").as_bytes(),
        )?;
        let (mut head, mut byte) = (Vec::new(), [0]);
        while !head.ends_with(b"\r\n\r\n") {
            socket.read_exact(&mut byte)?;
            head.extend(byte);
        }
        match head.starts_with(b"HTTP/1.1 200") {
            true => Target::download(socket, mib),
            false => Err(std::io::ErrorKind::ConnectionRefused.into()),
        }
    }
}

/// A port that leads to `port`, and holds each byte for `delay` in either direction.
fn delayed(port: u16, delay: Duration) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let own_port = listener.local_addr().unwrap().port();
    thread::spawn(move || {
        for near in listener.incoming().flatten() {
            if let Ok(far) = TcpStream::connect(("127.0.0.1", port)) {
                copy_late(near.try_clone().unwrap(), far.try_clone().unwrap(), delay);
                copy_late(far, near, delay);
            }
        }
    });
    own_port
}

fn copy_late(mut from: TcpStream, mut to: TcpStream, delay: Duration) {
    let (sent, under_way) = mpsc::channel();
    to.set_nodelay(true).unwrap();
    thread::spawn(move || {
        let mut buffer = vec![0; 256 << 10];
        while let Ok(count @ 1..) = from.read(&mut buffer) {
            let _ = sent.send((Instant::now() + delay, buffer[..count].to_vec()));
        }
    });
    thread::spawn(move || {
        let _ = under_way.iter().try_for_each(|(due, bytes)| {
            thread::sleep(due.saturating_duration_since(Instant::now()));
            to.write_all(&bytes)
        });
        to.shutdown(std::net::Shutdown::Write)
    });
}
