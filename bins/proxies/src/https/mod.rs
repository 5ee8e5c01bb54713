//! `konnectivity-https-proxy`: a plain HTTP proxy for clients that need the guest's way out.

mod egress;

use std::convert::Infallible;
use std::sync::Arc;

use anyhow::{Context, bail};
use bytes::Bytes;
use hostplane_net::connect::MAX_HEAD_BYTES;
use hostplane_net::{Address, BoxStream, HANDSHAKE_TIMEOUT, NoProxy};
use hostplane_runtime::{describe, signals};
use http::header::CONTENT_TYPE;
use http::{HeaderValue, Method, Request, Response, StatusCode, Version};
use http_body_util::{Either, Full};
use hyper::body::Incoming;
use hyper::ext::ReasonPhrase;
use hyper::service::service_fn;
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use tokio::net::TcpStream;

use self::egress::Egress;
use crate::dialer::{Dialer, Names, SharedFlags};
use crate::front::{self, Front};
use crate::parse_proxy;

type Answer = Response<Either<Incoming, Full<Bytes>>>;

/// Serve as an HTTP proxy, and connect through the konnectivity tunnel
#[derive(clap::Args)]
pub struct Flags {
    #[command(flatten)]
    shared: SharedFlags,
    /// The guest's own proxy for plain requests: http://, https:// or socks5://
    #[arg(
        long,
        value_name = "URL",
        default_value = "",
        hide_default_value = true
    )]
    http_proxy: String,
    /// The same for CONNECT
    #[arg(
        long,
        value_name = "URL",
        default_value = "",
        hide_default_value = true
    )]
    https_proxy: String,
    /// Hosts, domains and ranges for which neither is used
    #[arg(
        long,
        value_name = "LIST",
        default_value = "",
        hide_default_value = true
    )]
    no_proxy: String,
}

pub fn run(flags: Flags) -> anyhow::Result<()> {
    let http_proxy = parse_proxy("http-proxy", &flags.http_proxy)?;
    let https_proxy = parse_proxy("https-proxy", &flags.https_proxy)?;
    let users_proxies = http_proxy
        .iter()
        .chain(&https_proxy)
        .map(|proxy| proxy.address.host.clone())
        .collect();
    hostplane_runtime::block_on(signals::until_terminated(async {
        let dialer = Dialer::new(&flags.shared, Names::Guest, users_proxies).await?;
        let egress = Arc::new(Egress {
            dialer,
            http_proxy,
            https_proxy,
            no_proxy: NoProxy::new(&flags.no_proxy),
        });
        let serve = |front, client| {
            Session {
                front,
                egress: egress.clone(),
                connected: Mutex::default(),
            }
            .serve(client)
        };
        front::serve(&flags.shared.listen_address(), &flags.shared.metrics, serve).await
    }))
}

/// One client's connection: any number of plain requests, and perhaps a CONNECT as the last.
struct Session {
    front: Arc<Front>,
    egress: Arc<Egress>,
    connected: Mutex<Option<(OnUpgrade, BoxStream)>>,
}

impl Session {
    async fn serve(self, client: TcpStream) {
        let service =
            service_fn(|request| async { Ok::<_, Infallible>(self.answer(request).await) });
        let connection = hostplane_runtime::http::server::protocol()
            .keep_alive(true)
            .header_read_timeout(HANDSHAKE_TIMEOUT)
            .max_buf_size(MAX_HEAD_BYTES)
            .auto_date_header(false)
            .half_close(true)
            .serve_connection(TokioIo::new(client), service);
        match Box::pin(connection.with_upgrades()).await {
            Err(error) if error.is_parse() => self.front.bad_request(&error),
            Err(error) => tracing::debug!(%error, "a connection ended"),
            Ok(()) => {}
        }
        if let Some((upgrade, mut server)) = self.connected.into_inner()
            && let Ok(client) = upgrade.await
        {
            self.front
                .relay(&mut TokioIo::new(client), &mut server)
                .await;
        }
    }

    async fn answer(&self, mut request: Request<Incoming>) -> Answer {
        let is_connect = request.method() == Method::CONNECT;
        let failure = if is_connect {
            StatusCode::BAD_GATEWAY
        } else {
            StatusCode::INTERNAL_SERVER_ERROR
        };
        let target = match target_of(&request) {
            Ok(target) => target,
            Err(error) => {
                self.front.bad_request(&*error);
                return refusal(failure, &error);
            }
        };
        let answer = if is_connect {
            self.egress.connect(&target).await.map(|server| {
                *self.connected.lock() = Some((hyper::upgrade::on(&mut request), server));
                established()
            })
        } else {
            self.egress
                .forward(request, &target)
                .await
                .map(|answer| answer.map(Either::Left))
        };
        answer
            .inspect(|_| self.front.served(&target))
            .unwrap_or_else(|error| {
                self.front.unreachable(&target, &*error);
                refusal(failure, &error)
            })
    }
}

fn target_of(request: &Request<Incoming>) -> anyhow::Result<Address> {
    let uri = request.uri();
    let authority = uri
        .authority()
        .context("this is a proxy; it serves only CONNECT and absolute URLs")?;
    let usual_port = match uri.scheme_str() {
        None | Some("http") => 80,
        Some("https") => 443,
        Some(_) => bail!("only http and https URLs are forwarded"),
    };
    let without_credentials = authority.as_str().rsplit('@').next().unwrap_or_default();
    Ok(Address::with_default_port(without_credentials, usual_port)?)
}

fn established() -> Answer {
    let mut answer = Response::new(Either::Right(Full::default()));
    *answer.version_mut() = Version::HTTP_10;
    answer
        .extensions_mut()
        .insert(ReasonPhrase::from_static(b"Connection established"));
    answer
}

fn refusal(status: StatusCode, error: &anyhow::Error) -> Answer {
    let mut answer = Response::new(Either::Right(format!("{}\n", describe(&**error)).into()));
    *answer.status_mut() = status;
    answer.headers_mut().insert(
        CONTENT_TYPE,
        HeaderValue::from_static("text/plain; charset=utf-8"),
    );
    answer
}
