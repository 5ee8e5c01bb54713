use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};

use crate::request::Request;
use crate::service::Service;
use crate::{Client, Error, Result};

const ACTION: &str = "Encrypt";

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct Encrypt<'a> {
    key_id: &'a str,
    plaintext: String,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Encrypted {
    ciphertext_blob: Option<String>,
}

impl Client<'_> {
    /// Has KMS encrypt a few bytes with the key.
    pub async fn try_key(&self, key: &str) -> Result<()> {
        let body = Encrypt {
            key_id: key,
            plaintext: BASE64_STANDARD.encode("probe"),
        };
        let body = serde_json::to_string(&body)
            .map_err(|error| Error::other(ACTION, error.to_string()))?;
        let mut request = Request::post(Service::Kms, ACTION, "application/x-amz-json-1.1", body);
        request
            .headers
            .push(("x-amz-target", "TrentService.Encrypt".into()));
        let answer: Encrypted =
            serde_json::from_str(&self.send(&request).await?).unwrap_or_default();
        answer
            .ciphertext_blob
            .map(drop)
            .ok_or_else(|| Error::other(ACTION, "the answer has no ciphertext"))
    }
}
