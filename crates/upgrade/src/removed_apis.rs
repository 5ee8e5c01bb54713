//! The APIs that a guest's clients use, and that the release no longer serves.
//!
//! An API server knows which release removes each of its APIs, and marks in a metric those that it has
//! been asked for since it started. So no table is kept here, but every replica has to be asked.

use std::collections::BTreeSet;
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use hostplane_api::hosted_cluster::Spec;
use hostplane_control_plane::certificates::{ADMIN_CLIENT, ROOT};
use hostplane_control_plane::controller::pods;
use hostplane_control_plane::names::API_SERVER;
use hostplane_engine::{Blocked, Lister};
use hostplane_runtime::http::client::{builder, root_cause};
use hostplane_runtime::tls;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ClientConfig, RootCertStore};

use crate::turn::{Numbers, Turn};

const METRIC: &str = "apiserver_requested_deprecated_apis{";
const TIMEOUT: Duration = Duration::from_secs(20);
/// A guest's administrator has a say in the answer, so neither its lines nor the findings grow freely.
const LONGEST_LINE: usize = 1024;
const MOST_FINDINGS: usize = 8;

/// Call this only for a cluster that has passed [`crate::checks::check`], and so owns its namespace.
pub async fn check(turn: &Turn<'_>) -> Result<(), Blocked> {
    let minor = turn.release.minor();
    let present = turn.completed().and_then(|last| Numbers::of(&last.version));
    let is_new_minor = present.is_some_and(|Numbers(present, _)| present < minor);
    if turn.spec.skip_api_check || turn.is_release_set() || !is_new_minor {
        return Ok(());
    }
    let inside = turn.inside();
    let inside = turn.home.cluster.namespace(&inside);
    let port = Spec::of(turn.hosted.json())?
        .networking
        .api_server
        .pod_port();
    let servers: Vec<_> = pods::of(inside, API_SERVER)
        .filter(pods::is_ready)
        .collect();
    if servers.is_empty() {
        return Err(Blocked::waiting("an API server to ask for the APIs in use"));
    }
    let mut scan = Scan {
        minor,
        ..Scan::default()
    };
    for pod in servers {
        let failure = || format!("cannot ask pod {} for the APIs in use", pod.name());
        let address = SocketAddr::new(
            pod.status.pod_ip.parse::<IpAddr>().with_context(failure)?,
            port,
        );
        let tls = credentials(&inside).with_context(failure)?;
        scan.ask(address, tls).await.with_context(failure)?;
    }
    match Vec::from_iter(scan.found).join(", ") {
        found if found.is_empty() => Ok(()),
        found => Err(Blocked::invalid(format!(
            "clients have used APIs that 1.{minor} removes: {found}; once they no longer do, pass --skip-api-check"
        ))),
    }
}

/// The administrator's, since the guest can neither throttle it nor take its rights.
fn credentials(objects: &dyn Lister) -> anyhow::Result<ClientConfig> {
    let mut roots = RootCertStore::empty();
    let trusted = objects.entry(&ROOT.id(), ROOT.entries.certificate)?;
    roots.add_parsable_certificates(CertificateDer::pem_slice_iter(&trusted).flatten());
    let (id, names) = (ADMIN_CLIENT.id(), ADMIN_CLIENT.entries);
    let chain = objects.entry(&id, names.certificate)?;
    let chain = CertificateDer::pem_slice_iter(&chain).flatten().collect();
    // The parser's message may quote the key.
    let key = PrivateKeyDer::from_pem_slice(&objects.entry(&id, names.key)?).ok();
    let key = key.with_context(|| format!("{id} has no private key"))?;
    Ok(tls::trusting(roots)?.with_client_auth_cert(chain, key)?)
}

/// Reads metrics as they arrive, since they are megabytes.
#[derive(Default)]
struct Scan {
    minor: u32,
    line: Vec<u8>,
    found: BTreeSet<String>,
}

impl Scan {
    async fn ask(&mut self, address: SocketAddr, tls: ClientConfig) -> anyhow::Result<()> {
        // The Service's name, for which each replica has a certificate from the cluster's own authority.
        let host = API_SERVER.0;
        let client = builder(tls)
            .no_proxy()
            .resolve(host, address)
            .timeout(TIMEOUT);
        let client = client.redirect(reqwest::redirect::Policy::none()).build()?;
        let request = client.get(format!("https://{host}:{}/metrics", address.port()));
        let failure = |error| anyhow!(root_cause(error));
        let mut response = request.send().await.map_err(failure)?;
        ensure!(
            response.status().is_success(),
            "it answers {}",
            response.status()
        );
        while let Some(chunk) = response.chunk().await.map_err(failure)? {
            self.read(&chunk);
        }
        Ok(())
    }

    fn read(&mut self, chunk: &[u8]) {
        for piece in chunk.split_inclusive(|byte| *byte == b'\n') {
            let room = LONGEST_LINE - self.line.len();
            self.line.extend_from_slice(&piece[..piece.len().min(room)]);
            if piece.ends_with(b"\n") {
                let found = self.removed().filter(|_| self.found.len() < MOST_FINDINGS);
                self.found.extend(found);
                self.line.clear();
            }
        }
    }

    /// The API of the present line, as kubectl takes it: `RESOURCE.VERSION.GROUP`.
    fn removed(&self) -> Option<String> {
        let labels = str::from_utf8(self.line.strip_prefix(METRIC.as_bytes())?).ok()?;
        let pairs = labels.split_once('}')?.0.split(',');
        let label = |name| {
            let mut pairs = pairs.clone().filter_map(|pair| pair.split_once('='));
            Some(pairs.find(|(key, _)| *key == name)?.1.trim_matches('"'))
        };
        let removed_in: u32 = label("removed_release")?.strip_prefix("1.")?.parse().ok()?;
        let name = [label("resource")?, label("version")?, label("group")?].join(".");
        (removed_in <= self.minor).then(|| name.trim_end_matches('.').into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_the_release_removes_is_found_wherever_the_chunks_end() {
        let line = |group, removed, resource| {
            format!(
                "{METRIC}group=\"{group}\",removed_release=\"{removed}\",resource=\"{resource}\",subresource=\"\",version=\"v1beta1\"}} 1\n"
            )
        };
        let text = [
            format!("# {}\n", "long ".repeat(LONGEST_LINE)),
            line("a.k8s.io", "1.34", "now"),
            line("a.k8s.io", "1.100", "later"),
            line("a.k8s.io", "", "never"),
            line("", "1.9", "earlier"),
        ];
        for size in [1, 7, 100_000] {
            let mut scan = Scan {
                minor: 34,
                ..Scan::default()
            };
            text.concat()
                .as_bytes()
                .chunks(size)
                .for_each(|chunk| scan.read(chunk));
            assert_eq!(
                Vec::from_iter(scan.found),
                ["earlier.v1beta1", "now.v1beta1.a.k8s.io"]
            );
        }
    }
}
