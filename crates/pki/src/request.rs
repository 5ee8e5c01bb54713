use rcgen::{CertificateParams, DistinguishedName, DnType};

use crate::{Error, Style, key};

/// A new key, and the request for its certificate, both in PEM. Not `Debug`, so that it cannot reach a log.
pub struct SigningRequest {
    pub request: String,
    pub key: String,
}

impl SigningRequest {
    pub fn new(common_name: &str, organization: &str) -> Result<Self, Error> {
        let mut params = CertificateParams::default();
        params.distinguished_name = DistinguishedName::new();
        params
            .distinguished_name
            .push(DnType::OrganizationName, organization);
        params
            .distinguished_name
            .push(DnType::CommonName, common_name);
        let (pair, key) = key::generate(Style::Kubernetes)?;
        let request = params.serialize_request(&pair)?.pem()?;
        Ok(Self { request, key })
    }
}
