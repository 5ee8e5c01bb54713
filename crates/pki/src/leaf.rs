use std::collections::BTreeSet;
use std::net::IpAddr;
use std::time::Duration;

use jiff::Timestamp;
use rcgen::{CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, SanType};
use x509_parser::prelude::{GeneralName, X509Certificate};

use crate::certificate::{self, BACKDATE, Der};
use crate::{Authority, Credential, Error, Style, key, proofs};

/// What a leaf certificate must say.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Leaf {
    pub common_name: String,
    /// Kubernetes reads these as the client's groups.
    pub organizations: Vec<String>,
    pub usage: Usage,
    /// In HyperShift's style a name that is here twice is written twice, since its operator counts them.
    pub names: Vec<AltName>,
    pub style: Style,
    /// Keep a certificate that lists its addresses as DNS names.
    pub accepts_addresses_as_names: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Usage {
    Client,
    Server,
    ClientAndServer,
    /// The certificate names no extended usage.
    Unrestricted,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum AltName {
    Dns(String),
    Ip(IpAddr),
}

impl From<&str> for AltName {
    fn from(host: &str) -> Self {
        host.parse()
            .map_or_else(|_| Self::Dns(host.to_owned()), Self::Ip)
    }
}

/// How long leaves last, and how early they are replaced.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Lifetime {
    pub validity: Duration,
    /// Renew when this fraction of the validity remains. Without it: 30 days or a third,
    /// whichever is shorter.
    pub renew_at_fraction: Option<f64>,
}

impl Default for Lifetime {
    fn default() -> Self {
        Self {
            validity: Duration::from_hours(365 * 24),
            renew_at_fraction: None,
        }
    }
}

impl Lifetime {
    /// How long before its end a leaf is replaced.
    pub fn renewal_margin(&self) -> Duration {
        self.renew_at_fraction
            .and_then(|part| Duration::try_from_secs_f64(self.validity.as_secs_f64() * part).ok())
            .unwrap_or_else(|| Duration::from_hours(30 * 24).min(self.validity / 3))
    }
}

/// Why a leaf has to be issued again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Renewal {
    #[error("it cannot be read, or its key does not match")]
    Broken,
    #[error("its authority did not sign it")]
    OtherAuthority,
    #[error("its subject, names or usage differ")]
    Changed,
    #[error("the configured lifetime differs")]
    OtherLifetime,
    #[error("it expires soon")]
    Expiring,
}

impl Leaf {
    pub fn new(common_name: &str, organization: &str, usage: Usage) -> Self {
        Self {
            common_name: common_name.to_owned(),
            organizations: vec![organization.to_owned()],
            usage,
            names: Vec::new(),
            style: Style::Kubernetes,
            accepts_addresses_as_names: false,
        }
    }

    /// Adds DNS names and IP addresses, each as what it is.
    #[must_use]
    pub fn for_hosts(mut self, hosts: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        self.names
            .extend(hosts.into_iter().map(|host| AltName::from(host.as_ref())));
        self
    }

    /// Succeeds while `current` can stay as it is.
    pub fn check(
        &self,
        current: &Credential,
        authority: &Authority,
        lifetime: &Lifetime,
        now: Timestamp,
    ) -> Result<(), Renewal> {
        let der = Der::from_pem(&current.certificate).map_err(|_| Renewal::Broken)?;
        let parsed = der.parse().map_err(|_| Renewal::Broken)?;
        let claim = [
            "issued",
            &current.certificate,
            &current.key,
            &authority.credential().certificate,
        ];
        proofs::once(&claim, || {
            certificate::key_of(&parsed, &current.key).map_err(|_| Renewal::Broken)?;
            authority
                .signed(&parsed)
                .then_some(())
                .ok_or(Renewal::OtherAuthority)
        })?;
        let has_fit_key = self.style == Style::Kubernetes || current.key.contains(key::PKCS1_LABEL);
        if !has_fit_key || self.describes(&parsed) != Some(true) {
            return Err(Renewal::Changed);
        }

        let starts = certificate::timestamp(parsed.validity().not_before);
        let expires = certificate::timestamp(parsed.validity().not_after);
        // Other issuers do not backdate, and certificates count whole seconds.
        let span = expires.duration_since(starts).unsigned_abs();
        let same = |wanted: Duration| span.abs_diff(wanted) <= Duration::from_secs(1);
        if !same(lifetime.validity) && !same(lifetime.validity.saturating_add(BACKDATE)) {
            return Err(Renewal::OtherLifetime);
        }
        let remaining = Duration::try_from(expires.duration_since(now)).unwrap_or_default();
        if remaining <= lifetime.renewal_margin() {
            return Err(Renewal::Expiring);
        }
        Ok(())
    }

    /// `None` if the certificate says something that no leaf does.
    fn describes(&self, certificate: &X509Certificate) -> Option<bool> {
        let subject = certificate.subject();
        let usages = certificate.extended_key_usage().ok()?;
        let usage = match usages.map(|usages| (usages.value.client_auth, usages.value.server_auth))
        {
            None => Usage::Unrestricted,
            Some((true, true)) => Usage::ClientAndServer,
            Some((true, false)) => Usage::Client,
            Some((false, true)) => Usage::Server,
            Some((false, false)) => return None,
        };
        let organizations: BTreeSet<_> = subject
            .iter_organization()
            .map(|name| name.as_str().ok())
            .collect::<Option<_>>()?;
        let names = alt_names(certificate)?.into_iter().map(|name| match name {
            AltName::Dns(name) if self.accepts_addresses_as_names => AltName::from(name.as_str()),
            name => name,
        });
        Some(
            subject.iter_common_name().next()?.as_str().ok()? == self.common_name
                && organizations == self.organizations.iter().map(String::as_str).collect()
                && usage == self.usage
                && names.collect::<BTreeSet<_>>() == self.names.iter().cloned().collect(),
        )
    }

    pub(crate) fn params(
        &self,
        now: Timestamp,
        validity: Duration,
    ) -> Result<CertificateParams, Error> {
        use ExtendedKeyUsagePurpose::{ClientAuth, ServerAuth};

        let organization = self
            .organizations
            .first()
            .map(|name| (DnType::OrganizationName, name.as_str()));
        let mut params =
            certificate::params(self.style, &self.common_name, organization, now, validity)?;
        params.is_ca = IsCa::ExplicitNoCa;
        params.use_authority_key_identifier_extension = true;

        params.extended_key_usages = match self.usage {
            Usage::Client => vec![ClientAuth],
            Usage::Server => vec![ServerAuth],
            Usage::ClientAndServer => vec![ClientAuth, ServerAuth],
            Usage::Unrestricted => Vec::new(),
        };
        let mut names: Vec<_> = self.names.iter().collect();
        names.sort();
        if self.style == Style::Kubernetes {
            names.dedup();
        }
        for name in names {
            params.subject_alt_names.push(match name {
                AltName::Dns(name) => SanType::DnsName(name.as_str().try_into()?),
                AltName::Ip(address) => SanType::IpAddress(*address),
            });
        }
        Ok(params)
    }
}

fn alt_names(certificate: &X509Certificate) -> Option<Vec<AltName>> {
    let extension = certificate.subject_alternative_name().ok()?;
    extension
        .iter()
        .flat_map(|extension| &extension.value.general_names)
        .map(alt_name)
        .collect()
}

fn alt_name(name: &GeneralName) -> Option<AltName> {
    match *name {
        GeneralName::DNSName(name) => Some(AltName::Dns(name.to_owned())),
        GeneralName::IPAddress(bytes) => <[u8; 4]>::try_from(bytes)
            .map(IpAddr::from)
            .or_else(|_| <[u8; 16]>::try_from(bytes).map(IpAddr::from))
            .ok()
            .map(AltName::Ip),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const START: Timestamp = Timestamp::constant(1_800_000_000, 0);

    fn days(count: u64) -> Duration {
        Duration::from_hours(24 * count)
    }

    fn authority() -> Authority {
        Authority::generate("root-ca", "test", START).unwrap()
    }

    fn server() -> Leaf {
        Leaf::new("api", "kubernetes", Usage::Server).for_hosts(["api.test", "10.0.0.1", "fd00::1"])
    }

    #[test]
    fn a_leaf_is_kept_until_its_renewal_margin() {
        let authority = authority();
        for (validity, renew_at_fraction, last_kept) in
            [(365, None, 334), (9, None, 5), (100, Some(0.5), 49)]
        {
            let lifetime = Lifetime {
                validity: days(validity),
                renew_at_fraction,
            };
            let issued = authority
                .issue(&server(), lifetime.validity, START)
                .unwrap();
            let on_day = |day| server().check(&issued, &authority, &lifetime, START + days(day));
            assert_eq!(on_day(0), Ok(()));
            assert_eq!(on_day(last_kept), Ok(()));
            assert_eq!(on_day(last_kept + 1), Err(Renewal::Expiring));
            assert_eq!(on_day(validity + 1), Err(Renewal::Expiring));
        }
    }

    #[test]
    fn every_kind_of_difference_asks_for_a_new_leaf() {
        let (signer, lifetime) = (authority(), Lifetime::default());
        let issued = signer.issue(&server(), lifetime.validity, START).unwrap();
        let check = |leaf: Leaf, current| leaf.check(current, &signer, &lifetime, START);

        assert_eq!(
            check(server().for_hosts(["more.test"]), &issued),
            Err(Renewal::Changed)
        );
        assert_eq!(
            check(
                Leaf {
                    usage: Usage::Client,
                    ..server()
                },
                &issued
            ),
            Err(Renewal::Changed)
        );

        let foreign = authority()
            .issue(&server(), lifetime.validity, START)
            .unwrap();
        assert_eq!(check(server(), &foreign), Err(Renewal::OtherAuthority));

        let longer = signer.issue(&server(), days(400), START).unwrap();
        assert_eq!(check(server(), &longer), Err(Renewal::OtherLifetime));

        let wrong_key = Credential {
            key: longer.key.clone(),
            ..issued.clone()
        };
        assert_eq!(check(server(), &wrong_key), Err(Renewal::Broken));
    }

    #[test]
    fn addresses_become_ip_names() {
        let issued = authority().issue(&server(), days(1), START).unwrap();
        let der = Der::from_pem(&issued.certificate).unwrap();
        let names = alt_names(&der.parse().unwrap()).unwrap();
        assert_eq!(
            names
                .iter()
                .filter(|name| matches!(name, AltName::Ip(_)))
                .count(),
            2
        );
    }

    #[test]
    fn hypershifts_style_has_all_that_its_operator_checks() {
        let signer =
            Authority::generate_in(Style::HyperShift, "root-ca", "openshift", START).unwrap();
        let lifetime = Lifetime::default();
        let subjects: [(&[&str], _, _); 3] = [
            (&[], Usage::Unrestricted, "CN=api"),
            (&["one"], Usage::Server, "O=one, CN=api"),
            (
                &["longer", "one"],
                Usage::Client,
                "O=one + O=longer, CN=api",
            ),
        ];
        for (organizations, usage, subject) in subjects {
            let organizations = organizations.iter().map(ToString::to_string).collect();
            let leaf = Leaf {
                organizations,
                usage,
                style: Style::HyperShift,
                ..server().for_hosts(["10.0.0.1"])
            };
            let issued = signer.issue(&leaf, lifetime.validity, START).unwrap();
            assert!(issued.key.starts_with("-----BEGIN RSA PRIVATE KEY-----\n"));
            assert_eq!(leaf.check(&issued, &signer, &lifetime, START), Ok(()));

            let der = Der::from_pem(&issued.certificate).unwrap();
            let parsed = der.parse().unwrap();
            assert_eq!(parsed.subject().to_string(), subject);
            assert_eq!(parsed.issuer().to_string(), "OU=openshift, CN=root-ca");
            assert_eq!(certificate::timestamp(parsed.validity().not_before), START);
            assert_eq!(parsed.key_usage().unwrap().unwrap().value.flags, 0b101);
            assert_eq!(alt_names(&parsed).unwrap().len(), 4);

            let in_more_groups = Leaf {
                organizations: vec!["one".into(), "more".into()],
                ..leaf
            };
            assert_eq!(
                in_more_groups.check(&issued, &signer, &lifetime, START),
                Err(Renewal::Changed)
            );
        }
    }

    #[test]
    fn an_address_as_a_dns_name_is_kept_only_where_that_is_allowed() {
        let (signer, lifetime) = (authority(), Lifetime::default());
        let misspelt = Leaf {
            names: vec![AltName::Dns("::1".into())],
            ..server()
        };
        let issued = signer.issue(&misspelt, lifetime.validity, START).unwrap();
        for (accepts_addresses_as_names, verdict) in
            [(true, Ok(())), (false, Err(Renewal::Changed))]
        {
            let leaf = Leaf {
                names: vec!["::1".into()],
                accepts_addresses_as_names,
                ..server()
            };
            assert_eq!(leaf.check(&issued, &signer, &lifetime, START), verdict);
        }
    }

    #[test]
    fn each_leaf_has_its_own_key_id() {
        let signer = authority();
        let key_id = |text: &str| {
            let der = Der::from_pem(text).unwrap();
            let parsed = der.parse().unwrap();
            let id = parsed.get_extension_unique(
                &x509_parser::oid_registry::OID_X509_EXT_SUBJECT_KEY_IDENTIFIER,
            );
            id.unwrap().unwrap().value.to_vec()
        };
        let leaf = || key_id(&signer.issue(&server(), days(1), START).unwrap().certificate);
        assert_eq!(
            BTreeSet::from([leaf(), leaf(), key_id(&signer.credential().certificate)]).len(),
            3
        );
    }

    #[test]
    fn only_an_authority_with_its_own_key_loads() {
        let signer = authority();
        let leaf = signer.issue(&server(), days(1), START).unwrap();
        let mixed = Credential {
            key: leaf.key.clone(),
            ..signer.credential().clone()
        };
        assert!(matches!(Authority::load(mixed), Err(Error::KeyMismatch)));
        assert!(matches!(Authority::load(leaf), Err(Error::NotAnAuthority)));
    }
}
