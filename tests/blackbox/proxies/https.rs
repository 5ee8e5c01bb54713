use std::io::{Read, Write};

use super::peers::{UsersProxy, counter, exchange_with_counter, mirror, read_head};
use super::{HTTPS, Proxy, SOCKS5, command, service_address};
use crate::support::hosted::Hosted;
use crate::support::process::free_port;
use crate::support::server::PLAIN;
use crate::support::tunnel::{Agent, Server, Tunnel};
use crate::support::{assert_contains, stdout_of};

/// `user:p@ss`, as a URL has it and as the header does.
const CREDENTIALS: (&str, &str) = ("user:p%40ss", "Basic dXNlcjpwQHNz");

fn answer_to(proxy: &Proxy, request: &str) -> String {
    let mut socket = proxy.connect();
    // The proxy may hang up before it has read an oversized request.
    let _ = socket
        .write_all(request.as_bytes())
        .and_then(|()| socket.shutdown(std::net::Shutdown::Write));
    let mut answer = Vec::new();
    let _ = socket.read_to_end(&mut answer);
    String::from_utf8(answer).unwrap()
}

#[test]
fn connect_lets_a_peer_speak_first_and_passes_a_half_close_on() {
    let tunnel = Tunnel::start();
    let proxy = Proxy::start(
        HTTPS,
        &tunnel,
        &["--http-proxy", "", "--https-proxy", "", "--no-proxy", ""],
    );
    let mut socket = proxy.connect();
    write!(socket, "CONNECT {} HTTP/1.1\r\n\r\n", counter()).unwrap();
    assert_eq!(read_head(&socket), "HTTP/1.0 200 Connection established\n");
    exchange_with_counter(socket);
    // Bytes that come with the request are not lost either.
    assert!(
        answer_to(
            &proxy,
            &format!("CONNECT {} HTTP/1.1\r\n\r\nabc", counter())
        )
        .ends_with("hello 3")
    );
}

#[test]
fn an_absolute_url_is_forwarded_without_the_proxys_own_headers() {
    let tunnel = Tunnel::start();
    let proxy = Proxy::start(HTTPS, &tunnel, &[]);
    let mut curl = proxy.curl(&format!("http://{}/a?b=c", mirror("127.0.0.1")));
    let seen = stdout_of(curl.args([
        "--data",
        "body",
        "--compressed",
        "--proxy-user",
        "a:b",
        "--header",
        "X-Kept: 1",
    ]));
    assert!(
        seen.starts_with("POST /a?b=c HTTP/1.1\n")
            && seen.contains("x-kept: 1")
            && seen.ends_with("body"),
        "{seen}"
    );
    assert!(
        !seen.contains("proxy-") && !seen.contains("accept-encoding"),
        "{seen}"
    );
}

#[test]
fn each_failure_has_its_status_and_its_cause() {
    let tunnel = Tunnel::start();
    let proxy = Proxy::start(HTTPS, &tunnel, &[]);
    let silent = proxy.connect();
    let closed = format!("127.0.0.1:{}", free_port());
    let cases = [
        (
            format!("CONNECT {closed} HTTP/1.1\r\n\r\n"),
            "502",
            "refused",
        ),
        (
            format!("GET http://{closed}/ HTTP/1.1\r\n\r\n"),
            "500",
            "refused",
        ),
        (
            format!("GET https://127.0.0.1:{}/ HTTP/1.1\r\n\r\n", PLAIN.port),
            "500",
            "invalid peer certificate",
        ),
        (
            "GET / HTTP/1.1\r\nHost: a\r\n\r\n".into(),
            "500",
            "this is a proxy",
        ),
        ("CONNECT a%0d%0a:1 HTTP/1.1\r\n\r\n".into(), "400", ""),
        ("\u{16}\u{3}\u{1}\r\n\r\n".into(), "400", ""),
        (
            format!("CONNECT a:1 HTTP/1.1\r\nA: {}\r\n\r\n", "a".repeat(17_000)),
            "431",
            "",
        ),
    ];
    for (request, status, text) in cases {
        let answer = answer_to(&proxy, &request);
        assert!(
            answer.starts_with(&format!("HTTP/1.1 {status}")) && answer.contains(text),
            "{request:.60}: {answer}"
        );
    }
    assert_eq!(std::io::read_to_string(silent).unwrap(), "");
}

#[test]
fn the_users_proxy_gets_the_unresolved_target_and_its_password_reaches_no_log() {
    let (tunnel, guest) = (Tunnel::start(), Hosted::on(&PLAIN));
    let (users, plain) = (UsersProxy::to(mirror("127.0.0.1")), mirror("127.0.0.1"));
    let flags = [
        format!("--https-proxy=http://{}@{}", CREDENTIALS.0, users.address),
        format!("--http-proxy={}@{plain}", CREDENTIALS.0),
        format!("--no-proxy=10.0.0.0/8,.{}", guest.namespace),
    ];
    let proxy = Proxy::from_command(HTTPS, command(HTTPS, &tunnel).args(flags));

    assert_contains(proxy.get("http://login.example:80/"), "Host: login.example");
    let expected = format!(
        "CONNECT login.example:80 HTTP/1.1\nHost: login.example:80\nProxy-Authorization: {}\n",
        CREDENTIALS.1
    );
    assert_eq!(users.take_heads(), [expected]);
    let forwarded = stdout_of(&mut proxy.curl("http://login.example/a"));
    assert!(
        forwarded.starts_with("GET http://login.example/a ") && forwarded.contains(CREDENTIALS.1),
        "{forwarded}"
    );

    let exempt = mirror(&service_address(&guest, "web"));
    proxy.get(&format!(
        "http://web.{}:{}/",
        guest.namespace,
        exempt.port()
    ));
    proxy.get(&format!("http://{plain}/"));
    assert_eq!(users.take_heads(), [""; 0]);
    assert!(
        ["p%40ss", "p@ss", "dXNlcjpw"]
            .iter()
            .all(|secret| !proxy.process.output().contains(secret))
    );
}

#[test]
fn the_users_proxy_may_speak_socks5() {
    let (tunnel, guest) = (Tunnel::start(), Hosted::on(&PLAIN));
    let users = Proxy::start(SOCKS5, &tunnel, &[]);
    let url = users.url().replace("socks5h", "socks5");
    let proxy = Proxy::start(
        HTTPS,
        &tunnel,
        &["--https-proxy", &url, "--http-proxy", &url],
    );
    let target = format!(
        "http://web.{}:{}/",
        guest.namespace,
        mirror(&service_address(&guest, "web")).port()
    );
    assert_contains(proxy.get(&target), "GET / ");
    assert_contains(stdout_of(&mut proxy.curl(&target)), "GET / ");
    assert_contains(
        users.metrics(),
        "hostplane_proxy_requests_total{result=\"ok\"} 2",
    );
}

#[test]
fn the_users_proxy_may_speak_tls_under_an_authority_in_the_trust_folder() {
    let tunnel = Tunnel::start();
    // Without client certificates, a konnectivity server is just such a proxy.
    let users = Server::start(&tunnel.pki, &["--server-ca-cert="]);
    let _agent = Agent::start(&tunnel.pki, users.agent_port, &[]);
    users.program.wait_until_ready();
    let flag = format!("--https-proxy=https://127.0.0.1:{}", users.port);
    // This leads to loopback, yet is not exempt from the proxy as 127.0.0.1 is.
    let target = format!("http://0.0.0.0:{}/", mirror("127.0.0.1").port());

    let wary = Proxy::start(HTTPS, &tunnel, &[&flag]);
    assert!(!wary.reaches(&target));
    assert_contains(wary.process.output(), "invalid peer certificate");
    let trusting = Proxy::from_command(
        HTTPS,
        command(HTTPS, &tunnel)
            .arg(flag)
            .env("SSL_CERT_DIR", tunnel.pki.path("")),
    );
    assert_contains(trusting.get(&target), "GET / ");
}
