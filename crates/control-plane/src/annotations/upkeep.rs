//! The annotations that ask for upkeep.

use hostplane_api::annotations::UPDATE_MODES;
use hostplane_api::join::{ROTATE_JOIN, TOKEN_REQUESTS, TokenRequest};
use hostplane_api::upkeep::{
    ETCD_MEMBERS, HIBERNATE, ROTATE_ADMIN, ROTATE_CERTIFICATES, ROTATE_ENCRYPTION_KEY,
};

const AUTOSCALING: &str = "hostplane.dev/vertical-autoscaling";

#[derive(Default)]
pub struct Upkeep {
    pub hibernates: bool,
    pub etcd_members: Option<u8>,
    pub rotate_admin: Option<u64>,
    pub rotate_certificates: Option<u64>,
    pub rotate_encryption_key: Option<u64>,
    pub rotate_join: Option<u64>,
    pub token_requests: Vec<TokenRequest>,
    update_mode: Option<&'static str>,
}

impl Upkeep {
    /// Returns whether the key is one of these. The value has the form that the table of annotations demands.
    pub(super) fn take(&mut self, key: &str, value: &str) -> anyhow::Result<bool> {
        match key {
            HIBERNATE => self.hibernates = value.parse()?,
            ETCD_MEMBERS => self.etcd_members = Some(value.parse()?),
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

    /// By default an autoscaler only recommends, since evicting a single replica is an outage.
    pub fn update_mode(&self) -> &'static str {
        self.update_mode.unwrap_or(UPDATE_MODES[0])
    }
}
