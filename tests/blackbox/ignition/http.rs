//! Requests, Events, TLS, and the start and end of the process.

use std::io::{ErrorKind, Read, Write};
use std::net::TcpStream;

use hostplane_api::workers::token::REACHED;
use hostplane_engine::kinds;
use hostplane_engine::object::Fields;
use hostplane_pki::Authority;
use jiff::Timestamp;
use rustix::process::Signal;
use serde_json::json;

use super::machine_config;
use crate::support::ignition::{Site, authorization, token_secret};
use crate::support::process::Process;
use crate::support::{assert_contains, error_of, stdout_of, wait_for, wait_until};

#[test]
fn only_a_live_token_gets_a_payload_and_requests_become_few_events() {
    let site = Site::new();
    site.prepare_kubernetes();
    let token = site.add_pool("a", "");
    let server = site.start();
    wait_until("the payload", || site.entry("a", "reason") == "AsExpected");
    assert_eq!(site.entry("a", "message"), "Payload generated successfully");
    assert_eq!(site.secret("a").unwrap().annotation(REACHED), None);

    let (good, unknown) = (authorization(&token), authorization("unknown"));
    let lower_case = good.replace("Bearer", "bearer");
    let (not_found, unauthorized) = ("404 page not found\n", "Unauthorized\n");
    let cases = [
        ("/healthz", "Accept: */*", 200, ""),
        ("/", &good, 404, not_found),
        ("/ignition/", &good, 404, not_found),
        ("/ignition%20", &good, 404, not_found),
        ("/ignition", "Accept: */*", 401, unauthorized),
        ("/ignition", &lower_case, 401, unauthorized),
        ("/ignition", "Authorization: Bearer ???", 401, unauthorized),
        ("/ignition", &unknown, 511, "Token not found\n"),
        (
            "/ignition",
            &format!("Filler: {}", "x".repeat(20_000)),
            431,
            "",
        ),
    ];
    let claim = ["NodePool: clusters/a", "TargetConfigVersionHash: 0a1b2c3d"];
    for (path, header, status, body) in cases {
        assert_eq!(
            server.request(path, &[header, claim[0], claim[1]]),
            (status, body.into()),
            "{path}"
        );
    }
    assert_eq!(
        server
            .request("/ignition", &["NodePool: clusters/b", claim[1], &unknown])
            .0,
        511
    );
    // The headers name another pool, and only the token counts.
    let mut curl = server.curl("/ignition-any?n=[1-40]");
    curl.args([
        "-X",
        "POST",
        "-H",
        &good,
        "-H",
        "NodePool: clusters/b",
        "--tls-max",
        "1.2",
        "--http2",
    ]);
    let output = stdout_of(curl.args(["-w", "\n%{http_code} %{http_version} %{content_type}\n"]));
    assert_eq!(
        output
            .matches("\n200 1.1 application/json; charset=utf-8\n")
            .count(),
        40
    );
    assert_eq!(
        server.metric(r#"ign_server_get_request{nodePool="clusters/a"}"#),
        40
    );
    assert_eq!(
        server.metric("ign_server_payload_generation_seconds_count"),
        1
    );

    let expected = [
        json!(["Normal", "GetPayload", null, 40]),
        json!(["Warning", "GetPayloadFailed", "Bad header", 2]),
        json!(["Warning", "GetPayloadFailed", "Token invalid", 1]),
        json!(["Warning", "GetPayloadFailed", "Token not found in cache", 1]),
    ];
    let events = wait_for("every request to be in an Event", || {
        let events = site.api.get(&site.path(kinds::EVENT, "")).unwrap()["items"]
            .items()
            .to_vec();
        let told: Vec<_> = events
            .iter()
            .map(|e| json!([e["type"], e["reason"], e["message"], e["count"]]))
            .collect();
        expected
            .iter()
            .all(|event| told.contains(event))
            .then_some(events)
    });
    assert_eq!(events.len(), expected.len());
    for event in events {
        assert_eq!(event["source"]["component"], "ignition-server");
        assert_eq!(event["involvedObject"]["name"], token_secret("a"));
    }
    assert_eq!(site.secret("a").unwrap().annotation(REACHED), Some("True"));
    let writes = site.writes();
    assert_eq!(
        writes
            .iter()
            .filter(|write| write.contains("/secrets/"))
            .count(),
        2,
        "{writes:?}"
    );
    assert!(writes.len() < 20, "{writes:?}");
}

#[test]
fn a_new_certificate_is_taken_up_and_open_connections_outlast_sigterm() {
    let mut site = Site::new();
    site.prepare_kubernetes();
    let (token, mut server) = (site.add_pool("a", ""), site.start());
    let payload = server.payload(&token);
    site.authority = Authority::generate("second", "test", Timestamp::now()).unwrap();
    site.issue_serving_certificate();
    wait_until("the new certificate", || {
        server.curl("/healthz").output().unwrap().status.success()
    });

    let mut client = server.connect();
    server.process.signal(Signal::TERM);
    server.process.wait_for_output("stopping on a signal");
    assert!(TcpStream::connect(("127.0.0.1", server.port)).is_err());
    write!(
        client,
        "GET /ignition HTTP/1.1\r\nHost: a\r\n{}\r\n\r\n",
        authorization(&token)
    )
    .unwrap();
    let mut answer = String::new();
    client.read_to_string(&mut answer).unwrap();
    assert!(answer.starts_with("HTTP/1.1 200") && answer.ends_with(&payload));
    assert!(server.process.wait().success());
}

#[test]
fn a_slow_machine_may_take_longer_than_a_silent_client() {
    let site = Site::new();
    site.prepare_kubernetes();
    // More than the kernel's buffers hold.
    let source = format!("data:,{}", "a".repeat(1 << 20));
    let file = |i| json!({ "storage": { "files": [{ "path": format!("/{i}"), "contents": { "source": source } }] } });
    let config = Vec::from_iter((0..8).map(|i| machine_config("m", file(i)))).join("\n---\n");
    let (token, server) = (site.add_pool("a", &config), site.start());
    let payload = server.payload(&token);

    let mut slow = server.connect();
    write!(
        slow,
        "GET /ignition HTTP/1.1\r\nHost: a\r\n{}\r\n\r\n",
        authorization(&token)
    )
    .unwrap();
    assert_eq!(
        server.connect().read(&mut [0]).unwrap_err().kind(),
        ErrorKind::UnexpectedEof
    );
    let mut answer = String::new();
    slow.read_to_string(&mut answer).unwrap();
    assert!(answer.ends_with(&payload));
}

#[test]
fn a_server_that_cannot_work_exits() {
    let site = Site::new();
    assert_contains(
        error_of(site.command().env_remove("MY_NAMESPACE")),
        "MY_NAMESPACE is required",
    );
    assert_contains(
        error_of(site.command().arg("--key-file=absent")),
        "cannot read absent",
    );
    let mut without_rights = Process::start(site.command().env("MY_NAMESPACE", "default"));
    assert_eq!(without_rights.wait().code(), Some(1));
    assert_contains(without_rights.output(), "forbidden");
    assert_contains(
        without_rights.output(),
        "cannot list Secrets and ConfigMaps",
    );
}

#[test]
fn idle_connections_keep_out_neither_a_machine_nor_a_probe() {
    let site = Site::new();
    site.prepare_kubernetes();
    let (token, server) = (site.add_pool("a", ""), site.start());
    let payload = server.payload(&token);
    hostplane_net::tcp::raise_file_limit();
    let connect = |_| TcpStream::connect(("127.0.0.1", server.port)).unwrap();
    let mut idle: Vec<_> = (0..4200).map(connect).collect();
    assert_eq!(
        (server.fetch(&token), server.request("/healthz", &[]).0),
        ((200, payload), 200)
    );
    let is_open = |stream: &mut TcpStream| {
        stream.set_nonblocking(true).unwrap();
        stream
            .read(&mut [0])
            .is_err_and(|error| error.kind() == ErrorKind::WouldBlock)
    };
    assert!(
        idle.iter_mut()
            .map(is_open)
            .filter(|is_open| *is_open)
            .count()
            <= 1024
    );
}
