//! The KMS v2 plug-ins that run beside the API server.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path};

use anyhow::{Context, ensure};
use hostplane_engine::Live;
use hostplane_engine::object::is_dns_name;
use hostplane_release::Reference;
use serde::Deserialize;

use super::yaml_list;

pub const KMS_PLUGINS: &str = "hostplane.dev/kms-plugins";
const MOST: usize = 4;
/// The names of its container and its volume, and the path of its socket, are made from it.
const LONGEST_NAME: usize = 32;
/// A socket's path has at most 107 bytes.
const LONGEST_FILE: usize = 60;

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Plugin {
    /// etcd records it with each value.
    pub name: String,
    pub image: String,
    /// Where it listens, in its own container.
    socket: String,
    #[serde(default)]
    pub command: Vec<String>,
    #[serde(default)]
    pub args: Vec<String>,
    #[serde(default)]
    pub env: BTreeMap<String, String>,
    /// Has its credentials.
    pub secret: Option<String>,
    /// The entries of that which become variables. Not all of them, since whoever writes it may not choose what runs.
    #[serde(default)]
    pub secret_env: Vec<String>,
    #[serde(default)]
    decrypt_only: bool,
}

impl Plugin {
    /// The socket's folder, and its name in that.
    pub fn socket(&self) -> (&str, &str) {
        self.socket.rsplit_once('/').unwrap_or_default()
    }

    fn check(&self) -> anyhow::Result<()> {
        let Self { name, secret, .. } = self;
        ensure!(
            is_dns_name(name) && !name.contains('.') && name.len() <= LONGEST_NAME,
            "name: expected up to {LONGEST_NAME} lower-case letters, digits and `-`"
        );
        self.image.parse::<Reference>().context("image")?;
        let ((folder, file), mut parts) = (self.socket(), Path::new(&self.socket).components());
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "/._-".contains(c);
        ensure!(
            parts.next() == Some(Component::RootDir)
                && parts.all(|part| matches!(part, Component::Normal(_)))
                && self.socket.chars().all(is_plain)
                && folder.len() > 1
                && (1..=LONGEST_FILE).contains(&file.len()),
            "socket: expected a path such as /run/kms/plugin.sock"
        );
        ensure!(
            secret.as_deref().is_none_or(is_dns_name),
            "secret: expected the name of a Secret"
        );
        ensure!(
            secret.is_some() || self.secret_env.is_empty(),
            "secretEnv: it needs secret"
        );
        Ok(())
    }
}

pub fn parse(text: &str) -> anyhow::Result<Vec<Plugin>> {
    let (plugins, mut names): (Vec<Plugin>, _) = (yaml_list(text)?, BTreeSet::new());
    ensure!(plugins.len() <= MOST, "expected at most {MOST} plug-ins");
    for (index, plugin) in plugins.iter().enumerate() {
        plugin.check().with_context(|| format!("item {index}"))?;
        ensure!(
            names.insert(&plugin.name),
            "two plug-ins have the name {}",
            plugin.name
        );
    }
    Ok(plugins)
}

/// Those of a HostedCluster or a HostedControlPlane. An annotation that is invalid names none.
pub fn named_by<V>(object: &Live<V>) -> Vec<Plugin> {
    parse(object.annotation(KMS_PLUGINS).unwrap_or_default()).unwrap_or_default()
}

/// The name of the one that is to encrypt.
pub fn writer(plugins: &[Plugin]) -> Option<&str> {
    let first = plugins.iter().find(|plugin| !plugin.decrypt_only)?;
    Some(&first.name)
}

/// What the status calls the key of a plug-in, after this request for a rotation.
pub fn key_name(plugin: &str, request: Option<u64>) -> String {
    let since = request.map(|request| format!(", as of request {request}"));
    format!("the KMS plug-in {plugin}{}", since.unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    const VAULT: &str = "name: vault, image: 'a.test/kms:1', socket: /run/kms/a.sock";

    #[test]
    fn the_first_that_may_encrypt_does() {
        let old = VAULT.replace("vault", "old");
        let text = format!("- {{ {old}, decryptOnly: true }}\r\n- {{ {VAULT} }}\r\n");
        assert_eq!(writer(&parse(&text).unwrap()), Some("vault"));
        assert_eq!(writer(&parse(&text).unwrap()[..1]), None);
        assert!(parse("").unwrap().is_empty());
    }

    #[test]
    fn a_refusal_names_the_field() {
        let with = |old, new| format!("[{{ {} }}]", VAULT.replace(old, new));
        for (text, refusal) in [
            ("vault".into(), "expected a list"),
            (with("vault", "a.b"), "name: expected"),
            (with("kms:1", "kms 1"), "image"),
            (with("/run/kms", ""), "socket: expected"),
            (with("/run", "/run/.."), "socket: expected"),
            (with("/run", "unix:///run"), "socket: expected"),
            (with("name", "secretEnv: [A], name"), "needs secret"),
            (with("socket", "soket"), "unknown field `soket`"),
            (with("name", "env: { A: 1 }, name"), "env.A"),
            (format!("[{{ {VAULT} }}, {{ {VAULT} }}]"), "two plug-ins"),
        ] {
            let said = format!("{:#}", parse(&text).err().unwrap());
            assert!(said.contains(refusal), "{text}: {said}");
        }
    }
}
