//! A user's own serving certificate, made acceptable to clients that trust only the cluster's authority.
//!
//! Workers keep the kubeconfig with which they joined, so they cannot follow a renewal through another
//! issuer. The cluster's authority therefore cross-signs that issuer, for the certificate's own names
//! alone, and the server sends this with its chain. Clients that trust the issuer ignore it.

use std::net::IpAddr;

use jiff::Timestamp;
use rcgen::{
    BasicConstraints, CertificateParams, CidrSubnet, ExtendedKeyUsagePurpose, GeneralSubtree, IsCa,
    KeyUsagePurpose, NameConstraints,
};
use x509_parser::prelude::{FromDer, GeneralName, X509Certificate};

use crate::{Authority, Error, certificate, key};

const CLOCK_SKEW_SECONDS: i64 = 60;

/// The leaf first.
pub struct ServingChain(Vec<Vec<u8>>);

impl ServingChain {
    /// Fails unless `key` is the leaf's.
    pub fn new(certificates: &str, key: &str) -> Result<Self, Error> {
        let chain = Self(blocks(certificates)?);
        // `openssl ecparam` puts the curve before the key.
        let keys = pem::parse_many(key).map_err(|_| Error::UnreadableKey)?;
        let key = keys
            .iter()
            .find(|block| block.tag().ends_with("PRIVATE KEY"))
            .ok_or(Error::UnreadableKey)?;
        certificate::key_of(&chain.leaf()?, &pem::encode(key))?;
        Ok(chain)
    }

    /// The host names of the leaf, wildcards included.
    pub fn names(&self) -> Result<Vec<String>, Error> {
        Ok(alternative_names(&self.leaf()?).0)
    }

    pub fn check_serves(&self, now: Timestamp) -> Result<(), Error> {
        check_serves(self.0.first().ok_or(Error::UnreadableCertificate)?, now)
    }

    pub fn to_pem(&self) -> String {
        self.0
            .iter()
            .map(|der| key::encode("CERTIFICATE", der.clone()))
            .collect()
    }

    /// The chain in PEM, with a cross-certificate at its end. The leaf's issuer is in the chain or among
    /// `others`. If `current` is such a text for this chain, it is returned as it is.
    pub fn cross_signed(
        &self,
        authority: &Authority,
        others: &str,
        current: &str,
    ) -> Result<String, Error> {
        let own = self.to_pem();
        let is_ours = |text: &str| matches!(blocks(text).as_deref(), Ok([der]) if parse(der).is_ok_and(|cross| authority.signed(&cross)));
        if current.strip_prefix(&own).is_some_and(is_ours) {
            return Ok(current.into());
        }
        let (leaf, others) = (self.leaf()?, blocks(others).unwrap_or_default());
        let candidates = self
            .0
            .iter()
            .chain(&others)
            .filter_map(|der| parse(der).ok());
        let mut issuers =
            candidates.filter(|issuer| issuer.subject().as_raw() == leaf.issuer().as_raw());
        let issuer =
            issuers.find(|issuer| leaf.verify_signature(Some(issuer.public_key())).is_ok());
        let issuer = issuer.ok_or(Error::UnknownIssuer)?;

        Ok(own + &authority.vouch_for(&issuer, cross_certificate(&leaf))?)
    }

    fn leaf(&self) -> Result<X509Certificate<'_>, Error> {
        parse(self.0.first().ok_or(Error::UnreadableCertificate)?)
    }
}

/// Fails if clients would refuse this certificate, in DER, at `now`, whatever they trust.
pub fn check_serves(leaf: &[u8], now: Timestamp) -> Result<(), Error> {
    let leaf = parse(leaf)?;
    let (validity, usage) = (leaf.validity(), leaf.extended_key_usage().ok().flatten());
    let period =
        validity.not_before.timestamp() - CLOCK_SKEW_SECONDS..=validity.not_after.timestamp();
    if !period.contains(&now.as_second()) {
        return Err(Error::OutOfDate);
    }
    if usage.is_some_and(|usage| !usage.value.server_auth && !usage.value.any) {
        return Err(Error::NotForServers);
    }
    Ok(())
}

/// The host names and addresses in the first certificate of a PEM text.
pub fn served_names(certificate: &str) -> Result<Vec<String>, Error> {
    let der = certificate::Der::from_pem(certificate)?;
    let (mut names, addresses) = alternative_names(&der.parse()?);
    names.extend(addresses.iter().map(ToString::to_string));
    Ok(names)
}

/// Like Go, this skips blocks of other kinds.
fn blocks(text: &str) -> Result<Vec<Vec<u8>>, Error> {
    let all = pem::parse_many(text).map_err(|_| Error::UnreadableCertificate)?;
    Ok(all
        .into_iter()
        .filter(|block| block.tag() == "CERTIFICATE")
        .map(pem::Pem::into_contents)
        .collect())
}

fn parse(der: &[u8]) -> Result<X509Certificate<'_>, Error> {
    X509Certificate::from_der(der)
        .map(|(_, parsed)| parsed)
        .map_err(|_| Error::UnreadableCertificate)
}

fn alternative_names(leaf: &X509Certificate) -> (Vec<String>, Vec<IpAddr>) {
    let (mut hosts, mut addresses) = (Vec::new(), Vec::new());
    let extension = leaf.subject_alternative_name().ok().flatten();
    for name in extension
        .iter()
        .flat_map(|extension| &extension.value.general_names)
    {
        match name {
            GeneralName::DNSName(host) => hosts.push(host.to_ascii_lowercase()),
            GeneralName::IPAddress(bytes) => {
                addresses.extend(<[u8; 4]>::try_from(*bytes).map(IpAddr::from));
                addresses.extend(<[u8; 16]>::try_from(*bytes).map(IpAddr::from));
            }
            _ => {}
        }
    }
    (hosts, addresses)
}

/// It lasts as long as the leaf. A public issuer signs for anybody, hence the constraints.
fn cross_certificate(leaf: &X509Certificate) -> CertificateParams {
    let (hosts, mut addresses) = alternative_names(leaf);
    // A kind of name that is not listed would be free of constraints.
    addresses.extend([IpAddr::from([0; 4]), IpAddr::from([0; 16])]);
    let hosts = hosts
        .iter()
        .map(|host| host.trim_start_matches("*."))
        .chain(["invalid"]);
    let single = |ip: IpAddr| CidrSubnet::from_addr_prefix(ip, if ip.is_ipv4() { 32 } else { 128 });
    let permitted_subtrees = hosts
        .map(|host| GeneralSubtree::DnsName(host.into()))
        .chain(
            addresses
                .into_iter()
                .map(|ip| GeneralSubtree::IpAddress(single(ip))),
        )
        .collect();

    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
    params.name_constraints = Some(NameConstraints {
        permitted_subtrees,
        excluded_subtrees: Vec::new(),
    });
    params.not_before = leaf.validity().not_before.to_datetime();
    params.not_after = leaf.validity().not_after.to_datetime();
    params.serial_number = Some(leaf.raw_serial().to_vec().into());
    params
}
