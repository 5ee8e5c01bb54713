//! `egress-guard`, in front of a konnectivity server that has only its Unix socket.

use std::fs;
use std::io::{BufRead, BufReader, ErrorKind, Write};
use std::net::TcpListener;
use std::os::unix::net::UnixStream;

use crate::support::process::{Process, free_port};
use crate::support::tunnel::{Agent, Pki};
use crate::support::{assert_contains, hostplane, wait_until};

#[test]
fn only_what_the_control_planes_own_files_name_is_dialled_without_a_worker() {
    let (pki, folder) = (Pki::new(), tempfile::tempdir().unwrap());
    let [receiver, other] = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    let [receivers, others] = [&receiver, &other].map(|listener| listener.local_addr().unwrap());
    let [socket, tunnel, files, hosts] =
        ["guard", "tunnel", "files", "hosts"].map(|name| folder.path().join(name));
    fs::create_dir(&files).unwrap();
    fs::write(
        files.join("kubeconfig"),
        format!("clusters: [{{cluster: {{server: 'https://{receivers}/audit'}}}}]"),
    )
    .unwrap();

    // As a container finds it after a restart.
    drop(std::os::unix::net::UnixListener::bind(&tunnel).unwrap());
    let (mut server, agent_port) = (hostplane(), free_port());
    server.args([
        "konnectivity-server",
        "--mode=http-connect",
        "--health-port=0",
        "--admin-port=0",
    ]);
    server.args([
        "--health-bind-address=127.0.0.1",
        "--agent-bind-address=127.0.0.1",
        &format!("--agent-port={agent_port}"),
    ]);
    server
        .arg("--cluster-cert")
        .arg(pki.path("server.crt"))
        .arg("--cluster-key")
        .arg(pki.path("server.key"));
    let server = Process::start(
        server
            .arg("--cluster-ca-cert")
            .arg(pki.ca())
            .arg("--uds-name")
            .arg(&tunnel),
    );
    let mut guard = hostplane();
    guard
        .args(["egress-guard", "--socket"])
        .arg(&socket)
        .arg("--konnectivity-socket")
        .arg(&tunnel);
    let guard = Process::start(
        guard
            .arg("--direct-servers-in")
            .arg(&files)
            .arg("--direct-hosts-file")
            .arg(&hosts),
    );
    [&server, &guard]
        .iter()
        .for_each(|process| process.wait_for_output("listening"));
    let answer = |target| {
        let (mut client, mut line) = (UnixStream::connect(&socket).unwrap(), String::new());
        write!(
            client,
            "CONNECT {target} HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n"
        )
        .unwrap();
        BufReader::new(client)
            .read_line(&mut line)
            .map(|_| line)
            .unwrap()
    };

    assert_contains(answer(receivers), " 200 ");
    assert_contains(answer(others), " 502 ");
    guard.wait_for_output("no agent is available");
    other.set_nonblocking(true).unwrap();
    assert_eq!(other.accept().unwrap_err().kind(), ErrorKind::WouldBlock);

    fs::write(&hosts, "a.test 127.0.0.1\n").unwrap();
    assert_contains(answer(others), " 200 ");
    fs::write(&hosts, "").unwrap();
    assert_contains(answer(others), " 502 ");
    let _agent = Agent::start(&pki, agent_port, &[]);
    wait_until("a way through the worker", || {
        answer(others).contains(" 200 ")
    });
}
