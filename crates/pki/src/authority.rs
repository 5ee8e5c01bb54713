use std::time::Duration;

use jiff::Timestamp;
use rcgen::{
    BasicConstraints, CertificateParams, DnType, IsCa, Issuer, KeyIdMethod, KeyPair,
    KeyUsagePurpose, PublicKeyData, SubjectPublicKeyInfo,
};
use x509_parser::prelude::{ParsedExtension, X509Certificate};

use crate::certificate::{self, Der};
use crate::{Credential, Error, Leaf, Style, key, proofs, subject};

const VALIDITY: Duration = Duration::from_hours(10 * 365 * 24);

/// A certificate authority whose key is known to match its certificate.
pub struct Authority {
    credential: Credential,
    certificate: Der,
    begins: Timestamp,
    expires: Timestamp,
}

impl Authority {
    /// Makes a self-signed authority that lasts ten years.
    pub fn generate(common_name: &str, unit: &str, now: Timestamp) -> Result<Self, Error> {
        Self::lasting(VALIDITY, common_name, unit, now)
    }

    pub fn generate_in(
        style: Style,
        common_name: &str,
        unit: &str,
        now: Timestamp,
    ) -> Result<Self, Error> {
        Self::self_signed(style, VALIDITY, common_name, unit, now)
    }

    pub fn lasting(
        validity: Duration,
        common_name: &str,
        unit: &str,
        now: Timestamp,
    ) -> Result<Self, Error> {
        Self::self_signed(Style::Kubernetes, validity, common_name, unit, now)
    }

    fn self_signed(
        style: Style,
        validity: Duration,
        common_name: &str,
        unit: &str,
        now: Timestamp,
    ) -> Result<Self, Error> {
        let unit = Some((DnType::OrganizationalUnitName, unit));
        let mut params = certificate::params(style, common_name, unit, now, validity)?;
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.key_usages.push(KeyUsagePurpose::KeyCertSign);
        let (pair, key) = key::generate(style)?;
        Self::load(Credential {
            certificate: params.self_signed(&pair)?.pem(),
            key,
        })
    }

    pub fn load(credential: Credential) -> Result<Self, Error> {
        let der = Der::from_pem(&credential.certificate)?;
        let parsed = der.parse()?;
        if !parsed.is_ca() {
            return Err(Error::NotAnAuthority);
        }
        let expires = certificate::timestamp(parsed.validity().not_after);
        let authority = Self {
            begins: certificate::timestamp(parsed.validity().not_before),
            expires,
            certificate: der,
            credential,
        };
        let Credential { certificate, key } = &authority.credential;
        proofs::once(&["can issue", certificate, key], || {
            authority.issuer().map(drop)
        })?;
        Ok(authority)
    }

    pub fn credential(&self) -> &Credential {
        &self.credential
    }

    pub fn begins(&self) -> Timestamp {
        self.begins
    }

    pub fn expires(&self) -> Timestamp {
        self.expires
    }

    /// What HyperShift notes on a leaf to tell its authority by. Nothing trusts it.
    pub fn fingerprint(&self) -> String {
        format!(
            "{:x}",
            md5::compute([&*self.credential.certificate, &self.credential.key].concat())
        )
    }

    /// Makes a new key and a certificate for it.
    pub fn issue(
        &self,
        leaf: &Leaf,
        validity: Duration,
        now: Timestamp,
    ) -> Result<Credential, Error> {
        let (pair, key) = key::generate(leaf.style)?;
        let certificate = self.sign(leaf, &pair, validity, now)?;
        Ok(Credential { certificate, key })
    }

    /// Makes a certificate for a key that somebody else holds. Of that, it takes the public half in PEM.
    pub fn certify(
        &self,
        leaf: &Leaf,
        public_key: &str,
        validity: Duration,
        now: Timestamp,
    ) -> Result<String, Error> {
        let key = SubjectPublicKeyInfo::from_pem(public_key);
        self.sign(
            leaf,
            &key.map_err(|_| Error::UnreadablePublicKey)?,
            validity,
            now,
        )
    }

    fn sign(
        &self,
        leaf: &Leaf,
        key: &impl PublicKeyData,
        validity: Duration,
        now: Timestamp,
    ) -> Result<String, Error> {
        let (params, issuer) = (leaf.params(now, validity)?, self.issuer()?);
        let mut der = params.signed_by(key, &issuer)?.der().to_vec();
        if leaf.organizations.len() > 1 {
            der = subject::replace(&der, &leaf.common_name, &leaf.organizations, issuer.key())?;
        }
        Ok(key::encode("CERTIFICATE", der))
    }

    /// A certificate for the name and key of `successor`. A server that sends it along is accepted by
    /// whoever trusts only this authority.
    pub fn cross_sign(&self, successor: &Self) -> Result<String, Error> {
        let (own, next) = (self.certificate.parse()?, successor.certificate.parse()?);
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        params.use_authority_key_identifier_extension = true;
        params.not_before = next.validity().not_before.to_datetime();
        params.not_after = own.validity().not_after.to_datetime();
        params.serial_number = Some(next.raw_serial().to_vec().into());
        self.vouch_for(&next, params)
    }

    /// Signs `params` with the subject and key of another authority.
    pub(crate) fn vouch_for(
        &self,
        other: &X509Certificate,
        mut params: CertificateParams,
    ) -> Result<String, Error> {
        for extension in other.extensions() {
            if let ParsedExtension::SubjectKeyIdentifier(id) = extension.parsed_extension() {
                params.key_identifier_method = KeyIdMethod::PreSpecified(id.0.into());
            }
        }
        let signer = self.issuer()?;
        let key = SubjectPublicKeyInfo::from_der(other.public_key().raw)?;
        let unnamed = params.signed_by(&key, &signer)?;
        let der =
            subject::sign_again(unnamed.der(), other.subject().as_raw().into(), signer.key())?;
        Ok(key::encode("CERTIFICATE", der))
    }

    /// Whether the first certificate of a PEM text is from this authority.
    pub fn has_signed(&self, certificate: &str) -> bool {
        Der::from_pem(certificate).is_ok_and(|der| der.parse().is_ok_and(|leaf| self.signed(&leaf)))
    }

    pub(crate) fn signed(&self, leaf: &X509Certificate) -> bool {
        self.certificate
            .parse()
            .is_ok_and(|own| leaf.verify_signature(Some(own.public_key())).is_ok())
    }

    pub(crate) fn issuer(&self) -> Result<Issuer<'static, KeyPair>, Error> {
        let key = certificate::key_of(&self.certificate.parse()?, &self.credential.key)?;
        Ok(Issuer::from_ca_cert_pem(&self.credential.certificate, key)?)
    }
}
