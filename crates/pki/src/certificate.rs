//! What authorities and leaves share: reading a certificate, and the start of a new one.

use std::time::Duration;

use jiff::Timestamp;
use rcgen::{CertificateParams, DistinguishedName, DnType, KeyPair, KeyUsagePurpose, SerialNumber};
use time::OffsetDateTime;
use x509_parser::prelude::{ASN1Time, FromDer, X509Certificate};

use crate::{Error, Style, key};

/// A new certificate is valid from this long ago, so a node whose clock is behind accepts it.
pub(crate) const BACKDATE: Duration = Duration::from_mins(5);

/// The first certificate of a PEM text.
pub(crate) struct Der(Vec<u8>);

impl Der {
    pub(crate) fn from_pem(text: &str) -> Result<Self, Error> {
        let block = pem::parse(text).map_err(|_| Error::UnreadableCertificate)?;
        Ok(Self(block.into_contents()))
    }

    pub(crate) fn parse(&self) -> Result<X509Certificate<'_>, Error> {
        X509Certificate::from_der(&self.0)
            .map(|(_, certificate)| certificate)
            .map_err(|_| Error::UnreadableCertificate)
    }
}

/// When the first certificate of a PEM text expires.
pub fn expiry(certificate: &str) -> Result<Timestamp, Error> {
    Ok(timestamp(
        Der::from_pem(certificate)?.parse()?.validity().not_after,
    ))
}

/// The common name of the first certificate of a PEM text, which Kubernetes takes for the user's name.
pub fn common_name(certificate: &str) -> Result<String, Error> {
    let der = Der::from_pem(certificate)?;
    let parsed = der.parse()?;
    let name = parsed.subject().iter_common_name().next();
    let name = name.and_then(|name| name.as_str().ok());
    name.map(Into::into).ok_or(Error::UnreadableCertificate)
}

pub(crate) fn key_of(certificate: &X509Certificate, key_pem: &str) -> Result<KeyPair, Error> {
    let key = key::parse(key_pem)?;
    if certificate.public_key().subject_public_key.data != key.public_key_raw() {
        return Err(Error::KeyMismatch);
    }
    Ok(key)
}

pub(crate) fn timestamp(time: ASN1Time) -> Timestamp {
    // "Never expires" is written as the last second of 9999, which is past jiff's range.
    Timestamp::from_second(time.timestamp()).unwrap_or(Timestamp::MAX)
}

/// `group` is the part of the subject beside the common name.
pub(crate) fn params(
    style: Style,
    common_name: &str,
    group: Option<(DnType, &str)>,
    now: Timestamp,
    validity: Duration,
) -> Result<CertificateParams, Error> {
    let date = |time: Result<Timestamp, jiff::Error>| {
        time.ok()
            .and_then(|time| OffsetDateTime::from_unix_timestamp(time.as_second()).ok())
            .ok_or(Error::ValidityOutOfRange)
    };
    let serial = u64::from_be_bytes(key::random_bytes()?) >> 1;

    let mut params = CertificateParams::default();
    params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
    let mut subject: Vec<_> = [(DnType::CommonName, common_name)]
        .into_iter()
        .chain(group)
        .collect();
    match style {
        Style::Kubernetes => params.not_before = date(now.checked_sub(BACKDATE))?,
        Style::HyperShift => {
            params.not_before = date(Ok(now))?;
            params.key_usages.push(KeyUsagePurpose::KeyEncipherment);
            subject.reverse();
        }
    }
    params.not_after = date(now.checked_add(validity))?;
    params.serial_number = Some(SerialNumber::from(serial.max(1)));
    params.distinguished_name = DistinguishedName::new();
    for (attribute, value) in subject {
        params.distinguished_name.push(attribute, value);
    }
    Ok(params)
}
