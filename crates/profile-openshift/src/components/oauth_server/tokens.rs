//! `spec.configuration.oauth.tokenConfig`, which both OAuth servers read.

use anyhow::Context;
use hostplane_runtime::flags::respell_duration;
use serde::Deserialize;

use crate::config::Config;

const FIELD: &str = "configuration.oauth.tokenConfig";
const USUAL_MAX_AGE_SECONDS: i32 = 24 * 3600;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Tokens {
    #[serde(rename = "accessTokenMaxAgeSeconds")]
    pub max_age_seconds: i32,
    #[serde(rename = "accessTokenInactivityTimeout")]
    pub inactivity_timeout: Option<String>,
}

impl Tokens {
    pub fn new(config: &Config) -> anyhow::Result<Self> {
        let Self {
            max_age_seconds,
            inactivity_timeout,
        } = config.parse(FIELD)?;
        let timeout = inactivity_timeout
            .as_deref()
            .map(respell_duration)
            .transpose();
        Ok(Self {
            max_age_seconds: if max_age_seconds > 0 {
                max_age_seconds
            } else {
                USUAL_MAX_AGE_SECONDS
            },
            inactivity_timeout: timeout
                .with_context(|| format!("spec.{FIELD}.accessTokenInactivityTimeout"))?,
        })
    }
}
