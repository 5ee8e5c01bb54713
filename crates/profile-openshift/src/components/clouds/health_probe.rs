//! How a cloud's load balancers check the nodes.

use std::num::NonZeroU16;

use hostplane_api::{FieldError, hypershift};
use hostplane_control_plane::annotations::field;

use crate::config::Config;

const PATH: &str = hypershift!("shared-load-balancer-health-probe-path");
const PORT: &str = hypershift!("shared-load-balancer-health-probe-port");

pub struct HealthProbe<'a> {
    pub mode: &'a str,
    /// Only a probe that all Services share has these.
    pub path: Option<&'a str>,
    pub port: Option<u16>,
}

impl<'a> HealthProbe<'a> {
    /// The annotation `key` chooses between the cloud's words for one shared probe and one for each node port.
    pub fn new(
        config: &Config<'a>,
        key: &str,
        [shared, each]: [&'a str; 2],
    ) -> Result<Self, FieldError> {
        let mode = config.annotation(key).unwrap_or(shared);
        if mode == each {
            return Ok(Self {
                mode,
                path: None,
                port: None,
            });
        } else if mode != shared {
            return Err(FieldError::new(
                field(key),
                format!("expected {shared} or {each}"),
            ));
        }
        let port = config
            .annotation(PORT)
            .map(str::parse::<NonZeroU16>)
            .transpose();
        let port =
            port.map_err(|_| FieldError::new(field(PORT), "expected a port from 1 to 65535"))?;
        Ok(Self {
            mode,
            path: config.annotation(PATH).filter(|path| !path.is_empty()),
            port: port.map(Into::into),
        })
    }
}
