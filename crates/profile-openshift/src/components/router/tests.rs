use std::net::TcpListener;
use std::os::unix::net::UnixStream;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use hostplane_engine::Manifest;
use hostplane_engine::object::Fields;
use hostplane_objects::Service;
use serde_json::json;

use super::haproxy_config::AZURE_RESOLVER;
use super::*;
use crate::plan::Plan;
use crate::publishing::tests::{aws, managed_azure};
use crate::testing::{Example, script};
use hostplane_engine::Blocked;

const TIMEOUT: Duration = Duration::from_secs(60);

fn routed() -> Example {
    aws(
        "PublicAndPrivate",
        [
            "Route api.demo.test",
            "Route oauth.demo.test",
            "Route",
            "Route",
        ],
    )
    .published()
}

fn with_proxy(example: Example) -> Example {
    let parts = example.plan(&ignition::PROXY).unwrap();
    example.with_all(parts)
}

/// The planned file, which HAProxy has found valid.
fn checked(example: &Example) -> String {
    let text = example
        .plan(&COMPONENT)
        .unwrap()
        .body(kinds::CONFIG_MAP, NAME)["data"][FILE]
        .text()
        .to_owned();
    let sandbox = script(&[]);
    sandbox.write(FILE, &text.replace(AZURE_RESOLVER, "127.0.0.1:53"));
    let output = sandbox.run("PATH=$PATH:/usr/sbin haproxy -dW -c -f haproxy.cfg", &[]);
    assert!(output.status.success(), "{output:?}\n{text}");
    text
}

#[test]
fn a_host_cannot_add_to_the_file() {
    let mut example = with_proxy(routed());
    example
        .live
        .get_mut(&kinds::ROUTE.named("oauth-internal"))
        .unwrap()["spec"]["host"] = "a }\nbackend b".into();
    let error = example.plan(&COMPONENT).err().unwrap().to_string();
    assert!(
        error.starts_with("Route oauth-internal:") && error.ends_with("is not a host name"),
        "{error}"
    );
}

struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).unwrap();
    }
}

mod with_tools {
    use super::*;

    #[test]
    fn it_leads_to_each_route_of_its_own_and_waits_for_their_services() {
        let error = routed().plan(&COMPONENT).err().unwrap();
        assert_eq!(
            error.downcast::<Blocked>().unwrap().message,
            "the address of Service ignition-server-proxy"
        );

        let mut service = Service::cluster_ip("forwarder")
            .port("metrics", 9000, 9000)
            .finish();
        service.body["spec"]["clusterIP"] = "2001:db8::9".into();
        let route = json!({
            "metadata": { "labels": { CONTROL_PLANE_LABEL: "clusters-demo" } },
            "spec": { "host": "metrics.test", "to": { "name": "forwarder" }, "port": { "targetPort": "metrics" } },
        });
        let text = checked(&with_proxy(routed()).with(service).with(Manifest::new(
            kinds::ROUTE,
            "metrics-forwarder",
            route,
        )));
        let hosts = [
            "oauth.demo.test",
            "oauth.apps.demo.hypershift.local",
            "ignition-server.apps.demo.hypershift.local",
        ];
        for part in hosts.into_iter().chain([
            ":8091",
            "metrics.test",
            "[2001:db8::9]:9000",
            "default_backend",
        ]) {
            assert!(text.contains(part), "{part} in {text}");
        }

        let text = checked(&with_proxy(
            aws(
                "PublicAndPrivate",
                ["LoadBalancer", "Route oauth.demo.test", "Route", "Route"],
            )
            .published(),
        ));
        assert!(
            !text.contains("oauth.demo.test") && !text.contains("default_backend"),
            "{text}"
        );
    }

    #[test]
    fn on_managed_azure_it_joins_the_clusters_network_and_leads_to_the_vault() {
        let mut example = with_proxy(managed_azure().published());
        let kms = json!({ "keyVaultAccess": "Private", "activeKey": { "keyVaultName": "Safe", "keyName": "etcd", "keyVersion": "1" } });
        example.object["spec"]["secretEncryption"] =
            json!({ "type": "kms", "kms": { "provider": "Azure", "azure": kms } });
        assert!(checked(&example).contains("safe.vault.azure.net:443"));
        let parts = example.plan(&COMPONENT).unwrap();
        let pod = &parts.body(kinds::DEPLOYMENT, NAME)["spec"]["template"];
        assert_eq!(
            pod.label("kubernetes.azure.com/pod-network-instance"),
            Some("net")
        );
    }

    #[test]
    fn it_does_not_wait_for_an_ignition_server_that_is_disabled() {
        let needs = |example: Example| {
            let plan = example.in_context(|cx| Plan::new(cx, Some(cx), &[]));
            plan.components
                .into_iter()
                .find(|component| component.name.0 == NAME)
                .unwrap()
                .needs
        };
        let disabled = || routed().annotated(hypershift!("disable-ignition-server"), "true");
        assert_eq!(needs(routed()), [pki::NAME, ignition::NAME]);
        assert_eq!(needs(disabled()), [pki::NAME]);
        assert!(!checked(&disabled()).contains("ignition"));
    }

    #[test]
    fn a_connection_reaches_the_backend_of_its_server_name() {
        let (arrivals, arrived) = mpsc::channel();
        let listen = |name: &'static str| {
            let (listener, arrivals) =
                (TcpListener::bind("127.0.0.1:0").unwrap(), arrivals.clone());
            let address = listener.local_addr().unwrap();
            std::thread::spawn(move || listener.incoming().try_for_each(|_| arrivals.send(name)));
            address
        };
        let backend = |name| Backend {
            name,
            host: format!("{name}.test"),
            address: listen(name),
        };
        let table = Table {
            named: ["oauth", "tunnel"].map(backend).into(),
            api_server: Some(listen("api")),
            key_vault: None,
        };

        let sandbox = script(&[]);
        let socket = |port: u16| sandbox.path(&port.to_string());
        let on_socket =
            |text: String, port| text.replace(&format!(":::{port} v4v6"), &socket(port));
        // An ordinary user may not open that many files.
        sandbox.write(
            FILE,
            &[PORT, HEALTH_PORT]
                .into_iter()
                .fold(table.render(), on_socket)
                .replace("20000", "20"),
        );
        let mut command = Command::new("haproxy");
        command
            .env("PATH", "/usr/sbin:/usr/bin")
            .arg("-f")
            .arg(sandbox.path(FILE))
            .stdout(Stdio::null());
        let _router = Running(
            command
                .spawn()
                .expect("haproxy is missing; `make tools` installs it"),
        );
        let deadline = Instant::now() + TIMEOUT;
        while UnixStream::connect(socket(HEALTH_PORT)).is_err() {
            assert!(Instant::now() < deadline, "haproxy does not listen");
            std::thread::sleep(Duration::from_millis(20));
        }

        let curl = |port, url: &str| {
            sandbox.run(
                r#"curl -fs --noproxy '*' --unix-socket "$SOCKET" "$URL""#,
                &[("SOCKET", &socket(port)), ("URL", url)],
            )
        };
        assert!(
            curl(HEALTH_PORT, &format!("http://localhost{HEALTH_PATH}"))
                .status
                .success()
        );
        for (host, expected) in [
            ("oauth.test", "oauth"),
            ("TUNNEL.test", "tunnel"),
            ("other.oauth.test", "api"),
            ("127.0.0.1", "api"),
        ] {
            curl(PORT, &format!("https://{host}"));
            assert_eq!(arrived.recv_timeout(TIMEOUT), Ok(expected), "{host}");
        }
    }
}
