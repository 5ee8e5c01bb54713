//! `spec.configuration.oauth.tokenConfig`, which both OAuth servers read.

use anyhow::Context;
use hostplane_runtime::flags::respell_duration;

use crate::components::spec::{narrow, unless_empty};
use crate::config::Config;

const FIELD: &str = "configuration.oauth.tokenConfig";
const USUAL_MAX_AGE_SECONDS: i32 = 24 * 3600;

pub struct Tokens {
    pub max_age_seconds: i32,
    pub inactivity_timeout: Option<String>,
}

impl Tokens {
    pub fn new(config: &Config) -> anyhow::Result<Self> {
        let spec = config
            .oauth_settings()
            .and_then(|oauth| oauth.token_config.clone())
            .unwrap_or_default();
        let max_age = narrow::<i32>(
            &format!("spec.{FIELD}.accessTokenMaxAgeSeconds"),
            spec.access_token_max_age_seconds,
        )?;
        let timeout = unless_empty(&spec.access_token_inactivity_timeout).map(respell_duration);
        Ok(Self {
            max_age_seconds: max_age
                .filter(|seconds| *seconds > 0)
                .unwrap_or(USUAL_MAX_AGE_SECONDS),
            inactivity_timeout: timeout
                .transpose()
                .with_context(|| format!("spec.{FIELD}.accessTokenInactivityTimeout"))?,
        })
    }
}
