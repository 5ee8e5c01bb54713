//! A konnectivity server and an agent on loopback, with the flags that HyperShift passes.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use hostplane_pki::{Authority, Leaf, Usage};
use jiff::Timestamp;
use rustix::process::Signal;
use tempfile::TempDir;

use super::process::{Process, free_port};
use super::{DEADLINE, hostplane, wait_until};

pub struct Tunnel {
    pub server: Server,
    pub agent: Agent,
    pub pki: Pki,
}

impl Tunnel {
    /// Returns once the agent, which takes the default route, has reached the server.
    pub fn start() -> Self {
        let pki = Pki::new();
        let server = Server::start(&pki, &[]);
        let agent = Agent::start(&pki, server.agent_port, &[]);
        let tunnel = Self { server, agent, pki };
        tunnel.wait_until_ready();
        tunnel
    }

    /// Where CONNECT is served, under the names `localhost` and 127.0.0.1.
    pub fn port(&self) -> u16 {
        self.server.port
    }

    pub fn wait_until_ready(&self) {
        self.server.program.wait_until_ready();
        self.agent.program.wait_until_ready();
    }

    /// Kills the server, and starts it again on the same ports.
    pub fn restart_server(&mut self) {
        self.server.program.restart();
        self.wait_until_ready();
    }

    pub fn restart_agent(&mut self) {
        self.agent.program.restart();
        self.wait_until_ready();
    }
}

/// One authority, and in its folder `ca.crt` and a `.crt` and `.key` each for `server`, `agent` and
/// `client`.
pub struct Pki {
    folder: TempDir,
}

impl Pki {
    pub fn new() -> Self {
        let pki = Self {
            folder: tempfile::tempdir().unwrap(),
        };
        pki.rotate();
        pki
    }

    /// Replaces every file, under a new authority.
    pub fn rotate(&self) {
        self.rotate_naming(&[]);
    }

    /// The same, with more names for the server.
    pub fn rotate_naming(&self, hosts: &[&str]) {
        let now = Timestamp::now();
        let authority = Authority::generate("konnectivity-signer", "test", now).unwrap();
        let server = Leaf::new("server", "test", Usage::Server)
            .for_hosts(["localhost", "127.0.0.1"].iter().chain(hosts));
        let issue = |leaf| {
            authority
                .issue(&leaf, Duration::from_hours(24), now)
                .unwrap()
        };
        let (server, client) = (
            issue(server),
            issue(Leaf::new("client", "test", Usage::Client)),
        );
        self.write("ca.crt", &authority.credential().certificate);
        for (name, credential) in [("server", &server), ("agent", &client), ("client", &client)] {
            self.write(&format!("{name}.crt"), &credential.certificate);
            self.write(&format!("{name}.key"), &credential.key);
        }
    }

    pub fn write(&self, name: &str, content: &str) {
        fs::write(self.path("next"), content).unwrap();
        fs::rename(self.path("next"), self.path(name)).unwrap();
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn ca(&self) -> PathBuf {
        self.path("ca.crt")
    }

    pub fn client_certificate(&self) -> PathBuf {
        self.path("client.crt")
    }

    pub fn client_key(&self) -> PathBuf {
        self.path("client.key")
    }

    /// The binary under a link name, with each of `files` as a flag.
    fn command(&self, name: &str, files: &[(&str, &str)]) -> Command {
        let mut command = hostplane();
        command.arg0(name);
        for (flag, file) in files {
            command.arg(flag).arg(self.path(file));
        }
        command
    }
}

pub struct Server {
    pub port: u16,
    pub agent_port: u16,
    pub program: Program,
}

impl Server {
    /// Returns once it listens.
    pub fn start(pki: &Pki, flags: &[&str]) -> Self {
        let (port, agent_port, health_port) = (free_port(), free_port(), free_port());
        let mut command = Self::command(pki);
        command.args([
            "--server-port",
            &port.to_string(),
            "--agent-port",
            &agent_port.to_string(),
        ]);
        command
            .args(["--health-port", &health_port.to_string()])
            .args(flags);
        Self {
            port,
            agent_port,
            program: Program::start(command, health_port),
        }
    }

    pub fn command(pki: &Pki) -> Command {
        let files = [
            ("--server-cert", "server.crt"),
            ("--server-key", "server.key"),
            ("--server-ca-cert", "ca.crt"),
            ("--cluster-cert", "server.crt"),
            ("--cluster-key", "server.key"),
            ("--cluster-ca-cert", "ca.crt"),
        ];
        let mut command = pki.command("proxy-server", &files);
        command.args([
            "--logtostderr=true",
            "--log-file-max-size=0",
            "--mode=http-connect",
        ]);
        command.args([
            "--proxy-strategies=destHost,defaultRoute",
            "--server-count",
            "1",
        ]);
        command.args([
            "--keepalive-time",
            "30s",
            "--frontend-keepalive-time",
            "30s",
        ]);
        for listener in ["server", "agent", "health", "admin"] {
            command.args([
                format!("--{listener}-bind-address=127.0.0.1"),
                format!("--{listener}-port=0"),
            ]);
        }
        command
    }
}

pub struct Agent {
    pub program: Program,
}

impl Agent {
    /// Returns once it runs, which may be before it has reached a server.
    pub fn start(pki: &Pki, server_port: u16, flags: &[&str]) -> Self {
        let mut command = Self::command(pki);
        command
            .args(["--proxy-server-port", &server_port.to_string()])
            .args(flags);
        Self::from_command(command)
    }

    pub fn from_command(mut command: Command) -> Self {
        let health_port = free_port();
        command.args(["--health-server-port", &health_port.to_string()]);
        Self {
            program: Program::start(command, health_port),
        }
    }

    pub fn command(pki: &Pki) -> Command {
        let files = [
            ("--ca-cert", "ca.crt"),
            ("--agent-cert", "agent.crt"),
            ("--agent-key", "agent.key"),
        ];
        let mut command = pki.command("proxy-agent", &files);
        command.args([
            "--logtostderr=true",
            "--v",
            "3",
            "--agent-identifiers=default-route=true",
        ]);
        command.args([
            "--proxy-server-host",
            "127.0.0.1",
            "--keepalive-time",
            "30s",
            "--probe-interval",
            "5s",
        ]);
        command.args(["--sync-interval", "50ms", "--sync-interval-cap", "200ms"]);
        command.args([
            "--health-server-host",
            "127.0.0.1",
            "--health-server-port=0",
            "--admin-server-port=0",
        ]);
        command
    }
}

/// Either end, as a process with a health port.
pub struct Program {
    pub process: Process,
    command: Command,
    health_port: u16,
}

impl Program {
    fn start(mut command: Command, health_port: u16) -> Self {
        let mut program = Self {
            process: Process::start(&mut command),
            command,
            health_port,
        };
        program.wait_until_alive();
        program
    }

    /// Kills it if it still runs, and starts it again.
    pub fn restart(&mut self) {
        if self.process.is_running() {
            self.process.end(Signal::KILL);
        }
        self.process = Process::start(&mut self.command);
        self.wait_until_alive();
    }

    fn wait_until_alive(&mut self) {
        wait_until("the health port", || {
            assert!(self.process.is_running(), "it has ended");
            self.status("/healthz") == Some(200)
        });
    }

    pub fn wait_until_ready(&self) {
        wait_until("a link", || self.status("/readyz") == Some(200));
    }

    pub fn status(&self, path: &str) -> Option<u16> {
        self.get(path)?.split(' ').nth(1)?.parse().ok()
    }

    /// The value of the series whose name and labels end in `suffix`; 0 if there is none.
    pub fn metric(&self, suffix: &str) -> u64 {
        let text = self.get("/metrics").unwrap();
        let mut series = text
            .lines()
            .filter(|line| !line.starts_with('#'))
            .filter_map(|line| line.split_once(' '));
        series
            .find(|(name, _)| name.ends_with(suffix))
            .map_or(0, |(_, value)| value.parse().unwrap())
    }

    fn get(&self, path: &str) -> Option<String> {
        let mut socket = TcpStream::connect(("127.0.0.1", self.health_port)).ok()?;
        socket.set_read_timeout(Some(DEADLINE)).ok()?;
        socket
            .write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes())
            .ok()?;
        let mut answer = String::new();
        socket.read_to_string(&mut answer).ok()?;
        Some(answer)
    }
}
