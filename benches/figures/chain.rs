//! A client, the SOCKS5 proxy, the server, the agent and a target, with mutual TLS on RSA 2048 keys.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::process::Command;
use std::thread;
use std::time::{Duration, Instant};

use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair, PKCS_RSA_SHA256,
};

use crate::support::process::{Process, free_port};
use crate::support::server::PLAIN;
use crate::support::tunnel::{Agent, Pki, Server};
use crate::support::wait_until;
use crate::table::{Table, Target as Goal};
use crate::{Programs, usage};

pub const CPU_PER_GIB: &str = "CPU per GiB, s";
pub const NAMES: [&str; 3] = ["konnectivity-socks5-proxy", "proxy-server", "proxy-agent"];
const DOWNLOAD_MIB: u16 = 512;
const CONNECTIONS: u32 = 1000;
/// What a client's first byte asks the target for.
const DOWNLOAD: u8 = b'D';
const GREETING: u8 = b'G';
const ANSWER: &[u8] = b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n";

pub struct Figures {
    pub mib_per_second: f64,
    pub connections_per_second: f64,
    /// In the order of [`NAMES`].
    pub programs: [Costs; 3],
}

#[derive(Clone, Copy)]
pub struct Costs {
    pub seconds_per_gib: f64,
    pub milliseconds_per_connection: f64,
    pub kib_per_open_connection: f64,
}

pub fn measure(table: &mut Table, peer: Option<&Programs>) {
    let (ours, theirs) = (figures_of(&Programs::Ours), peer.map(figures_of));
    let speed = theirs.as_ref().map(|theirs| theirs.mib_per_second);
    table.row("chain, MiB/s", ours.mib_per_second, speed, Goal::None);
    let rate = theirs.as_ref().map(|theirs| theirs.connections_per_second);
    table.row(
        "chain, connections/s",
        ours.connections_per_second,
        rate,
        Goal::None,
    );
    for (i, name) in NAMES.iter().enumerate() {
        let (ours, theirs) = (
            ours.programs[i],
            theirs.as_ref().map(|theirs| theirs.programs[i]),
        );
        let is_proxy = i == 0;
        let cheaper = |peer: Option<f64>| Goal::share_of(peer.filter(|_| is_proxy), 0.5);
        let peer = theirs.map(|theirs| theirs.seconds_per_gib);
        table.row(
            &format!("{name}: {CPU_PER_GIB}"),
            ours.seconds_per_gib,
            peer,
            cheaper(peer),
        );
        let peer = theirs.map(|theirs| theirs.milliseconds_per_connection);
        table.row(
            &format!("{name}: CPU per connection, ms"),
            ours.milliseconds_per_connection,
            peer,
            cheaper(peer),
        );
        let peer = theirs.map(|theirs| theirs.kib_per_open_connection);
        let small = if is_proxy {
            Goal::AtMost(25.0)
        } else {
            Goal::None
        };
        table.row(
            &format!("{name}: heap per open connection, KiB"),
            ours.kib_per_open_connection,
            peer,
            small,
        );
    }
}

fn figures_of(programs: &Programs) -> Figures {
    let chain = Chain::start(programs);
    // First, while no earlier load has left free memory behind.
    let mut open = Vec::new();
    let (_, heap) = chain.during(usage::heap_kib, || {
        open.extend((0..CONNECTIONS).map(|_| chain.greet().unwrap()))
    });
    drop(open);
    thread::sleep(Duration::from_secs(2));
    let (short_time, short_cpu) = chain.during(usage::cpu_seconds, || {
        (0..CONNECTIONS).for_each(|_| drop(chain.greet().unwrap()))
    });
    let mut downloads = [(); 3].map(|()| chain.during(usage::cpu_seconds, || chain.download()));
    downloads.sort_by_key(|(time, _)| *time);
    let (time, cpu) = downloads[1];

    let (count, mib) = (f64::from(CONNECTIONS), f64::from(DOWNLOAD_MIB));
    Figures {
        mib_per_second: mib / time.as_secs_f64(),
        connections_per_second: count / short_time.as_secs_f64(),
        programs: [0, 1, 2].map(|i| Costs {
            seconds_per_gib: cpu[i] * 1024.0 / mib,
            milliseconds_per_connection: short_cpu[i] * 1000.0 / count,
            kib_per_open_connection: heap[i] / count,
        }),
    }
}

pub fn proxy_flags(server_port: u16, pki: &Pki) -> [String; 5] {
    [
        "--konnectivity-hostname=localhost".into(),
        format!("--konnectivity-port={server_port}"),
        format!("--ca-cert-path={}", pki.ca().display()),
        format!("--tls-cert-path={}", pki.client_certificate().display()),
        format!("--tls-key-path={}", pki.client_key().display()),
    ]
}

fn port(flag: &str, port: u16) -> String {
    format!("--{flag}-port={port}")
}

/// Upstream's refuses a certificate for clients beside a Unix socket.
pub fn server(programs: &Programs, pki: &Pki, agent_port: u16, has_tls_clients: bool) -> Command {
    let (mut server, model) = (programs.command(NAMES[1]), Server::command(pki));
    let mut words = model.get_args().map(|word| word.to_str().unwrap());
    while let Some(word) = words.next() {
        match ["--server-cert", "--server-key", "--server-ca-cert"].contains(&word) {
            true if !has_tls_clients => drop(words.next()),
            _ => drop(server.arg(word)),
        }
    }
    server.arg(port("agent", agent_port));
    server.args([port("health", free_port()), port("admin", free_port())]);
    server
}

pub fn agent(programs: &Programs, pki: &Pki, server_port: u16) -> Command {
    let mut agent = programs.command(NAMES[2]);
    agent.args(Agent::command(pki).get_args()).args([
        port("proxy-server", server_port),
        port("health-server", free_port()),
        port("admin-server", free_port()),
    ]);
    agent
}

struct Chain {
    processes: [Process; 3],
    proxy_port: u16,
    target: Target,
    _pki: Pki,
}

impl Chain {
    fn start(programs: &Programs) -> Self {
        let pki = rsa_pki();
        let [proxy_port, server_port, agent_port] = [(); 3].map(|()| free_port());
        let mut server = server(programs, &pki, agent_port, true);
        server.arg(port("server", server_port));
        let agent = agent(programs, &pki, agent_port);
        let mut proxy = programs.command(NAMES[0]);
        proxy
            .args(proxy_flags(server_port, &pki))
            .arg(port("serving", proxy_port));
        proxy.env("KUBECONFIG", &PLAIN.admin_kubeconfig);

        let processes = [proxy, server, agent].map(|mut command| Process::start(&mut command));
        let chain = Self {
            processes,
            proxy_port,
            target: Target::start("127.0.0.1"),
            _pki: pki,
        };
        wait_until("the chain", || chain.greet().is_ok());
        chain
    }

    /// How long `work` takes, and by how much it raises each program's `gauge`.
    fn during(&self, gauge: fn(u32) -> f64, work: impl FnOnce()) -> (Duration, [f64; 3]) {
        let (before, started) = (
            self.processes.each_ref().map(|one| gauge(one.id())),
            Instant::now(),
        );
        work();
        (
            started.elapsed(),
            [0, 1, 2].map(|i| gauge(self.processes[i].id()) - before[i]),
        )
    }

    fn open(&self) -> std::io::Result<TcpStream> {
        let mut socket = TcpStream::connect(("127.0.0.1", self.proxy_port))?;
        socket.set_nodelay(true)?;
        socket.write_all(&[5, 1, 0])?;
        socket.read_exact(&mut [0; 2])?;
        socket.write_all(
            &[
                &[5, 1, 0, 1, 127, 0, 0, 1][..],
                &self.target.address.port().to_be_bytes(),
            ]
            .concat(),
        )?;
        socket.read_exact(&mut [0; 10])?;
        Ok(socket)
    }

    fn greet(&self) -> std::io::Result<TcpStream> {
        let mut socket = self.open()?;
        socket.write_all(&[GREETING])?;
        socket.read_exact(&mut [0; ANSWER.len()])?;
        Ok(socket)
    }

    fn download(&self) {
        Target::download(self.open().unwrap(), DOWNLOAD_MIB).unwrap();
    }
}

pub struct Target {
    pub address: SocketAddr,
}

impl Target {
    pub fn start(host: &str) -> Self {
        let listener = TcpListener::bind((host, 0)).unwrap();
        let address = listener.local_addr().unwrap();
        thread::spawn(move || {
            listener
                .incoming()
                .flatten()
                .for_each(|client| drop(thread::spawn(|| Self::answer(client))))
        });
        Self { address }
    }

    /// Through a connection that leads to a target.
    pub fn download(mut socket: impl Read + Write, mib: u16) -> std::io::Result<()> {
        socket.write_all(&[&[DOWNLOAD][..], &mib.to_be_bytes()].concat())?;
        let mut buffer = vec![0; 1 << 20];
        (0..mib).try_for_each(|_| socket.read_exact(&mut buffer))
    }

    fn answer(mut client: TcpStream) -> std::io::Result<u64> {
        let mut request = [0];
        client.read_exact(&mut request)?;
        if request == [DOWNLOAD] {
            let (mut count, mib) = ([0; 2], vec![7; 1 << 20]);
            client.read_exact(&mut count)?;
            (0..u16::from_be_bytes(count)).try_for_each(|_| client.write_all(&mib))?;
        } else {
            client.write_all(ANSWER)?;
        }
        std::io::copy(&mut client, &mut std::io::sink())
    }
}

/// As an OpenShift control plane has it.
pub fn rsa_pki() -> Pki {
    let new_key = || KeyPair::generate_for(&PKCS_RSA_SHA256).unwrap();
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params
        .distinguished_name
        .push(DnType::CommonName, "konnectivity-signer");
    let authority = CertifiedIssuer::self_signed(params, new_key()).unwrap();
    let pki = Pki::new();
    pki.write("ca.crt", &authority.pem());
    for name in ["server", "agent", "client"] {
        let (key, params) = (
            new_key(),
            CertificateParams::new(["localhost".into(), "127.0.0.1".into()]).unwrap(),
        );
        pki.write(
            &format!("{name}.crt"),
            &params.signed_by(&key, &authority).unwrap().pem(),
        );
        pki.write(&format!("{name}.key"), &key.serialize_pem());
    }
    pki
}
