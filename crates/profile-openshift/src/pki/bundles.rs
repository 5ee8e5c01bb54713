//! ConfigMaps that say whom to trust.

use anyhow::Context;
use hostplane_control_plane::certificates::{self as shared, Bundle, CA, ROOT, TLS};
use hostplane_control_plane::recipes::{derived, x509};
use hostplane_engine::{Data, Inputs, ObjectId, Recipe, kinds};

use super::named_certificates;
use crate::component::Parts;
use crate::config::{Capability, Config};

/// Where OpenShift keeps the certificates in a ConfigMap.
const BUNDLE_ENTRY: &str = "ca-bundle.crt";

const ETCD_METRICS: Bundle = Bundle {
    config_map: "etcd-metrics-ca",
    signers: &[shared::ETCD_METRICS_SIGNER],
};
const CLIENTS: Bundle = Bundle {
    signers: &[
        shared::CONTROL_PLANE_SIGNER,
        shared::KUBELET_SIGNER,
        shared::ADMIN_SIGNER,
        shared::GUEST_CONFIG_SIGNER,
        shared::CLUSTER_SIGNER,
    ],
    ..shared::CLIENT_BUNDLE
};

enum Source {
    Authorities(Bundle),
    /// An entry of a ConfigMap that another operator writes once it runs.
    Later(&'static str, &'static str),
    /// A user's ConfigMap, and the field of the spec that names it.
    Users(&'static str, ObjectId),
    /// A Secret with a serving certificate: its authority if it has that, or else the certificate.
    Served(ObjectId),
}

struct Joined {
    entry: &'static str,
    sources: Vec<Source>,
}

pub fn add_authorities(config: &Config, parts: &mut Parts) {
    for bundle in [
        shared::ETCD_BUNDLE,
        ETCD_METRICS,
        shared::TUNNEL_BUNDLE,
        shared::AGGREGATOR_BUNDLE,
        shared::KUBELET_BUNDLE,
    ] {
        parts.add(x509::bundle(bundle));
    }
    let ingress = Source::Later("observed-default-ingress-cert", CA.certificate);
    let ingress = config.has(Capability::Ingress).then_some(ingress);
    // control-plane-pki-operator's signers for break-glass credentials.
    let break_glass = Some(Source::Later("total-client-ca", BUNDLE_ENTRY));
    for (bundle, later) in [(shared::ROOT_BUNDLE, ingress), (CLIENTS, break_glass)] {
        let sources = [Source::Authorities(bundle)]
            .into_iter()
            .chain(later)
            .collect();
        parts.add(derived(
            bundle.id(),
            Joined {
                entry: CA.certificate,
                sources,
            },
        ));
    }
}

/// Those with certificates that the spec brings.
pub fn add_users(config: &Config, parts: &mut Parts) {
    let bundles = [
        (
            "additionalTrustBundle.name",
            config.spec.additional_trust_bundle.as_ref(),
        ),
        (
            "configuration.proxy.trustedCA.name",
            Some(&config.spec.configuration.proxy.trusted_ca),
        ),
    ];
    let users = || {
        bundles.into_iter().filter_map(|(field, reference)| {
            Some(Source::Users(
                field,
                kinds::CONFIG_MAP.named(reference?.get()?),
            ))
        })
    };
    let mut add = |name, entry, sources| {
        parts.add(derived(
            kinds::CONFIG_MAP.named(name),
            Joined { entry, sources },
        ))
    };
    add("trusted-ca-bundle-managed", BUNDLE_ENTRY, users().collect());
    if config.has_oauth() {
        let served = [ROOT.id()]
            .into_iter()
            .chain(named_certificates(config))
            .map(Source::Served);
        add(
            "oauth-master-ca-bundle",
            CA.certificate,
            served.chain(users()).collect(),
        );
    }
}

impl Source {
    fn read(&self, inputs: &Inputs) -> anyhow::Result<Vec<u8>> {
        match self {
            Self::Authorities(bundle) => Ok(bundle
                .derive(&Data::new(), inputs)?
                .into_values()
                .flatten()
                .collect()),
            Self::Later(name, entry) => Ok(inputs
                .entry(&kinds::CONFIG_MAP.named(*name), entry)
                .unwrap_or_default()),
            Self::Users(field, id) => inputs
                .entry(id, BUNDLE_ENTRY)
                .with_context(|| format!("spec.{field}")),
            Self::Served(id) => match inputs.entry(id, CA.certificate) {
                Ok(authority) if !authority.is_empty() => Ok(authority),
                _ => inputs.entry(id, TLS.certificate),
            },
        }
    }
}

impl Recipe for Joined {
    fn derive(&self, _: &Data, inputs: &Inputs) -> anyhow::Result<Data> {
        let texts = self
            .sources
            .iter()
            .map(|source| source.read(inputs))
            .collect::<anyhow::Result<_>>()?;
        Ok([(self.entry.into(), join(texts))].into())
    }
}

/// Adds a line break only where two blocks would run together, so a takeover changes no sound bundle.
fn join(texts: Vec<Vec<u8>>) -> Vec<u8> {
    texts.into_iter().fold(Vec::new(), |mut joined, text| {
        if joined.last().is_some_and(|end| *end != b'\n')
            && text.first().is_some_and(|start| *start != b'\n')
        {
            joined.push(b'\n');
        }
        joined.extend(text);
        joined
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocks_never_share_a_line_and_nothing_else_is_added() {
        let texts = ["", "one", "two\n", "three", "", "\nfour", ""].map(Vec::from);
        assert_eq!(join(texts.into()), b"one\ntwo\nthree\nfour");
    }
}
