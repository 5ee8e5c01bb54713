use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use crate::{Credential, Error};

/// A self-contained kubeconfig for the `server` URL, with HyperShift's cluster and context names.
pub fn kubeconfig(server: &str, trusted_pem: &str, client: &Credential) -> Result<String, Error> {
    let config = json!({
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{
            "name": "cluster",
            "cluster": {
                "server": server,
                "certificate-authority-data": BASE64_STANDARD.encode(trusted_pem),
            },
        }],
        "users": [{
            "name": "admin",
            "user": {
                "client-certificate-data": BASE64_STANDARD.encode(&client.certificate),
                "client-key-data": BASE64_STANDARD.encode(&client.key),
            },
        }],
        "contexts": [{
            "name": "admin",
            "context": { "cluster": "cluster", "user": "admin", "namespace": "default" },
        }],
        "current-context": "admin",
    });
    let one_line_values = serde_saphyr::ser_options! { prefer_block_scalars: false };
    serde_saphyr::to_string_with_options(&config, one_line_values)
        .map_err(|error| Error::Kubeconfig(error.to_string()))
}
