//! A new cluster's pull Secret and SSH keys.

use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use hostplane_engine::kinds;
use hostplane_engine::object::{Data, Fields, data, encode_data};
use hostplane_runtime::text;
use serde_json::{Value, json};

use super::{docker_config, object, ssh_keys};
use crate::management::Management;

/// Half of what a Secret can hold.
const MAX_FILE_KIB: u64 = 512;

#[derive(clap::Args)]
pub struct Files {
    /// A Docker config.json with the credentials for pulling images [default: none]
    #[arg(long, value_name = "FILE")]
    pull_secret: Option<PathBuf>,
    /// Public SSH keys for the workers, one on each line
    #[arg(long, value_name = "FILE")]
    ssh_key: Option<PathBuf>,
}

pub struct Secret {
    /// The field of the HostedCluster's spec that names it.
    pub field: &'static str,
    pub object: Value,
    /// The user gave no content, so any Secret of that name will do.
    is_placeholder: bool,
}

impl Files {
    pub fn secrets(&self, namespace: &str, cluster: &str) -> anyhow::Result<Vec<Secret>> {
        let secret = |suffix: &str, sort: &str, entry: &str, text: String| {
            let data = encode_data(kinds::SECRET, &Data::from([(entry.into(), text.into())]));
            object(
                kinds::SECRET,
                namespace,
                &format!("{cluster}-{suffix}"),
                json!({ "type": sort, "data": data }),
            )
        };
        let credentials = read(
            "--pull-secret",
            self.pull_secret.as_deref(),
            docker_config::check,
        )?;
        let is_placeholder = credentials.is_none();
        let credentials = credentials.unwrap_or_else(|| r#"{"auths":{}}"#.into());
        let object = secret(
            "pull-secret",
            "kubernetes.io/dockerconfigjson",
            ".dockerconfigjson",
            credentials,
        );
        let mut secrets = vec![Secret {
            field: "pullSecret",
            object,
            is_placeholder,
        }];
        if let Some(keys) = read("--ssh-key", self.ssh_key.as_deref(), ssh_keys::check)? {
            let object = secret("ssh-key", "Opaque", "id_rsa.pub", keys);
            secrets.push(Secret {
                field: "sshKey",
                object,
                is_placeholder: false,
            });
        }
        Ok(secrets)
    }
}

impl Secret {
    /// False if it is there already. One with other content is an error, and is not overwritten.
    pub async fn is_needed(&self, management: &Management) -> anyhow::Result<bool> {
        let id = kinds::SECRET.named(self.object.name());
        let Some(live) = management.find(&management.namespace, &id).await? else {
            return Ok(true);
        };
        let mut owners = live["metadata"]["ownerReferences"].items().iter();
        ensure!(
            !live.is_being_deleted()
                && !owners.any(|owner| owner["kind"] == kinds::HOSTED_CLUSTER.name),
            "{id} belongs to an earlier cluster and is about to go; try again in a moment"
        );
        ensure!(
            self.is_placeholder || data(id.kind, &live) == data(id.kind, &self.object),
            "{id} exists with other content than the file; delete it first"
        );
        Ok(false)
    }
}

/// `check` returns what is to be stored. No error quotes the content.
fn read(
    flag: &str,
    path: Option<&Path>,
    check: fn(&str) -> anyhow::Result<String>,
) -> anyhow::Result<Option<String>> {
    let content = |path: &Path| check(&text::read(std::fs::File::open(path)?, MAX_FILE_KIB)?);
    path.map(|path| content(path).with_context(|| format!("{flag} {}", path.display())))
        .transpose()
}
