use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::request::Request;
use crate::service::Service;
use crate::{Client, Error, Result};

impl Client<'_> {
    /// Has KMS encrypt a few bytes with the key.
    pub async fn try_key(&self, key: &str) -> Result<()> {
        let body =
            json!({ "KeyId": key, "Plaintext": BASE64_STANDARD.encode("probe") }).to_string();
        let mut request =
            Request::post(Service::Kms, "Encrypt", "application/x-amz-json-1.1", body);
        request
            .headers
            .push(("x-amz-target", "TrentService.Encrypt".into()));
        let answer: Value = serde_json::from_str(&self.send(&request).await?).unwrap_or_default();
        answer["CiphertextBlob"]
            .as_str()
            .map(drop)
            .ok_or_else(|| Error::other("Encrypt", "the answer has no ciphertext"))
    }
}
