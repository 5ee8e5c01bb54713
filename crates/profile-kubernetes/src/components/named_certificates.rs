//! The API server's copies of the user's own serving certificates.
//!
//! It reloads these, and never the user's Secrets. So a broken renewal leaves the last good one in use, and
//! workers, which trust only our authority for certain, accept the one for the published host.

use anyhow::{Context, ensure};
use hostplane_control_plane::certificates::{CA, ROOT, TLS};
use hostplane_control_plane::recipes::succession::cross_certificates;
use hostplane_control_plane::recipes::x509::load_signer;
use hostplane_control_plane::recipes::{derived, entries, text};
use hostplane_engine::{Component, ComponentName, Data, Inputs, ObjectId, Recipe, kinds};
use hostplane_pki::ServingChain;

use super::infrastructure::{self, Entrance};
use super::{Observed, pki};
use crate::Config;

pub const NAME: ComponentName = ComponentName("named-certificates");
/// The index in the spec follows.
pub const COPY: &str = "kas-named-crt-";

pub fn copy(index: impl std::fmt::Display) -> ObjectId {
    kinds::SECRET.named(format!("{COPY}{index}"))
}

/// `plan` strikes out those that are in use.
pub fn former_copies(observed: &Observed) -> Vec<ObjectId> {
    observed.named_certificates.iter().map(copy).collect()
}

pub fn plan(config: &Config, observed: &Observed) -> Option<Component> {
    let mut component = Component {
        needs: vec![infrastructure::NAME, pki::NAME],
        ..Component::new(NAME)
    };
    let mut published = Entrance::ApiServer.hosts(&mut component, observed);
    published.retain(|_| !config.annotations.user_manages_pki);
    for (index, (source, names)) in config.named_certificates().enumerate() {
        component.add(derived(
            copy(index),
            Served {
                source,
                names: names.into(),
                published: published.clone(),
            },
        ));
    }
    Some(component).filter(|component| !component.objects.is_empty())
}

struct Served {
    source: ObjectId,
    /// Empty for those in the certificate.
    names: Vec<String>,
    /// The hosts by which workers know the API server.
    published: Vec<String>,
}

impl Recipe for Served {
    fn derive(&self, current: &Data, inputs: &Inputs) -> anyhow::Result<Data> {
        let (id, source) = (&self.source, inputs.data(&self.source)?);
        let key = text(&source, TLS.key)?;
        let chain = ServingChain::new(&text(&source, TLS.certificate)?, &key)
            .with_context(|| id.to_string())?;
        let names = if self.names.is_empty() {
            chain.names()?
        } else {
            self.names.clone()
        };
        let [others, served] = [(&source, CA), (current, TLS)]
            .map(|(data, entries)| text(data, entries.certificate).unwrap_or_default());
        let covered = |host: &str, names: &[String]| names.iter().any(|name| covers(name, host));
        let certificates = match self.published.iter().find(|host| covered(host, &names)) {
            // Only the user's own clients meet it, so it need not hold up the API server.
            None if served.is_empty() || served == chain.to_pem() => chain.to_pem(),
            None => {
                chain
                    .check_serves(inputs.now)
                    .with_context(|| id.to_string())?;
                chain.to_pem()
            }
            Some(host) => {
                let signed = || {
                    ensure!(
                        covered(host, &chain.names()?),
                        "the certificate lacks that name"
                    );
                    chain.check_serves(inputs.now)?;
                    let to_former = cross_certificates(&inputs.data(&ROOT.id())?);
                    let served = served.strip_suffix(&to_former).unwrap_or_default();
                    Ok(
                        chain.cross_signed(&load_signer(ROOT, inputs)?, &others, served)?
                            + &to_former,
                    )
                };
                signed().with_context(|| format!("workers could not verify {host} with {id}"))?
            }
        };
        Ok(entries([(TLS.certificate, &certificates), (TLS.key, &key)]))
    }
}

/// A client that dials an address names no server, and always gets our own certificate.
fn covers(name: &str, host: &str) -> bool {
    let is_below = |domain: &str| {
        host.split_once('.')
            .is_some_and(|(_, parent)| parent.eq_ignore_ascii_case(domain))
    };
    host.parse::<std::net::IpAddr>().is_err()
        && (name.eq_ignore_ascii_case(host) || name.strip_prefix("*.").is_some_and(is_below))
}
