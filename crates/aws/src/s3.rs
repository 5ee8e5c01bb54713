//! Where S3 is. Its protocol is left to the caller.

use url::Url;

use crate::service::Service;
use crate::{Client, Error, Result};

/// Servers other than AWS's usually have no region, and expect this one.
const USUAL_REGION: &str = "us-east-1";

/// S3, or a server that speaks its protocol.
pub struct S3Endpoint {
    pub url: Url,
    /// The region for which requests are signed.
    pub region: String,
}

impl Client<'_> {
    pub fn s3_endpoint(&self) -> Result<S3Endpoint> {
        let region = if self.region.is_empty() {
            USUAL_REGION
        } else {
            self.region
        };
        let (url, region) = Service::S3
            .locate(region, self.variables())
            .map_err(|problem| Error::other("finding S3", problem.to_string()))?;
        Ok(S3Endpoint {
            url,
            region: region.into(),
        })
    }
}
