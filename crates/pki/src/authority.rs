use std::time::Duration;

use jiff::Timestamp;
use rcgen::{BasicConstraints, DnType, IsCa, Issuer, KeyPair, KeyUsagePurpose};
use x509_parser::prelude::X509Certificate;

use crate::certificate::{self, Der};
use crate::{Credential, Error, Leaf, key};

const VALIDITY: Duration = Duration::from_hours(10 * 365 * 24);

/// A certificate authority whose key is known to match its certificate.
pub struct Authority {
    credential: Credential,
    certificate: Der,
    issuer: Issuer<'static, KeyPair>,
    expires: Timestamp,
}

impl Authority {
    /// Makes a self-signed authority that lasts ten years.
    pub fn generate(common_name: &str, unit: &str, now: Timestamp) -> Result<Self, Error> {
        Self::lasting(VALIDITY, common_name, unit, now)
    }

    pub fn lasting(validity: Duration, common_name: &str, unit: &str, now: Timestamp) -> Result<Self, Error> {
        let mut params = certificate::params(common_name, now, validity)?;
        params.distinguished_name.push(DnType::OrganizationalUnitName, unit);
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature, KeyUsagePurpose::KeyCertSign];
        let key = key::generate()?;
        Self::load(Credential { certificate: params.self_signed(&key)?.pem(), key: key.serialize_pem() })
    }

    pub fn load(credential: Credential) -> Result<Self, Error> {
        let der = Der::from_pem(&credential.certificate)?;
        let parsed = der.parse()?;
        if !parsed.is_ca() {
            return Err(Error::NotAnAuthority);
        }
        let key = certificate::key_of(&parsed, &credential.key)?;
        Ok(Self {
            expires: certificate::timestamp(parsed.validity().not_after),
            issuer: Issuer::from_ca_cert_pem(&credential.certificate, key)?,
            certificate: der,
            credential,
        })
    }

    pub fn credential(&self) -> &Credential {
        &self.credential
    }

    pub fn expires(&self) -> Timestamp {
        self.expires
    }

    /// Makes a new key and a certificate for it.
    pub fn issue(&self, leaf: &Leaf, validity: Duration, now: Timestamp) -> Result<Credential, Error> {
        let key = key::generate()?;
        Ok(Credential {
            certificate: leaf.params(now, validity)?.signed_by(&key, &self.issuer)?.pem(),
            key: key.serialize_pem(),
        })
    }

    pub(crate) fn signed(&self, leaf: &X509Certificate) -> bool {
        self.certificate.parse().is_ok_and(|own| leaf.verify_signature(Some(own.public_key())).is_ok())
    }
}
