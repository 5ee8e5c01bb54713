//! The annotations that ask for upkeep.

use anyhow::{Context, bail, ensure};
use hostplane_api::join::ROTATE_JOIN;
use hostplane_api::upkeep::{
    ETCD_MEMBERS, HIBERNATE, ROTATE_ADMIN, ROTATE_CERTIFICATES, ROTATE_ENCRYPTION_KEY,
};

pub const LOAD_BALANCER: &str = "hostplane.dev/load-balancer";
const AUTOSCALING: &str = "hostplane.dev/vertical-autoscaling";
const UPDATE_MODES: [&str; 4] = ["Off", "Initial", "Recreate", "InPlaceOrRecreate"];

#[derive(Default)]
pub struct Upkeep {
    pub hibernates: bool,
    pub etcd_members: Option<u8>,
    pub rotate_admin: Option<u64>,
    pub rotate_certificates: Option<u64>,
    pub rotate_encryption_key: Option<u64>,
    pub rotate_join: Option<u64>,
    pub has_single_load_balancer: bool,
    update_mode: Option<&'static str>,
}

impl Upkeep {
    /// Returns whether the key is one of these.
    pub(super) fn take(&mut self, key: &str, value: &str) -> anyhow::Result<bool> {
        let request = || {
            let number = value.parse().ok().filter(|number: &u64| *number > 0 && number.to_string() == value);
            number.map(Some).context("expected a number above zero, such as the Unix time")
        };
        match key {
            HIBERNATE => self.hibernates = value.parse().ok().context("expected true or false")?,
            ETCD_MEMBERS => {
                self.etcd_members = Some(match value {
                    "1" => 1,
                    "3" => 3,
                    _ => bail!("expected 1 or 3"),
                });
            }
            ROTATE_ADMIN => self.rotate_admin = request()?,
            ROTATE_CERTIFICATES => self.rotate_certificates = request()?,
            ROTATE_ENCRYPTION_KEY => self.rotate_encryption_key = request()?,
            ROTATE_JOIN => self.rotate_join = request()?,
            LOAD_BALANCER => {
                ensure!(matches!(value, "single" | "each"), "expected single or each");
                self.has_single_load_balancer = value == "single";
            }
            AUTOSCALING => {
                let mode = UPDATE_MODES.into_iter().find(|mode| *mode == value);
                self.update_mode =
                    Some(mode.with_context(|| format!("expected one of {}", UPDATE_MODES.join(", ")))?);
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// By default an autoscaler only recommends, since evicting a single replica is an outage.
    pub fn update_mode(&self) -> &'static str {
        self.update_mode.unwrap_or(UPDATE_MODES[0])
    }
}
