//! What `spec.configuration` says to Kubernetes' own programs.

use std::collections::BTreeMap;

use hostplane_api::control_plane::Spec;
use hostplane_api::fields::is_set;
use hostplane_api::{FieldError, TlsProfile};
use hostplane_engine::to_json;

use super::require;
use crate::workload::Flags;

pub struct Servers {
    /// Without one, each has Go's defaults.
    pub tls: Option<TlsProfile>,
    pub feature_gates: BTreeMap<String, bool>,
    pub unused: Option<FieldError>,
}

impl Servers {
    pub fn new(spec: &Spec) -> Result<Self, FieldError> {
        const TLS: &str = "spec.configuration.apiServer.tlsSecurityProfile";
        let profile = &spec.configuration.api_server.tls();
        let tls = is_set(&to_json(
            &spec.configuration.api_server.tls_security_profile,
        ))
        .then(|| TlsProfile::new(profile, TLS))
        .transpose()?;
        tls.iter()
            .try_for_each(|tls| tls.check_serves_with_ecdsa(TLS))?;

        let (custom, mut feature_gates) = (
            &spec.configuration.feature_gate.custom_no_upgrade,
            BTreeMap::new(),
        );
        for (list, names, is_on) in [
            ("enabled", &custom.enabled, true),
            ("disabled", &custom.disabled, false),
        ] {
            let field = format!("spec.configuration.featureGate.customNoUpgrade.{list}");
            for name in names {
                let is_name = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric());
                require(
                    is_name,
                    &field,
                    format!("{name:?} is not the name of a feature gate"),
                )?;
                let other = feature_gates.insert(name.clone(), is_on);
                require(
                    other != Some(!is_on),
                    &field,
                    format!("{name} is also enabled"),
                )?;
            }
        }
        Ok(Self {
            tls,
            feature_gates,
            unused: TlsProfile::unused(profile, TLS),
        })
    }

    /// For the API server, the controller manager and the scheduler alike.
    pub fn add_to(&self, flags: &mut Flags) {
        flags.list(
            "feature-gates",
            self.feature_gates
                .iter()
                .map(|(name, is_on)| format!("{name}={is_on}")),
        );
        if let Some(TlsProfile {
            min_version,
            cipher_suites,
        }) = &self.tls
        {
            flags.prefer("tls-min-version", min_version);
            if !cipher_suites.is_empty() {
                flags.prefer("tls-cipher-suites", cipher_suites.join(","));
            }
        }
    }
}
