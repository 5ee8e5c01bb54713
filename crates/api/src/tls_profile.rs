//! OpenShift's `tlsSecurityProfile`, in the names that Go programs take.

use crate::FieldError;
use crate::control_plane::{CustomTlsProfile, TlsProfileType, TlsSecurityProfile};

const VERSIONS: [&str; 4] = [
    "VersionTLS10",
    "VersionTLS11",
    "VersionTLS12",
    "VersionTLS13",
];

/// OpenSSL's name and IANA's. Go cannot be told of others; those of TLS 1.3 are always on.
const SUITES: [(&str, &str); 10] = [
    (
        "ECDHE-ECDSA-AES128-GCM-SHA256",
        "TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256",
    ),
    (
        "ECDHE-RSA-AES128-GCM-SHA256",
        "TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256",
    ),
    (
        "ECDHE-ECDSA-AES256-GCM-SHA384",
        "TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384",
    ),
    (
        "ECDHE-RSA-AES256-GCM-SHA384",
        "TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384",
    ),
    (
        "ECDHE-ECDSA-CHACHA20-POLY1305",
        "TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256",
    ),
    (
        "ECDHE-RSA-CHACHA20-POLY1305",
        "TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256",
    ),
    (
        "ECDHE-ECDSA-AES128-SHA",
        "TLS_ECDHE_ECDSA_WITH_AES_128_CBC_SHA",
    ),
    ("ECDHE-RSA-AES128-SHA", "TLS_ECDHE_RSA_WITH_AES_128_CBC_SHA"),
    (
        "ECDHE-ECDSA-AES256-SHA",
        "TLS_ECDHE_ECDSA_WITH_AES_256_CBC_SHA",
    ),
    ("ECDHE-RSA-AES256-SHA", "TLS_ECDHE_RSA_WITH_AES_256_CBC_SHA"),
];

/// The parts of OpenSSL's names, for the suites above and for those that Go lacks.
const WORDS: &str = "128 256 8 AES AES128 AES256 CBC3 CCM CCM8 CHACHA20 DES DHE ECDHE ECDSA GCM POLY1305 RSA \
                     SHA SHA256 SHA384 TLS";

pub struct TlsProfile {
    /// Such as `VersionTLS12`.
    pub min_version: &'static str,
    /// Empty with TLS 1.3 alone.
    pub cipher_suites: Vec<&'static str>,
}

impl TlsProfile {
    /// Errors call the profile `field`.
    pub fn new(profile: &TlsSecurityProfile, field: &str) -> Result<Self, FieldError> {
        let usual = |min_version, with_cbc: bool| {
            let suites = SUITES
                .iter()
                .map(|(_, iana)| *iana)
                .filter(|name| with_cbc || !name.contains("_CBC_"));
            Self {
                min_version,
                cipher_suites: suites.collect(),
            }
        };
        match profile.kind {
            TlsProfileType::Old => Ok(usual(VERSIONS[0], true)),
            TlsProfileType::Unset | TlsProfileType::Intermediate => Ok(usual(VERSIONS[2], false)),
            TlsProfileType::Modern => Ok(Self {
                min_version: VERSIONS[3],
                cipher_suites: Vec::new(),
            }),
            TlsProfileType::Custom => {
                Self::custom(&profile.custom.clone().unwrap_or_default(), field)
            }
            TlsProfileType::Other(_) => Err(FieldError::new(
                format!("{field}.type"),
                "expected Old, Intermediate, Modern or Custom",
            )),
        }
    }

    fn custom(custom: &CustomTlsProfile, field: &str) -> Result<Self, FieldError> {
        let expected = || format!("expected one of {}", VERSIONS.join(", "));
        let min_version = VERSIONS
            .into_iter()
            .find(|version| custom.min_tls_version == *version);
        let known = |name: &String| {
            SUITES
                .iter()
                .find(|(openssl, _)| name == openssl)
                .map(|(_, iana)| *iana)
        };
        Ok(Self {
            min_version: min_version.ok_or_else(|| {
                FieldError::new(format!("{field}.custom.minTLSVersion"), expected())
            })?,
            cipher_suites: custom.ciphers.iter().filter_map(known).collect(),
        })
    }

    /// What [`Self::new`] passes over: a block that the type does not choose, or a cipher that nobody has.
    pub fn unused(profile: &TlsSecurityProfile, field: &str) -> Option<FieldError> {
        let chosen = match &profile.kind {
            TlsProfileType::Unset => &TlsProfileType::Intermediate,
            kind => kind,
        };
        let blocks = [
            ("old", profile.old.is_some()),
            ("intermediate", profile.intermediate.is_some()),
            ("modern", profile.modern.is_some()),
            ("custom", profile.custom.is_some()),
        ];
        if let Some((block, _)) = blocks
            .into_iter()
            .find(|(block, is_there)| *is_there && !block.eq_ignore_ascii_case(chosen.as_str()))
        {
            return Some(FieldError::new(
                format!("{field}.{block}"),
                format!("the type is {chosen}"),
            ));
        }
        let is_cipher = |name: &str| {
            name.split(['-', '_'])
                .all(|word| WORDS.split(' ').any(|one| one == word))
        };
        let mut names = profile.custom.as_ref()?.ciphers.iter();
        let problem = format!(
            "{:?} is not OpenSSL's name of a cipher",
            names.find(|name| !is_cipher(name))?
        );
        Some(FieldError::new(format!("{field}.custom.ciphers"), problem))
    }

    /// Go's servers do not start without this suite, which HTTP/2 demands, unless they speak TLS 1.3 alone.
    pub fn check_serves_with_ecdsa(&self, field: &str) -> Result<(), FieldError> {
        let (openssl, iana) = SUITES[0];
        match self.min_version == VERSIONS[3] || self.cipher_suites.contains(&iana) {
            true => Ok(()),
            false => Err(FieldError::new(
                format!("{field}.custom.ciphers"),
                format!("the server needs {openssl} among them"),
            )),
        }
    }

    /// `--tls-min-version` and, if there are any, `--tls-cipher-suites`.
    pub fn flags(&self) -> Vec<String> {
        let suites = Some(self.cipher_suites.join(",")).filter(|suites| !suites.is_empty());
        let suites = suites.map(|suites| format!("--tls-cipher-suites={suites}"));
        std::iter::once(format!("--tls-min-version={}", self.min_version))
            .chain(suites)
            .collect()
    }
}
