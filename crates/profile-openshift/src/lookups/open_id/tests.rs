//! Against servers on loopback. Whatever the tunnel is asked for, it plays that part itself.

use std::convert::Infallible;
use std::net::Ipv4Addr;
use std::sync::Arc;

use hostplane_net::{BoxStream, ReadAhead, connect, tcp};
use hostplane_pki::{Authority, Credential, Leaf, Usage};
use hostplane_runtime::tls;
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use jiff::Timestamp;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::{RootCertStore, ServerConfig};
use serde_json::{Value, json};
use simple_dns::rdata::RData;
use simple_dns::{CLASS, Packet, ResourceRecord};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;
use tokio_rustls::TlsAcceptor;

use super::*;
use crate::components::oauth_server::questions;
use crate::objects::{config_map, secret};
use crate::testing::Example;

const DISCOVERY: &str = "/realm/.well-known/openid-configuration";
const PROBE: &str = "POST /token grant_type=password&scope=openid&username=test&password=test\
                     &client_id=us&client_secret=hu%26sh";

struct World {
    authority: Authority,
    credential: Credential,
    /// By path, for the provider and for the guest's API server.
    answers: Mutex<BTreeMap<String, (u16, String)>>,
    /// What the provider, the tunnel and the proxy were asked for.
    seen: Mutex<Vec<String>>,
}

#[derive(Clone, Copy)]
enum Part {
    Provider,
    Tunnel,
    GuestApi,
}

impl World {
    fn new() -> Arc<Self> {
        let authority = Authority::generate("test", "test", Timestamp::now()).unwrap();
        let hosts = ["localhost", "sso.test", "sso.login.svc", "unknown.test"];
        let leaf = Leaf::new("test", "test", Usage::ClientAndServer).for_hosts(hosts);
        let credential = authority
            .issue(&leaf, Duration::from_hours(1), Timestamp::now())
            .unwrap();
        Arc::new(Self {
            authority,
            credential,
            answers: Mutex::default(),
            seen: Mutex::default(),
        })
    }

    fn answer(&self, path: &str, status: u16, body: impl ToString) {
        self.answers
            .lock()
            .insert(path.into(), (status, body.to_string()));
    }

    fn take_seen(&self) -> Vec<String> {
        std::mem::take(&mut self.seen.lock())
    }

    /// A cluster whose provider `corp` is at `host`, and takes passwords.
    fn cluster(&self, host: &str, proxy: Value) -> Example {
        let url = |path| format!("https://{host}/{path}");
        self.answer(
            DISCOVERY,
            200,
            json!({ "authorization_endpoint": url("in"), "token_endpoint": url("token") }),
        );
        self.answer("/token", 400, json!({ "error": "invalid_grant" }));
        let [client, ca] = ["client", "ca"].map(|name| json!({ "name": name }));
        let block =
            json!({ "issuer": url("realm/"), "clientID": "us", "clientSecret": client, "ca": ca });
        let oauth =
            json!({ "identityProviders": [{ "name": "corp", "type": "OpenID", "openID": block }] });
        Example::new(json!({ "configuration": { "oauth": oauth, "proxy": proxy } }))
            .with(secret("client", &[("clientSecret", "hu&sh")]))
            .with(config_map(
                "ca",
                &[("ca.crt", &self.authority.credential().certificate)],
            ))
    }

    async fn listen(self: &Arc<Self>, part: Part) -> String {
        let (listener, world) = (
            TcpListener::bind("127.0.0.1:0").await.unwrap(),
            self.clone(),
        );
        let address = format!("localhost:{}", listener.local_addr().unwrap().port());
        tokio::spawn(tcp::serve(listener, move |stream| {
            let world = world.clone();
            async move { drop(world.play(part, Box::new(stream)).await) }
        }));
        address
    }

    async fn play(&self, part: Part, mut stream: BoxStream) -> anyhow::Result<()> {
        if let Part::Tunnel = part {
            stream = self.accept_tls(stream, true).await?;
            loop {
                let mut client = ReadAhead::new(stream);
                let target = connect::read_request(&mut client).await?;
                client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
                client.flush().await?;
                stream = Box::new(client);
                if target.port == 53 {
                    return resolve(stream).await;
                }
                self.seen.lock().push(format!("CONNECT {target}"));
                match target.port {
                    3128 => {}
                    3129 => stream = self.accept_tls(stream, false).await?,
                    _ => break,
                }
            }
        }
        let is_provider = !matches!(part, Part::GuestApi);
        if is_provider {
            stream = self.accept_tls(stream, false).await?;
        }
        let serve = |request: http::Request<Incoming>| async move {
            let (head, body) = request.into_parts();
            let body = String::from_utf8(body.collect().await.unwrap().to_bytes().into()).unwrap();
            self.seen.lock().extend(
                is_provider.then(|| format!("{} {} {body}", head.method, head.uri).trim().into()),
            );
            let (status, body) = self
                .answers
                .lock()
                .get(head.uri.path())
                .cloned()
                .unwrap_or((404, "{}".into()));
            Ok::<_, Infallible>(http::Response::builder().status(status).body(body).unwrap())
        };
        Ok(hyper::server::conn::http1::Builder::new()
            .serve_connection(TokioIo::new(stream), service_fn(serve))
            .await?)
    }

    async fn accept_tls(
        &self,
        stream: BoxStream,
        checks_client: bool,
    ) -> anyhow::Result<BoxStream> {
        let der = |credential: &Credential| {
            CertificateDer::from_pem_slice(credential.certificate.as_bytes())
        };
        let (provider, mut roots) = (Arc::new(tls::provider()), RootCertStore::empty());
        roots.add(der(self.authority.credential())?)?;
        let verifier = match checks_client {
            true => WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone())
                .build()?,
            false => WebPkiClientVerifier::no_client_auth(),
        };
        let config = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .with_client_cert_verifier(verifier)
            .with_single_cert(
                vec![der(&self.credential)?],
                PrivateKeyDer::from_pem_slice(self.credential.key.as_bytes())?,
            )?;
        Ok(Box::new(
            TlsAcceptor::from(Arc::new(config)).accept(stream).await?,
        ))
    }
}

/// The guest's DNS, which knows `sso.test` alone.
async fn resolve(mut stream: BoxStream) -> anyhow::Result<()> {
    let mut query = vec![0; stream.read_u16().await?.into()];
    stream.read_exact(&mut query).await?;
    let mut reply = Packet::parse(&query)?.into_reply();
    let name = reply.questions[0].qname.clone();
    if name.to_string() == "sso.test" {
        reply.answers.push(ResourceRecord::new(
            name,
            CLASS::IN,
            5,
            RData::A(Ipv4Addr::new(192, 0, 2, 7).into()),
        ));
    }
    let reply = reply.build_bytes_vec()?;
    stream.write_u16(reply.len() as u16).await?;
    stream.write_all(&reply).await?;
    Ok(stream.flush().await?)
}

/// The answer once any attempt that is due has ended.
async fn settled(providers: &Providers, example: &Example) -> Answer {
    let config = example.config().unwrap();
    for (.., mut memory) in providers.inquire(&config, questions(&config)) {
        while memory.changed().await.is_ok() {}
    }
    providers
        .look_up(&config, questions(&config))
        .await
        .remove("corp")
        .unwrap()
}

fn make_due(providers: &Providers) {
    for inquiry in providers.inquiries.lock().values_mut() {
        let memory = inquiry.memory.borrow().clone().unwrap();
        inquiry.memory = watch::channel(Some(Memory {
            next_attempt: Instant::now(),
            ..memory
        }))
        .1;
    }
}

#[tokio::test]
async fn an_answer_is_remembered_renewed_and_kept_through_an_outage() {
    let (world, providers, get) = (
        World::new(),
        Providers::default(),
        format!("GET {DISCOVERY}"),
    );
    let host = world.listen(Part::Provider).await;
    let example = world.cluster(&host, Value::Null);
    let first = settled(&providers, &example).await;
    assert_eq!((&first.trouble, first.takes_passwords), (&None, Some(true)));
    assert_eq!(
        first.urls.as_ref().unwrap().token,
        format!("https://{host}/token")
    );
    settled(&providers, &example).await;
    assert_eq!(world.take_seen(), [&get, PROBE]);

    world.answer(DISCOVERY, 503, "");
    make_due(&providers);
    let during = settled(&providers, &example).await;
    assert_eq!(
        (&during.urls, during.takes_passwords),
        (&first.urls, Some(true))
    );
    assert!(
        during
            .trouble
            .unwrap()
            .ends_with("the answer is 503 Service Unavailable")
    );

    let example = world.cluster(&host, Value::Null);
    make_due(&providers);
    assert_eq!(settled(&providers, &example).await.trouble, None);
    assert_eq!(
        world.take_seen(),
        [get.as_str(); 2],
        "a renewal is no reason for another failed login"
    );

    world.answer("/token", 401, json!({ "error": "invalid_client" }));
    let rotated = example.with(secret("client", &[("clientSecret", "new")]));
    assert_eq!(
        settled(&providers, &rotated).await.takes_passwords,
        Some(false)
    );
}

#[tokio::test]
async fn each_bad_answer_has_its_reason() {
    let world = World::new();
    let host = world.listen(Part::Provider).await;
    let insecure = json!({ "authorization_endpoint": "https://sso.test", "token_endpoint": "http://sso.test" });
    for (status, body, reason) in [
        (302, String::new(), "the answer is 302 Found"),
        (200, "<html>".into(), "the answer is no JSON object"),
        (
            200,
            insecure.to_string(),
            "the token endpoint: expected an https URL",
        ),
        (200, " ".repeat(2 << 20), "the answer is larger than 1 MiB"),
    ] {
        let example = world.cluster(&host, Value::Null);
        world.answer(DISCOVERY, status, body);
        let Answer { urls, trouble, .. } = settled(&Providers::default(), &example).await;
        assert!(
            urls.is_none() && trouble.as_ref().unwrap().contains(reason),
            "{trouble:?}"
        );
    }
    for (status, body, expected) in [
        (200, r#"{"access_token":"a"}"#, Some(true)),
        (405, "<html>", Some(false)),
        (502, "<html>", None),
    ] {
        let example = world.cluster(&host, Value::Null);
        world.answer("/token", status, body);
        let answer = settled(&Providers::default(), &example).await;
        assert_eq!((answer.takes_passwords, answer.trouble), (expected, None));
    }

    world.take_seen();
    let stranger = Authority::generate("other", "other", Timestamp::now()).unwrap();
    let example = world.cluster(&host, Value::Null).with(config_map(
        "ca",
        &[("ca.crt", &stranger.credential().certificate)],
    ));
    assert!(
        settled(&Providers::default(), &example)
            .await
            .trouble
            .unwrap()
            .contains("UnknownIssuer")
    );
    assert!(world.take_seen().is_empty());
}

#[tokio::test]
async fn a_provider_that_stays_silent_holds_up_no_pass_and_is_asked_once() {
    let silent = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let example = World::new().cluster(
        &format!("localhost:{}", silent.local_addr().unwrap().port()),
        Value::Null,
    );
    let (providers, config) = (Providers::default(), example.config().unwrap());
    let asked = || providers.inquire(&config, questions(&config))[0].1;
    let first = asked();
    assert!(
        providers
            .look_up(&config, questions(&config))
            .await
            .is_empty()
    );
    assert_eq!(asked(), first);
    providers.look_up(&config, Vec::new()).await;
    assert!(providers.inquiries.lock().is_empty());
}

#[tokio::test]
async fn with_workers_a_provider_is_reached_by_the_guests_names_and_proxy() {
    let world = World::new();
    let (tunnel_server, guest) = (
        world.listen(Part::Tunnel).await,
        world.listen(Part::GuestApi).await,
    );
    let kubeconfig = json!({
        "clusters": [{ "name": "a", "cluster": { "server": format!("http://{guest}") } }],
        "contexts": [{ "name": "a", "context": { "cluster": "a" } }],
        "current-context": "a",
    });
    for (service, address) in [
        ("openshift-dns/services/dns-default", "192.0.2.53"),
        ("login/services/sso", "192.0.2.9"),
    ] {
        world.answer(
            &format!("/api/v1/namespaces/{service}"),
            200,
            json!({ "spec": { "clusterIP": address } }),
        );
    }
    let proxy = |url: &str| json!({ "httpsProxy": url });
    for (host, proxy, hops) in [
        ("sso.test", Value::Null, &["192.0.2.7:443"][..]),
        ("unknown.test", Value::Null, &["unknown.test:443"]),
        (
            "sso.login.svc:8443",
            proxy("http://sso.test:3128"),
            &["192.0.2.9:8443"],
        ),
        (
            "unknown.test",
            proxy("http://sso.test:3128"),
            &["192.0.2.7:3128", "unknown.test:443"],
        ),
        (
            "unknown.test",
            proxy("https://sso.test:3129"),
            &["192.0.2.7:3129", "unknown.test:443"],
        ),
    ] {
        let Credential { certificate, key } = &world.credential;
        let example = world
            .cluster(host, proxy)
            .with(secret(
                "konnectivity-client",
                &[("tls.crt", certificate), ("tls.key", key)],
            ))
            .with(config_map(
                "konnectivity-ca-bundle",
                &[("ca.crt", &world.authority.credential().certificate)],
            ))
            .with(secret(
                "service-network-admin-kubeconfig",
                &[("kubeconfig", &kubeconfig.to_string())],
            ));
        let providers = Providers {
            tunnel_server: tunnel_server.clone(),
            ..Providers::default()
        };
        let answer = settled(&providers, &example).await;
        assert_eq!((answer.trouble, answer.takes_passwords), (None, Some(true)));
        let seen = world.take_seen();
        assert_eq!(
            Vec::from_iter(seen.iter().map_while(|line| line.strip_prefix("CONNECT "))),
            hops
        );
    }
}
