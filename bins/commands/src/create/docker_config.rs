//! A Docker `config.json`, as a kubelet can use it.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, bail, ensure};
use base64::prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD, Engine};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::output::tell;

const ADVICE: &str = "a kubelet needs a password in the file, and knows no helper or identity token; log in again with DOCKER_CONFIG set to an empty folder, or with `podman login --authfile FILE`";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Config {
    auths: Option<BTreeMap<String, Entry>>,
    creds_store: Option<String>,
    cred_helpers: Option<BTreeMap<String, String>>,
}

/// The same entries, whole.
#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
struct Credentials {
    auths: Map<String, Value>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Entry {
    auth: String,
    username: String,
    password: String,
    identitytoken: String,
}

/// Returns the file with nothing but its credentials: the rest is personal, and would go onto every worker.
pub fn check(text: &str) -> anyhow::Result<String> {
    const EXPECTED: &str = "expected JSON with the object \"auths\"";
    let file: Value =
        serde_json::from_str(text).map_err(|error| anyhow::anyhow!("{EXPECTED}: {error}"))?;
    // The message of a wrong type would quote the value.
    let Config {
        auths,
        creds_store,
        cred_helpers,
    } = hostplane_api::parse_at(&file, "").ok().context(EXPECTED)?;
    let creds_store = creds_store.filter(|name| !name.is_empty());
    let mut elsewhere = BTreeSet::from_iter(
        cred_helpers
            .into_iter()
            .flatten()
            .map(|(registry, _)| registry),
    );
    ensure!(
        auths.is_some() || creds_store.is_some() || !elsewhere.is_empty(),
        EXPECTED
    );

    let mut usable = hostplane_api::views::read::<Credentials>(&file).auths;
    for (registry, entry) in auths.into_iter().flatten() {
        if entry
            .has_password()
            .with_context(|| format!("the entry for {registry}"))?
        {
            elsewhere.remove(&registry);
        } else {
            usable.remove(&registry);
            elsewhere.insert(registry);
        }
    }
    let lacking = Vec::from_iter(elsewhere).join(", ");
    match (creds_store, &*lacking) {
        (Some(helper), _) if usable.is_empty() => {
            bail!("it has no credentials, since the helper {helper:?} keeps them; {ADVICE}")
        }
        (_, "") => {}
        _ if usable.is_empty() => bail!("it has no credentials for {lacking}; {ADVICE}"),
        _ => tell(&format!(
            "Warning: the pull secret has no credentials for {lacking}; {ADVICE}"
        )),
    }
    Ok(serde_json::to_string(&Credentials { auths: usable })?)
}

impl Entry {
    /// A kubelet that cannot read one entry drops the whole file. It knows no identity tokens.
    fn has_password(&self) -> anyhow::Result<bool> {
        if self.auth.is_empty() {
            return Ok(!self.username.is_empty() && !self.password.is_empty());
        }
        let auth = self.auth.replace(['\r', '\n'], "");
        let pair = BASE64_STANDARD
            .decode(&auth)
            .or_else(|_| BASE64_STANDARD_NO_PAD.decode(&auth))
            .unwrap_or_default();
        ensure!(
            pair.contains(&b':'),
            "auth is not the base64 of USER:PASSWORD"
        );
        ensure!(
            !pair.ends_with(b"\n"),
            "auth ends in a line break, as from `echo` without -n"
        );
        Ok(self.identitytoken.is_empty() || !pair.ends_with(b":"))
    }
}
