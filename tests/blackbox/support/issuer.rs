//! An OIDC issuer: discovery, its key, and refresh tokens that each work once.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair, KeyPair};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use hostplane_pki::{Authority, Leaf, Usage};
use jiff::Timestamp;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::{Value, json};

pub const AUDIENCE: &str = "kubernetes";

pub struct Issuer {
    pub url: String,
    /// In PEM.
    pub authority: String,
    /// The one refresh token that works is `refresh-N`.
    pub refreshes: AtomicU32,
    renewed_token: String,
    key: EcdsaKeyPair,
}

impl Issuer {
    /// A refresh gives `renewed_token`.
    pub fn start(listener: TcpListener, renewed_token: &str) -> Arc<Self> {
        let (address, now) = (listener.local_addr().unwrap(), Timestamp::now());
        let authority = Authority::generate("issuer", "test", now).unwrap();
        let leaf = Leaf::new("server", "test", Usage::Server).for_hosts([address.ip().to_string()]);
        let own = authority
            .issue(&leaf, Duration::from_hours(24), now)
            .unwrap();
        let tls = ServerConfig::builder_with_provider(hostplane_runtime::tls::provider().into());
        let tls = tls
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(
                vec![CertificateDer::from_pem_slice(own.certificate.as_bytes()).unwrap()],
                PrivateKeyDer::from_pem_slice(own.key.as_bytes()).unwrap(),
            );
        let issuer = Arc::new(Self {
            url: format!("https://{address}"),
            authority: authority.credential().certificate.clone(),
            refreshes: AtomicU32::new(0),
            renewed_token: renewed_token.into(),
            key: EcdsaKeyPair::generate(&ECDSA_P256_SHA256_FIXED_SIGNING).unwrap(),
        });
        let (server, tls) = (issuer.clone(), Arc::new(tls.unwrap()));
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let _ = stream.set_read_timeout(Some(Duration::from_secs(10)));
                let _ = server.serve(StreamOwned::new(
                    ServerConnection::new(tls.clone()).unwrap(),
                    stream,
                ));
            }
        });
        issuer
    }

    /// `spec.configuration.authentication` for this issuer, whose authority is in the ConfigMap `config_map`.
    pub fn in_spec(&self, config_map: &str) -> Value {
        let issuer = json!({ "issuerURL": self.url, "audiences": [AUDIENCE], "issuerCertificateAuthority": { "name": config_map } });
        let username = json!({ "claim": "sub", "prefixPolicy": "Prefix", "prefix": { "prefixString": "staff:" } });
        json!({ "type": "OIDC", "oidcProviders": [{ "name": "staff", "issuer": issuer, "claimMappings": { "username": username } }] })
    }

    pub fn token(&self, subject: &str, audience: &str, seconds_left: i64) -> String {
        let claims = json!({ "iss": self.url, "sub": subject, "aud": audience, "exp": Timestamp::now().as_second() + seconds_left });
        let signed = [json!({ "alg": "ES256" }), claims]
            .map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string()))
            .join(".");
        let signature = self
            .key
            .sign(&SystemRandom::new(), signed.as_bytes())
            .unwrap();
        format!("{signed}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature))
    }

    fn serve(&self, stream: StreamOwned<ServerConnection, TcpStream>) -> std::io::Result<()> {
        let mut stream = BufReader::new(stream);
        let head: Vec<_> = stream
            .by_ref()
            .lines()
            .map_while(Result::ok)
            .take_while(|line| !line.is_empty())
            .collect();
        let length = head.iter().find_map(|line| {
            line.to_lowercase()
                .strip_prefix("content-length: ")?
                .parse()
                .ok()
        });
        let mut form = String::new();
        stream
            .by_ref()
            .take(length.unwrap_or(0))
            .read_to_string(&mut form)?;
        let answer = self.answer(
            head.first()
                .and_then(|line| line.split(' ').nth(1))
                .unwrap_or_default(),
            &form,
        );
        let (status, body) = answer.map_or((400, "{}".into()), |body| (200, body.to_string()));
        let headers = format!(
            "Content-Type: application/json\r\nContent-Length: {}\r\nConnection: close",
            body.len()
        );
        write!(
            stream.get_mut(),
            "HTTP/1.1 {status} Answer\r\n{headers}\r\n\r\n{body}"
        )?;
        stream.get_mut().flush()
    }

    fn answer(&self, path: &str, form: &str) -> Option<Value> {
        let url = &self.url;
        let is_current = || {
            let expected = format!(
                "refresh_token=refresh-{}",
                self.refreshes.load(Ordering::SeqCst)
            );
            form.split('&').any(|pair| pair == expected)
        };
        Some(match path {
            "/.well-known/openid-configuration" => {
                json!({ "issuer": url, "jwks_uri": format!("{url}/keys"), "token_endpoint": format!("{url}/token") })
            }
            "/keys" => {
                let (x, y) = self.key.public_key().as_ref()[1..].split_at(32);
                let [x, y] = [x, y].map(|half| BASE64_URL_SAFE_NO_PAD.encode(half));
                json!({ "keys": [{ "kty": "EC", "crv": "P-256", "alg": "ES256", "use": "sig", "x": x, "y": y }] })
            }
            "/token" if is_current() => {
                let next = self.refreshes.fetch_add(1, Ordering::SeqCst) + 1;
                json!({ "access_token": "unused", "id_token": self.renewed_token, "refresh_token": format!("refresh-{next}") })
            }
            _ => return None,
        })
    }
}
