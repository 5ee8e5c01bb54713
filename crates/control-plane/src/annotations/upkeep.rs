//! The annotations that ask for upkeep.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::ensure;
use hostplane_api::annotations::UPDATE_MODES;
use hostplane_api::join::{ROTATE_JOIN, TOKEN_REQUESTS, TokenRequest};
use hostplane_api::succession::Keys;
use hostplane_api::upkeep::{
    ETCD_MEMBERS, ETCD_VOLUME_SIZE, HIBERNATE, HIGHLY_AVAILABLE, MOVE_FORCED, MOVE_OVERLAP,
    RECOVERY, RECOVERY_AFTER, ROTATE_ADMIN, ROTATE_CERTIFICATES, ROTATE_ENCRYPTION_KEY,
};
use hostplane_runtime::flags::parse_duration;

use crate::checks::bytes;

const USUAL_WAIT: Duration = Duration::from_mins(5);
const USUAL_OVERLAP: Duration = Duration::from_hours(24);
const AUTOSCALING: &str = "hostplane.dev/vertical-autoscaling";

#[derive(Default)]
pub struct Upkeep {
    pub hibernates: bool,
    pub etcd_members: Option<u8>,
    pub is_highly_available: bool,
    pub etcd_volume_size: Option<String>,
    pub forces_move: bool,
    move_overlap: Option<Duration>,
    recovers: bool,
    recovery_after: Option<Duration>,
    pub rotate_admin: Option<u64>,
    pub rotate_certificates: Option<u64>,
    pub rotate_encryption_key: Option<u64>,
    pub rotate_join: Option<u64>,
    pub rotate_keys: BTreeMap<Keys, u64>,
    pub cut_off: BTreeMap<Keys, u64>,
    pub token_requests: Vec<TokenRequest>,
    update_mode: Option<&'static str>,
}

impl Upkeep {
    /// Returns whether the key is one of these. The value has the form that the table of annotations demands.
    pub(super) fn take(&mut self, key: &str, value: &str) -> anyhow::Result<bool> {
        for keys in Keys::ALL {
            if key == keys.request() {
                self.rotate_keys.insert(keys, value.parse()?);
                return Ok(true);
            } else if key == keys.cut_off() {
                self.cut_off.insert(keys, value.parse()?);
                return Ok(true);
            }
        }
        match key {
            HIBERNATE => self.hibernates = value.parse()?,
            ETCD_MEMBERS => self.etcd_members = Some(value.parse()?),
            HIGHLY_AVAILABLE => self.is_highly_available = value.parse()?,
            ETCD_VOLUME_SIZE => self.etcd_volume_size = Some(volume_size(value)?),
            MOVE_FORCED => self.forces_move = value.parse()?,
            MOVE_OVERLAP => self.move_overlap = Some(move_overlap(value)?),
            RECOVERY => self.recovers = value == "automatic",
            RECOVERY_AFTER => self.recovery_after = Some(recovery_after(value)?),
            ROTATE_ADMIN => self.rotate_admin = Some(value.parse()?),
            ROTATE_CERTIFICATES => self.rotate_certificates = Some(value.parse()?),
            ROTATE_ENCRYPTION_KEY => self.rotate_encryption_key = Some(value.parse()?),
            ROTATE_JOIN => self.rotate_join = Some(value.parse()?),
            TOKEN_REQUESTS => self.token_requests = serde_json::from_str(value)?,
            AUTOSCALING => self.update_mode = UPDATE_MODES.into_iter().find(|mode| *mode == value),
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// How long the operator waits before it rebuilds an etcd whose data is lost, if it is to do that.
    pub fn automatic_recovery(&self) -> Option<Duration> {
        self.recovers
            .then(|| self.recovery_after.unwrap_or(USUAL_WAIT))
    }

    /// How long people's kubeconfigs work at a former address, once the workers have left it.
    pub fn move_overlap(&self) -> Duration {
        self.move_overlap.unwrap_or(USUAL_OVERLAP)
    }

    /// By default an autoscaler only recommends, since evicting a single replica is an outage.
    pub fn update_mode(&self) -> &'static str {
        self.update_mode.unwrap_or(UPDATE_MODES[0])
    }
}

/// A number without a unit is bytes, and so most likely a mistake.
pub fn volume_size(text: &str) -> anyhow::Result<String> {
    ensure!(
        bytes(text).is_some_and(|bytes| bytes >= 1 << 28),
        "expected an amount such as 16Gi"
    );
    Ok(text.into())
}

pub fn move_overlap(text: &str) -> anyhow::Result<Duration> {
    let overlap = parse_duration(text)?;
    ensure!(
        overlap <= Duration::from_hours(2160),
        "expected at most 2160h"
    );
    Ok(overlap)
}

fn recovery_after(text: &str) -> anyhow::Result<Duration> {
    let (wait, bounds) = (
        parse_duration(text)?,
        Duration::from_secs(10)..=Duration::from_hours(168),
    );
    ensure!(bounds.contains(&wait), "expected between 10s and 168h");
    Ok(wait)
}
