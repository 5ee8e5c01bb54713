//! `spec.configuration.oauth.tokenConfig`, which both OAuth servers read.

use anyhow::Context;
use hostplane_runtime::flags::parse_duration;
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
        let Self { max_age_seconds, inactivity_timeout } = config.parse(FIELD)?;
        let timeout = inactivity_timeout.as_deref().map(as_go_prints).transpose();
        Ok(Self {
            max_age_seconds: if max_age_seconds > 0 { max_age_seconds } else { USUAL_MAX_AGE_SECONDS },
            inactivity_timeout: timeout
                .with_context(|| format!("spec.{FIELD}.accessTokenInactivityTimeout"))?,
        })
    }
}

/// So that `90m` and `1.5h` give the same pods, under either operator.
fn as_go_prints(text: &str) -> anyhow::Result<String> {
    let duration = parse_duration(text)?;
    let (hours, minutes) = (duration.as_secs() / 3600, duration.as_secs() / 60 % 60);
    let seconds = format!("{}.{:09}", duration.as_secs() % 60, duration.subsec_nanos());
    let seconds = seconds.trim_end_matches('0').trim_end_matches('.');
    Ok(match (hours, minutes) {
        (0, 0) => format!("{seconds}s"),
        (0, _) => format!("{minutes}m{seconds}s"),
        _ => format!("{hours}h{minutes}m{seconds}s"),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_duration_has_one_spelling() {
        let spelled = ["300s", "1.5h", "48h", "0", "10s", "1m500ms"].map(|text| as_go_prints(text).unwrap());
        assert_eq!(spelled, ["5m0s", "1h30m0s", "48h0m0s", "0s", "10s", "1m0.5s"]);
    }
}
