//! The keys of the login cookie. New ones would break every login that is under way.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use hostplane_api::views;
use hostplane_control_plane::recipes::{derived, stamped};
use hostplane_engine::{Data, Derived, Inputs, Recipe, kinds};
use hostplane_pki::random_bytes;
use hostplane_runtime::yaml;
use serde::{Deserialize, Serialize};
use serde_json::json;

pub const SECRET: &str = "oauth-openshift-session";
pub const ENTRY: &str = "v4-0-config-system-session";

pub fn secret() -> Derived {
    stamped(derived(kinds::SECRET.named(SECRET), SessionKeys))
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct File {
    secrets: Vec<Keys>,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
struct Keys {
    authentication: String,
    encryption: String,
}

struct SessionKeys;

impl Recipe for SessionKeys {
    fn derive(&self, current: &Data, _: &Inputs) -> anyhow::Result<Data> {
        kept_or_made(current)
    }
}

fn kept_or_made(current: &Data) -> anyhow::Result<Data> {
    let mut data = current.clone();
    if !current.get(ENTRY).is_some_and(|file| has_keys(file)) {
        // The server takes the text itself as the key: 64 bytes for HMAC, and 32 for AES.
        let keys = Keys {
            authentication: BASE64_URL_SAFE_NO_PAD.encode(random_bytes::<48>()?),
            encryption: BASE64_URL_SAFE_NO_PAD.encode(random_bytes::<24>()?),
        };
        let file = json!({ "apiVersion": super::API_VERSION, "kind": "SessionSecrets", "secrets": [keys] });
        data.insert(ENTRY.into(), format!("{file:#}\n").into());
    }
    Ok(data)
}

fn has_keys(file: &[u8]) -> bool {
    let documents = yaml::documents(&String::from_utf8_lossy(file)).unwrap_or_default();
    let File { secrets } = documents.first().map(views::read).unwrap_or_default();
    secrets
        .first()
        .is_some_and(|keys| !keys.authentication.is_empty() && !keys.encryption.is_empty())
}

#[cfg(test)]
mod tests {
    use hostplane_engine::object::Fields;
    use serde_json::Value;

    use super::*;

    #[test]
    fn keys_are_made_once_and_those_of_another_operator_are_kept() {
        let with = |file: &str| Data::from([(ENTRY.into(), file.into())]);
        let theirs =
            with("kind: SessionSecrets\nsecrets:\n- authentication: abc\n  encryption: def\n");
        assert_eq!(kept_or_made(&theirs).unwrap(), theirs);

        for unusable in [
            Data::new(),
            with(""),
            with("secrets: [{authentication: abc}]"),
            with("["),
        ] {
            let made = kept_or_made(&unusable).unwrap();
            let keys = &serde_json::from_slice::<Value>(&made[ENTRY]).unwrap()["secrets"][0];
            assert_eq!(
                (
                    keys["authentication"].text().len(),
                    keys["encryption"].text().len()
                ),
                (64, 32)
            );
            assert_eq!(kept_or_made(&made).unwrap(), made);
            assert_ne!(kept_or_made(&unusable).unwrap(), made);
        }
    }
}
