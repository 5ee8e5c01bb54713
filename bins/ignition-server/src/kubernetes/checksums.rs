//! The `.sha256` files beside a worker's downloads.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use hostplane_ignition::Download;
use hostplane_runtime::http::client::{builder, read_body};
use hostplane_runtime::{tls, trust};
use parking_lot::Mutex;
use rustls::RootCertStore;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use tokio::sync::OnceCell;
use url::{Position, Url};

const DEADLINE: Duration = Duration::from_secs(10);
const MAX_FILE_BYTES: usize = 4096;
const MAX_REMEMBERED: usize = 256;

/// A released file never changes, so each sum is fetched once, however many pools wait for it.
#[derive(Default)]
pub struct Checksums(Mutex<BTreeMap<String, Arc<OnceCell<String>>>>);

impl Checksums {
    /// Sets the hash of each download. `bundle` holds more authorities, in PEM.
    pub async fn fill(
        &self,
        [a, b]: [&mut Download; 2],
        bundle: Option<&str>,
    ) -> anyhow::Result<()> {
        let trusted = Trusted {
            bundle: bundle.unwrap_or_default(),
            all: OnceLock::new(),
        };
        let sums = tokio::join!(self.of(&a.url, &trusted), self.of(&b.url, &trusted));
        (a.sha256, b.sha256) = (sums.0?, sums.1?);
        Ok(())
    }

    async fn of(&self, download: &str, trusted: &Trusted<'_>) -> anyhow::Result<String> {
        let url = Url::parse(&format!("{download}.sha256")).ok();
        let url = url.filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.context(
            "the base URL of the kubelet or of the CNI plug-ins is no http or https URL",
        )?;
        let cell = {
            let mut cells = self.0.lock();
            if cells.len() >= MAX_REMEMBERED && !cells.contains_key(download) {
                cells.clear();
            }
            cells.entry(download.into()).or_default().clone()
        };
        let sum =
            tokio::time::timeout(DEADLINE, cell.get_or_try_init(|| fetch(&url, trusted))).await;
        let sum = sum.unwrap_or_else(|_| Err(anyhow!("no answer within {DEADLINE:?}")));
        // Without a password.
        let place = &url[Position::BeforeHost..Position::AfterPath];
        sum.cloned()
            .with_context(|| format!("cannot fetch {}://{place}", url.scheme()))
    }
}

/// Reading the system's authorities costs more than a request, so it is done late, and once for a build.
struct Trusted<'a> {
    bundle: &'a str,
    all: OnceLock<Arc<RootCertStore>>,
}

impl Trusted<'_> {
    fn authorities(&self) -> Arc<RootCertStore> {
        let read = || {
            let mut all = trust::authorities(&[trust::POD_BUNDLE]);
            all.add_parsable_certificates(
                CertificateDer::pem_slice_iter(self.bundle.as_bytes()).map_while(Result::ok),
            );
            all.into()
        };
        self.all.get_or_init(read).clone()
    }
}

async fn fetch(url: &Url, trusted: &Trusted<'_>) -> anyhow::Result<String> {
    let tls = tls::trusting(trusted.authorities())?.with_no_client_auth();
    // The sum is all that vouches for the program, so a redirect must not lead it off TLS.
    let client = builder(tls).https_only(url.scheme() == "https");
    let client = client.user_agent(crate::USER_AGENT).build()?;

    let mut response = client
        .get(url.clone())
        .send()
        .await
        .map_err(reqwest::Error::without_url)?;
    ensure!(
        response.status().is_success(),
        "the answer is {}",
        response.status()
    );
    let file = read_body(&mut response, MAX_FILE_BYTES).await?;
    let file = file.with_context(|| format!("it is larger than {MAX_FILE_BYTES} bytes"))?;
    let text = String::from_utf8_lossy(&file);
    let is_sum =
        |word: &&str| word.len() == 64 && word.bytes().all(|byte| byte.is_ascii_hexdigit());
    let sum = text
        .split_whitespace()
        .next()
        .filter(is_sum)
        .context("it does not begin with a SHA-256 in hex")?;
    Ok(sum.to_ascii_lowercase())
}
