//! How the two konnectivity proxies resolve a name, and when they go around the tunnel.

use std::fs;

use hostplane_engine::kinds;
use hostplane_engine::object::Fields;
use rustix::process::Signal;
use serde_json::json;

use super::peers::{UsersProxy, mirror};
use super::{HTTPS, Proxy, SOCKS5, command, service_address};
use crate::support::hosted::Hosted;
use crate::support::process::{Process, tool};
use crate::support::server::{PLAIN, WITH_ADD_ONS};
use crate::support::tunnel::Tunnel;
use crate::support::{assert_contains, needs_root, wait_until};

#[test]
fn a_guest_service_is_found_under_any_of_its_names_and_again_when_it_is_made_anew() {
    let (tunnel, guest) = (Tunnel::start(), Hosted::on(&PLAIN));
    let url = |suffix, port| format!("http://web.{}{suffix}:{port}/", guest.namespace);
    let port = mirror(&service_address(&guest, "web")).port();
    let proxies = [SOCKS5, HTTPS].map(|name| Proxy::start(name, &tunnel, &[]));
    for proxy in &proxies {
        for suffix in ["", ".svc", ".svc.cluster.local"] {
            assert_contains(proxy.get(&url(suffix, port)), "GET / ");
        }
    }
    assert!(!Proxy::start(SOCKS5, &tunnel, &["--disable-resolver"]).reaches(&url("", port)));

    guest.delete(kinds::SERVICE, "web");
    let port = mirror(&service_address(&guest, "web")).port();
    wait_until("the new address", || {
        proxies.iter().all(|proxy| proxy.reaches(&url("", port)))
    });
}

#[test]
fn other_names_are_resolved_in_the_pod_or_by_the_agent() {
    let tunnel = Tunnel::start();
    let url = format!("http://localhost:{}/", mirror("127.0.0.1").port());
    for flags in [&[][..], &["--disable-resolver"]] {
        assert_contains(Proxy::start(SOCKS5, &tunnel, flags).get(&url), "GET / ");
    }
}

#[test]
fn a_cloud_api_is_reached_without_the_tunnel_through_the_management_clusters_proxy() {
    let mut tunnel = Tunnel::start();
    tunnel.server.program.process.end(Signal::KILL);
    let management = UsersProxy::to(mirror("127.0.0.1"));
    for name in [SOCKS5, HTTPS] {
        let mut command = command(name, &tunnel);
        command
            .env("HTTPS_PROXY", format!("http://{}", management.address))
            .env("NO_PROXY", ".azure.com");
        let proxy = Proxy::from_command(name, command.arg("--connect-directly-to-cloud-apis"));
        assert_contains(
            proxy.get("http://sts.amazonaws.com/"),
            "Host: sts.amazonaws.com",
        );
        // The tests' resolver knows no names, so the direct dial ends there.
        assert!(!proxy.reaches("http://management.azure.com/"));
        assert_contains(proxy.process.output(), "cannot dial the cloud API directly");
        assert_eq!(management.take_heads().len(), 1);
    }
}

#[test]
fn guest_dns_is_asked_through_the_tunnel_and_only_a_broken_tunnel_leads_to_fallback() {
    // For port 53.
    needs_root!();
    // A guest of its own, since the DNS Service has a fixed name.
    let api = WITH_ADD_ONS.api();
    api.create(
        "/api/v1/namespaces",
        &json!({ "metadata": { "name": "openshift-dns" } }),
    );
    let service =
        json!({ "metadata": { "name": "dns-default" }, "spec": { "ports": [{ "port": 53 }] } });
    let dns_address =
        api.create("/api/v1/namespaces/openshift-dns/services", &service)["spec"]["clusterIP"]
            .take();
    let folder = tempfile::tempdir().unwrap();
    // Nothing listens on the first address.
    let hosts = "127.0.0.3 wiki.corp.test\n127.0.0.2 wiki.corp.test";
    let corefile = format!(
        ".:53 {{\n bind {}\n hosts /dev/null {{\n{hosts}\n }}\n}}\n",
        dns_address.text()
    );
    fs::write(folder.path().join("Corefile"), corefile).unwrap();
    let _dns = Process::start(tool("coredns").current_dir(&folder));

    let mut tunnel = Tunnel::start();
    let start = |name, flags: &[&str]| {
        Proxy::from_command(
            name,
            command(name, &tunnel)
                .args(flags)
                .env("KUBECONFIG", &WITH_ADD_ONS.admin_kubeconfig),
        )
    };
    let strict = [
        start(HTTPS, &[]),
        start(SOCKS5, &["--resolve-from-guest-cluster-dns"]),
    ];
    let lenient = start(
        SOCKS5,
        &[
            "--resolve-from-guest-cluster-dns",
            "--resolve-from-management-cluster-dns",
        ],
    );
    let in_guest = format!("http://wiki.corp.test:{}/", mirror("127.0.0.2").port());
    let in_management = format!("http://localhost:{}/", mirror("127.0.0.1").port());
    wait_until("CoreDNS", || strict[0].reaches(&in_guest));
    assert!(strict[1].reaches(&in_guest) && lenient.reaches(&in_guest));
    api.send(
        http::Method::DELETE,
        "/api/v1/namespaces/openshift-dns/services/dns-default",
        &json!({}),
    )
    .unwrap();
    assert!(strict.iter().all(|proxy| !proxy.reaches(&in_management)));
    assert!(
        lenient.reaches(&in_management)
            && !lenient.process.output().contains("connecting directly")
    );

    tunnel.agent.program.process.end(Signal::KILL);
    assert!(lenient.reaches(&in_management));
    assert_contains(lenient.process.output(), "connecting directly");
    assert!(!lenient.reaches(&format!("http://{}:53/", dns_address.text())));
    assert_contains(
        lenient.process.output().lines().last().unwrap(),
        "konnectivity server",
    );

    tunnel.restart_agent();
    wait_until("the end of the fallback", || {
        std::thread::sleep(std::time::Duration::from_secs(1));
        lenient.reaches(&in_guest)
    });
    assert_contains(lenient.process.output(), "answers again");
}
