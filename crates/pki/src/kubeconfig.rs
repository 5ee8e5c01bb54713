use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::{Credential, Error};

/// A self-contained kubeconfig for the `server` URL, with HyperShift's cluster and context names.
pub fn kubeconfig(server: &str, trusted_pem: &str, client: &Credential) -> Result<String, Error> {
    KubeconfigNames::ADMIN.write(server, trusted_pem, client)
}

/// What a kubeconfig calls its parts.
#[derive(Clone, Copy)]
pub struct KubeconfigNames {
    pub cluster: &'static str,
    pub user: &'static str,
    pub context: &'static str,
    pub namespace: Option<&'static str>,
}

impl KubeconfigNames {
    pub const ADMIN: Self = Self {
        cluster: "cluster",
        user: "admin",
        context: "admin",
        namespace: Some("default"),
    };

    pub fn write(
        &self,
        server: &str,
        trusted_pem: &str,
        client: &Credential,
    ) -> Result<String, Error> {
        let mut context = json!({ "cluster": self.cluster, "user": self.user });
        if let Some(namespace) = self.namespace {
            context["namespace"] = namespace.into();
        }
        let config = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{
                "name": self.cluster,
                "cluster": {
                    "server": server,
                    "certificate-authority-data": BASE64_STANDARD.encode(trusted_pem),
                },
            }],
            "users": [{
                "name": self.user,
                "user": {
                    "client-certificate-data": BASE64_STANDARD.encode(&client.certificate),
                    "client-key-data": BASE64_STANDARD.encode(&client.key),
                },
            }],
            "contexts": [{ "name": self.context, "context": context }],
            "current-context": self.context,
        });
        to_text(&config)
    }
}

/// A kubeconfig of ours or of HyperShift's, with its parts named after a cluster, so that it can be merged with others.
pub fn kubeconfig_named(text: &str, name: &str) -> Result<String, Error> {
    let mut config: Value =
        serde_saphyr::from_str(text).map_err(|_| Error::Kubeconfig("it is not YAML".into()))?;
    let user = &format!("{name}-admin");
    let names = [
        ("/clusters/0/name", name),
        ("/users/0/name", user),
        ("/contexts/0/name", name),
        ("/contexts/0/context/cluster", name),
        ("/contexts/0/context/user", user),
        ("/current-context", name),
    ];
    for (path, name) in names {
        *config
            .pointer_mut(path)
            .ok_or_else(|| Error::Kubeconfig(format!("it lacks {path}")))? = name.into();
    }
    to_text(&config)
}

fn to_text(config: &Value) -> Result<String, Error> {
    let one_line_values = serde_saphyr::ser_options! { prefer_block_scalars: false };
    serde_saphyr::to_string_with_options(config, one_line_values)
        .map_err(|error| Error::Kubeconfig(error.to_string()))
}
