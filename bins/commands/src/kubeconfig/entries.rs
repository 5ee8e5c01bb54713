//! The three entries of a kubeconfig for one cluster and one user.

use base64::prelude::{BASE64_STANDARD, Engine};
use hostplane_engine::to_json;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::admin::Admin;

/// Not `Debug`, since it holds a key.
pub struct Entries {
    pub cluster: Named<Cluster>,
    pub user: Named<User>,
    pub context: Named<Context>,
}

pub struct Named<T> {
    pub name: String,
    pub body: T,
}

/// What an entry holds beside its name. Read from a user's file, it has only the fields that we write.
pub trait Body: Serialize + hostplane_api::views::View {
    /// The kubeconfig's field that lists such entries.
    const LIST: &'static str;
    /// The entry's field that holds the body.
    const FIELD: &'static str;
}

#[derive(Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct Cluster {
    pub server: String,
    pub certificate_authority_data: String,
}

#[derive(Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct User {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub client_certificate_data: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub client_key_data: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exec: Option<Exec>,
}

/// A program from which kubectl gets a token.
#[derive(Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Exec {
    pub api_version: String,
    pub command: String,
    pub args: Vec<String>,
    pub interactive_mode: String,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Context {
    pub cluster: String,
    pub user: String,
    pub namespace: String,
}

impl Body for Cluster {
    const LIST: &'static str = "clusters";
    const FIELD: &'static str = "cluster";
}

impl Body for User {
    const LIST: &'static str = "users";
    const FIELD: &'static str = "user";
}

impl Body for Context {
    const LIST: &'static str = "contexts";
    const FIELD: &'static str = "context";
}

impl User {
    /// Both are in PEM.
    pub fn with_certificate(certificate: &[u8], key: &[u8]) -> Self {
        Self {
            client_certificate_data: Some(BASE64_STANDARD.encode(certificate)),
            client_key_data: Some(BASE64_STANDARD.encode(key)),
            exec: None,
        }
    }
}

impl<T: Body> Named<T> {
    pub fn to_json(&self) -> Value {
        Value::from_iter([
            ("name", to_json(&self.name)),
            (T::FIELD, to_json(&self.body)),
        ])
    }
}

#[derive(Serialize)]
#[serde(rename_all = "kebab-case")]
struct Document<'a> {
    #[serde(rename = "apiVersion")]
    api_version: &'static str,
    kind: &'static str,
    clusters: [Value; 1],
    users: [Value; 1],
    contexts: [Value; 1],
    current_context: &'a str,
}

impl Entries {
    /// Without a `person`, the names are those of the admin kubeconfig.
    pub fn new(alias: &str, person: Option<&str>, admin: &Admin, user: User) -> Self {
        let (user_name, context_name) = match person {
            Some(person) => (format!("{person}@{alias}"), format!("{person}@{alias}")),
            None => (format!("{alias}-admin"), alias.into()),
        };
        Self {
            cluster: Named {
                name: alias.into(),
                body: Cluster {
                    server: admin.server.clone(),
                    certificate_authority_data: BASE64_STANDARD.encode(&admin.authorities),
                },
            },
            context: Named {
                name: context_name,
                body: Context {
                    cluster: alias.into(),
                    user: user_name.clone(),
                    namespace: "default".into(),
                },
            },
            user: Named {
                name: user_name,
                body: user,
            },
        }
    }

    /// A whole kubeconfig.
    pub fn document(&self) -> Value {
        to_json(&Document {
            api_version: "v1",
            kind: "Config",
            clusters: [self.cluster.to_json()],
            users: [self.user.to_json()],
            contexts: [self.context.to_json()],
            current_context: &self.context.name,
        })
    }
}
