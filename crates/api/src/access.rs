//! How `hostplane kubeconfig` asks the operator for a person's client certificate.
//!
//! The request is a Secret beside the HostedCluster, since an owner can reach neither the authority
//! nor, perhaps, the guest. The operator adds its answer to that Secret. No private key travels: the
//! request has the public key, and a proof that its writer holds the administrator's present key.

use std::ops::RangeInclusive;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::FieldError;

pub const SECRET_TYPE: &str = "hostplane.dev/certificate-request";
/// The Secret's name begins with this.
pub const NAME_PREFIX: &str = "certificate-request-";

/// The entry with a [`CertificateRequest`] in JSON.
pub const REQUEST: &str = "request";
/// The entry with the proof, which is about the bytes of [`REQUEST`].
pub const PROOF: &str = "proof";
/// The operator adds one of these two entries.
pub const CERTIFICATE: &str = "certificate";
pub const REFUSAL: &str = "refusal";

/// Of a person's certificate, and of a token for joining.
pub const LIFETIMES: RangeInclusive<Duration> = Duration::from_mins(1)..=Duration::from_hours(720);
const LONGEST_NAME: usize = 256;
const MOST_GROUPS: usize = 64;

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct CertificateRequest {
    /// A HostedCluster in the Secret's namespace.
    pub cluster: String,
    pub user: String,
    pub groups: Vec<String>,
    /// It counts from when the operator signs, so the asker's clock does not matter.
    pub seconds: u64,
    /// In PEM.
    pub public_key: String,
}

impl CertificateRequest {
    pub fn lifetime(&self) -> Duration {
        Duration::from_secs(self.seconds)
    }

    /// An error names the command's flag.
    pub fn check(&self) -> Result<(), FieldError> {
        let is_name = |name: &String| {
            (1..=LONGEST_NAME).contains(&name.len())
                && !name.contains(char::is_control)
                && name.trim() == name
        };
        // A directory's name has commas too, as in cn=dev,dc=example.
        let is_list = |name: &String| name.contains(',') && !name.contains('=');
        let name = format!(
            "expected 1 to {LONGEST_NAME} bytes, without control characters or a space at either end"
        );
        let (flag, problem) = if !is_name(&self.user) {
            ("--user", name)
        } else if !self.groups.iter().all(is_name) {
            ("--group", name)
        } else if self.groups.iter().any(is_list) {
            ("--group", "give it once for each group".into())
        } else if self.groups.len() > MOST_GROUPS {
            ("--group", format!("there may be {MOST_GROUPS} at most"))
        } else if !LIFETIMES.contains(&self.lifetime()) {
            ("--ttl", "expected between 1m and 720h".into())
        } else {
            return Ok(());
        };
        Err(FieldError::new(flag, problem))
    }
}
