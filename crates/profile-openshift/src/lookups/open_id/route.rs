//! The way to a provider. It is that of the OAuth server: by the guest's names, network and proxy.
//! While the guest's DNS cannot be reached, as before its first worker, a name is dialed from here.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, anyhow};
use hostplane_api::views::{self, Service};
use hostplane_engine::kinds;
use hostplane_net::connect::{self, HostHeader};
use hostplane_net::{Address, BoxStream, Host, NoProxy, Proxy, ReadAhead, tcp, within};
use hostplane_runtime::{kube_client, tls, trust};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use rustls::{ClientConfig, RootCertStore};
use simple_dns::rdata::RData;
use simple_dns::{CLASS, Name, Packet, PacketFlag, Question, TYPE};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio_rustls::TlsConnector;

use crate::config::Config;

const DIAL_LIMIT: Duration = Duration::from_secs(15);
/// For a Service, and for the guest's DNS.
const NAME_LIMIT: Duration = Duration::from_secs(3);
const DNS_SERVICE: &str = "dns-default.openshift-dns";

pub struct Route {
    /// The provider's and the proxy's, in PEM.
    authorities: Vec<u8>,
    guests_proxy: Option<Detour>,
    own_proxy: Option<Detour>,
    tunnel_server: Address,
    /// A new cluster has neither of these yet.
    tunnel: anyhow::Result<Arc<ClientConfig>>,
    kubeconfig: Option<String>,
}

struct Detour {
    proxy: Proxy,
    has_tls: bool,
    except: NoProxy,
}

impl Route {
    pub fn new(config: &Config, tunnel_server: &str, authorities: &[u8]) -> anyhow::Result<Self> {
        let proxy = &config.spec.configuration.proxy;
        let of_proxy = match proxy.trusted_ca.get() {
            None => Vec::new(),
            Some(name) => config
                .live
                .entry(&kinds::CONFIG_MAP.named(name), "ca-bundle.crt")?,
        };
        let [own_proxy, not_proxied] =
            ["HTTPS_PROXY", "NO_PROXY"].map(|name| config.inherited(name).unwrap_or_default());
        Ok(Self {
            authorities: [authorities, b"\n", &of_proxy].concat(),
            guests_proxy: Detour::new(&proxy.https_proxy, &config.no_proxy())
                .context("spec.configuration.proxy.httpsProxy")?,
            own_proxy: Detour::new(own_proxy, not_proxied).context("HTTPS_PROXY")?,
            tunnel_server: tunnel_server.parse()?,
            tunnel: tunnel_client(config),
            kubeconfig: config
                .live
                .text(
                    &kinds::SECRET.named("service-network-admin-kubeconfig"),
                    "kubeconfig",
                )
                .ok(),
        })
    }

    /// A connection with TLS.
    pub async fn open(&self, target: &Address) -> anyhow::Result<BoxStream> {
        let mut roots =
            tokio::task::spawn_blocking(|| trust::authorities(&[trust::POD_BUNDLE])).await?;
        roots.add_parsable_certificates(certificates(&self.authorities));
        let tls = Arc::new(tls::trusting(roots)?.with_no_client_auth());
        let stream = match self
            .guests_proxy
            .as_ref()
            .filter(|detour| !detour.except.exempts(target))
        {
            Some(detour) => {
                let through = async {
                    detour
                        .lead(self.dial(&detour.proxy.address, &tls).await?, target, &tls)
                        .await
                };
                through.await.with_context(|| detour.proxy.to_string())?
            }
            None => self.dial(target, &tls).await?,
        };
        secure(stream, &target.host, &tls).await
    }

    async fn dial(&self, target: &Address, tls: &Arc<ClientConfig>) -> anyhow::Result<BoxStream> {
        let Some(name) = target.host.name() else {
            return self.through_tunnel(target).await;
        };
        let address = match self.guest_service(name).await {
            Some(address) => Ok(Some(address)),
            None => within(2 * NAME_LIMIT, "the guest's DNS", self.ask_guest_dns(name)).await,
        };
        match address {
            Ok(Some(address)) => {
                self.through_tunnel(&Host::from(address).at(target.port))
                    .await
            }
            // The worker's own resolver may know it.
            Ok(None) => self.through_tunnel(target).await,
            Err(_) => self
                .directly(target, tls)
                .await
                .context("without the tunnel, which leads to no DNS server"),
        }
    }

    async fn directly(
        &self,
        target: &Address,
        tls: &Arc<ClientConfig>,
    ) -> anyhow::Result<BoxStream> {
        let Some(detour) = self
            .own_proxy
            .as_ref()
            .filter(|detour| !detour.except.exempts(target))
        else {
            return Ok(Box::new(tcp::dial(target, DIAL_LIMIT).await?));
        };
        let through = async {
            detour
                .lead(
                    Box::new(tcp::dial(&detour.proxy.address, DIAL_LIMIT).await?),
                    target,
                    tls,
                )
                .await
        };
        through.await.with_context(|| detour.proxy.to_string())
    }

    async fn through_tunnel(&self, target: &Address) -> anyhow::Result<BoxStream> {
        let open = async {
            let tls = self.tunnel.as_ref().map_err(|error| anyhow!("{error:#}"))?;
            let server = Box::new(tcp::dial(&self.tunnel_server, DIAL_LIMIT).await?);
            connected(
                secure(server, &self.tunnel_server.host, tls).await?,
                target,
                HostHeader::WithoutPort,
                None,
            )
            .await
        };
        within(DIAL_LIMIT, "a connection", open)
            .await
            .context("through the tunnel")
    }

    /// Reads a name as `SERVICE.NAMESPACE`, whatever follows.
    async fn guest_service(&self, name: &str) -> Option<IpAddr> {
        let mut labels = name.split('.');
        let (service, namespace) = (labels.next()?, labels.next()?);
        let request =
            http::Request::get(format!("/api/v1/namespaces/{namespace}/services/{service}"));
        let client = kube_client::from_yaml(self.kubeconfig.as_ref()?, "hostplane")
            .await
            .ok()?;
        let answer = tokio::time::timeout(
            NAME_LIMIT,
            client.request_text(request.body(Vec::new()).ok()?),
        )
        .await;
        let service: Service = views::read(&answer.ok()?.ok()?.parse().ok()?);
        service.spec.cluster_ip.parse().ok()
    }

    /// `None` if it answers, and knows no address.
    async fn ask_guest_dns(&self, name: &str) -> anyhow::Result<Option<IpAddr>> {
        let server = self
            .guest_service(DNS_SERVICE)
            .await
            .context("the guest has no DNS server")?;
        for kind in [TYPE::A, TYPE::AAAA] {
            let mut query = Packet::new_query(1);
            query.set_flags(PacketFlag::RECURSION_DESIRED);
            let name = Name::new(name.trim_end_matches('.'))?;
            query
                .questions
                .push(Question::new(name, kind.into(), CLASS::IN.into(), false));
            let query = query.build_bytes_vec()?;
            let mut stream = self.through_tunnel(&Host::from(server).at(53)).await?;
            stream
                .write_all(&[&u16::try_from(query.len())?.to_be_bytes()[..], &query].concat())
                .await?;
            stream.flush().await?;
            let mut answer = vec![0; stream.read_u16().await?.into()];
            stream.read_exact(&mut answer).await?;
            for record in Packet::parse(&answer)?.answers {
                match record.rdata {
                    RData::A(a) => return Ok(Some(Ipv4Addr::from(a.address).into())),
                    RData::AAAA(aaaa) => return Ok(Some(Ipv6Addr::from(aaaa.address).into())),
                    _ => {}
                }
            }
        }
        Ok(None)
    }
}

impl Detour {
    fn new(url: &str, except: &str) -> anyhow::Result<Option<Self>> {
        let proxy = Some(url)
            .filter(|url| !url.is_empty())
            .map(str::parse)
            .transpose()?;
        Ok(proxy.map(|proxy| Self {
            proxy,
            has_tls: url.starts_with("https://"),
            except: NoProxy::new(except),
        }))
    }

    async fn lead(
        &self,
        stream: BoxStream,
        target: &Address,
        tls: &Arc<ClientConfig>,
    ) -> anyhow::Result<BoxStream> {
        if !self.has_tls {
            return Ok(self.proxy.open(stream, target).await?);
        }
        // `Proxy::open` would trust the system's authorities alone.
        let stream = secure(stream, &self.proxy.address.host, tls).await?;
        connected(
            stream,
            target,
            HostHeader::WithPort,
            self.proxy.authorization(),
        )
        .await
    }
}

async fn connected(
    stream: BoxStream,
    target: &Address,
    header: HostHeader,
    authorization: Option<String>,
) -> anyhow::Result<BoxStream> {
    let mut stream = ReadAhead::new(stream);
    connect::request(&mut stream, target, header, authorization.as_deref()).await?;
    Ok(Box::new(stream))
}

async fn secure(
    stream: BoxStream,
    host: &Host,
    tls: &Arc<ClientConfig>,
) -> anyhow::Result<BoxStream> {
    let name = ServerName::try_from(host.to_string())?;
    Ok(Box::new(
        TlsConnector::from(tls.clone())
            .connect(name, ReadAhead::new(stream))
            .await?,
    ))
}

fn tunnel_client(config: &Config) -> anyhow::Result<Arc<ClientConfig>> {
    let (client, mut roots) = (
        kinds::SECRET.named("konnectivity-client"),
        RootCertStore::empty(),
    );
    let trusted = config
        .live
        .entry(&kinds::CONFIG_MAP.named("konnectivity-ca-bundle"), "ca.crt")?;
    roots.add_parsable_certificates(certificates(&trusted));
    // The parser's own message may quote a line of the key.
    let key = PrivateKeyDer::from_pem_slice(&config.live.entry(&client, "tls.key")?).ok();
    let key = key.with_context(|| format!("tls.key of {client} is no private key in PEM"))?;
    let chain = certificates(&config.live.entry(&client, "tls.crt")?);
    Ok(Arc::new(
        tls::trusting(roots)?.with_client_auth_cert(chain, key)?,
    ))
}

fn certificates(pem: &[u8]) -> Vec<CertificateDer<'static>> {
    CertificateDer::pem_slice_iter(pem)
        .map_while(Result::ok)
        .collect()
}
