//! A kubeconfig that works with kubectl works with our commands. kubectl is the judge of each.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Stdio};
use std::sync::atomic::Ordering;

use base64::prelude::{BASE64_STANDARD, Engine};
use hostplane_engine::object::Fields;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::hosted::{merge, unique};
use crate::support::issuer::{AUDIENCE, Issuer};
use crate::support::process::{free_port, tool};
use crate::support::server::PLAIN;
use crate::support::{assert_contains, documents, error_of, hostplane, splice, stdout_of};

struct Desk(TempDir);

impl Desk {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.0.path().join(name), content).unwrap();
    }

    /// The administrator's kubeconfig, with `cluster` merged in and `user`, if any, in place of its own.
    fn configure(&self, cluster: &Value, user: Option<Value>) {
        let mut config = documents(&PLAIN.admin_kubeconfig).remove(0);
        merge(&mut config["clusters"][0]["cluster"], cluster);
        config["users"][0]["user"] = user.unwrap_or(config["users"][0]["user"].take());
        self.write("config", config.to_string());
    }

    /// kubectl's, then ours.
    fn commands(&self) -> [Command; 2] {
        [tool("kubectl"), hostplane()].map(|mut command| {
            command
                .env_clear()
                .env("HOME", self.0.path())
                .env("KUBECONFIG", self.0.path().join("config"));
            command.args(["get", "hostedclusters", "-n", "none", "-o", "json"]);
            command
        })
    }

    #[track_caller]
    fn both_list(&self, variables: &[(&str, &str)]) {
        for mut command in self.commands() {
            assert_contains(
                stdout_of(command.envs(variables.iter().copied())),
                "\"items\"",
            );
        }
    }
}

fn token_of_an_administrator() -> String {
    let name = format!("person-{}", unique());
    let kubectl = |line: String| stdout_of(PLAIN.kubectl().args(line.split(' ')));
    kubectl(format!("create serviceaccount {name}"));
    kubectl(format!(
        "create clusterrolebinding {name} --clusterrole=cluster-admin --serviceaccount=default:{name}"
    ));
    kubectl(format!("create token {name}")).trim().into()
}

/// It leads every name to the API server, for the user `me` with the password `p@ss`.
fn socks_proxy() -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let mut take = |skipped: usize, answer: &[u8]| {
                let mut head = vec![0; skipped + 1];
                client.read_exact(&mut head).unwrap();
                let mut field = vec![0; head[skipped].into()];
                client.read_exact(&mut field).unwrap();
                client.write_all(answer).unwrap();
                field
            };
            take(1, &[5, 2]);
            assert_eq!([take(1, &[]), take(0, &[1, 0])], [&b"me"[..], b"p@ss"]);
            assert_eq!(take(4, &[]), b"api.example.test");
            client.read_exact(&mut [0; 2]).unwrap();
            client.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]).unwrap();
            splice(
                &client,
                &TcpStream::connect(("127.0.0.1", PLAIN.port)).unwrap(),
            );
        }
    });
    port
}

#[test]
fn a_proxy_is_used_where_kubectl_uses_it() {
    let desk = Desk::new();
    desk.configure(&json!({}), None);
    desk.both_list(&[("HTTPS_PROXY", &format!("http://127.0.0.1:{}", free_port()))]);

    let proxy = format!("socks5://me:p%40ss@127.0.0.1:{}", socks_proxy());
    let mut cluster =
        json!({ "server": "https://api.example.test:6443", "tls-server-name": "127.0.0.1" });
    desk.configure(&cluster, None);
    desk.both_list(&[("HTTPS_PROXY", &proxy)]);
    cluster["proxy-url"] = proxy.into();
    desk.configure(&cluster, None);
    desk.both_list(&[("NO_PROXY", "*")]);
}

#[test]
fn credentials_are_read_as_kubectl_reads_them() {
    let (desk, token) = (Desk::new(), token_of_an_administrator());
    desk.write("token", format!("{token}\n"));
    let authority = PLAIN.authority.credential();
    desk.write("ca.crt", &authority.certificate);
    desk.write("ca.key", &authority.key);
    for line in [
        "ecparam -genkey -name prime256v1 -out me.key",
        "req -new -key me.key -subj /O=system:masters/CN=me -out me.csr",
        "x509 -req -in me.csr -CA ca.crt -CAkey ca.key -set_serial 7 -days 1 -out me.crt",
    ] {
        stdout_of(tool("openssl").current_dir(&desk.0).args(line.split(' ')));
    }
    let credential = json!({ "apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": { "token": token } });
    let plug_in = json!({ "apiVersion": credential["apiVersion"], "command": "/bin/echo", "args": [credential.to_string()], "interactiveMode": "Never" });
    for user in [
        json!({ "tokenFile": "token" }),
        json!({ "tokenFile": "token", "token": "outdated" }),
        json!({ "tokenFile": "absent", "token": token }),
        json!({ "client-certificate": "me.crt", "client-key": "me.key", "token": "" }),
        json!({ "token": token, "client-certificate-data": "", "client-key-data": "" }),
        json!({ "exec": plug_in }),
    ] {
        desk.configure(&json!({}), Some(user));
        desk.both_list(&[]);
    }

    let wrapped = BASE64_STANDARD
        .encode(&authority.certificate)
        .replace("A", "A\n");
    desk.configure(&json!({ "certificate-authority-data": wrapped }), None);
    desk.both_list(&[]);
    desk.configure(&json!({}), Some(json!({ "token": "two\nlines" })));
    assert_contains(
        error_of(&mut desk.commands()[1]),
        "the token has several lines",
    );
}

#[test]
fn a_servers_own_certificate_may_stand_as_its_authority() {
    let (desk, address) = (Desk::new(), format!("127.0.0.1:{}", PLAIN.port));
    let shown = stdout_of(
        tool("openssl")
            .args(["s_client", "-connect", &address])
            .stdin(Stdio::null()),
    );
    let leaf = &shown[shown.find("-----BEGIN").unwrap()..shown.find("subject=").unwrap()];
    let mut cluster = json!({ "certificate-authority-data": BASE64_STANDARD.encode(leaf) });
    desk.configure(&cluster, None);
    desk.both_list(&[]);
    cluster["tls-server-name"] = "other.test".into();
    desk.configure(&cluster, None);
    for mut command in desk.commands() {
        assert_contains(error_of(&mut command), "other.test");
    }
}

#[test]
fn a_server_without_tls_is_sent_no_token() {
    let desk = Desk::new();
    for mut command in desk.commands() {
        let server = TcpListener::bind("127.0.0.1:0").unwrap();
        let cluster = json!({ "server": server.local_addr().unwrap().to_string() });
        desk.configure(&cluster, Some(json!({ "token": "my-token" })));
        let mut client = command.stderr(Stdio::null()).spawn().unwrap();
        let lines = BufReader::new(server.accept().unwrap().0)
            .lines()
            .map(Result::unwrap);
        let head: String = lines.take_while(|line| !line.is_empty()).collect();
        client.kill().unwrap();
        client.wait().unwrap();
        assert!(
            head.starts_with("GET /") && !head.contains("my-token"),
            "{head}"
        );
    }
}

#[test]
fn an_oidc_token_is_renewed_and_kubectl_stays_signed_in() {
    let issuer = Issuer::start(
        TcpListener::bind("127.0.0.1:0").unwrap(),
        &token_of_an_administrator(),
    );
    let (desk, ended) = (Desk::new(), issuer.token("me", AUDIENCE, -60));
    let path = desk.0.path().join("config");
    let sign_in = |refresh_token: &str| {
        let config = json!({
            "idp-issuer-url": issuer.url, "idp-certificate-authority-data": BASE64_STANDARD.encode(&issuer.authority),
            "client-id": AUDIENCE, "id-token": ended, "refresh-token": refresh_token,
        });
        desk.configure(
            &json!({}),
            Some(json!({ "auth-provider": { "name": "oidc", "config": config } })),
        );
    };
    let stored = || {
        documents(&path)[0]["users"][0]["user"]["auth-provider"]["config"]["refresh-token"]
            .text()
            .to_owned()
    };
    let [mut kubectl, mut ours] = desk.commands();

    sign_in("refresh-0");
    fs::set_permissions(&path, fs::Permissions::from_mode(0o600)).unwrap();
    stdout_of(&mut ours);
    desk.both_list(&[]);
    assert_eq!(
        (issuer.refreshes.load(Ordering::SeqCst), stored()),
        (1, "refresh-1".into())
    );
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    sign_in(&stored());
    stdout_of(&mut kubectl);

    sign_in("refresh-0");
    let refusal = error_of(&mut ours);
    assert_contains(&refusal, "sign in again");
    assert!(!refusal.contains("refresh-0") && !refusal.contains(&ended));
}
