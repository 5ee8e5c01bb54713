//! The annotations that tune the API server. A value that would keep it from starting is refused.

use hostplane_api::{FieldError, GROUP};
use hostplane_control_plane::annotations;
use hostplane_runtime::flags::parse_duration;

use crate::config::Config;

/// The annotation `hypershift.openshift.io/kube-apiserver-NAME`.
pub struct Knob {
    name: &'static str,
    expected: &'static str,
    is_valid: fn(&str) -> bool,
}

pub const VERBOSITY: Knob = count("verbosity-level");
pub const REQUESTS: Knob = count("max-requests-inflight");
pub const WRITES: Knob = count("max-mutating-requests-inflight");
pub const GOAWAY_CHANCE: Knob = Knob {
    name: "goaway-chance",
    expected: "a number from 0 to 0.02",
    is_valid: |text| {
        text.parse()
            .is_ok_and(|chance: f64| (0.0..=0.02).contains(&chance))
    },
};
pub const TOKEN_LIFETIME: Knob = Knob {
    name: "service-account-token-max-expiration",
    expected: "a duration such as 24h",
    is_valid: |text| parse_duration(text).is_ok(),
};
pub const COLLECTOR_PERCENT: Knob = Knob {
    name: "gogc",
    expected: "a whole number or off",
    is_valid: |text| text == "off" || text.parse::<i32>().is_ok(),
};
pub const MEMORY_LIMIT: Knob = Knob {
    name: "gomemlimit",
    expected: "a whole number of B, KiB, MiB, GiB or TiB, or off",
    is_valid: |text| {
        let number = ["KiB", "MiB", "GiB", "TiB", "B"]
            .iter()
            .find_map(|unit| text.strip_suffix(unit));
        text == "off" || number.unwrap_or(text).parse::<u64>().is_ok()
    },
};

const fn count(name: &'static str) -> Knob {
    Knob {
        name,
        expected: "a whole number",
        is_valid: |text| text.parse::<u32>().is_ok(),
    }
}

impl Knob {
    pub fn read<'a>(&self, config: &Config<'a>) -> Result<Option<&'a str>, FieldError> {
        let key = format!("{GROUP}/kube-apiserver-{}", self.name);
        match config.annotation(&key).filter(|text| !text.is_empty()) {
            Some(text) if !(self.is_valid)(text) => Err(FieldError::new(
                annotations::field(&key),
                format!("{text:?} is not {}", self.expected),
            )),
            value => Ok(value),
        }
    }
}
