//! A new cluster's pull Secret and SSH keys.

use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use hostplane_api::control_plane::LocalReference;
use hostplane_engine::{Data, Manifest, Patch, kinds};
use hostplane_runtime::text;
use serde::Serialize;

use super::{docker_config, ssh_keys};
use crate::management::{Management, in_namespace};

/// Half of what a Secret can hold.
const MAX_FILE_KIB: u64 = 512;
/// The type of a pull secret, and its entry.
const DOCKER_CONFIG: (&str, &str) = ("kubernetes.io/dockerconfigjson", ".dockerconfigjson");

#[derive(clap::Args)]
pub struct Files {
    /// A Docker config.json with the credentials for pulling images [default: none]
    #[arg(long, value_name = "FILE")]
    pull_secret: Option<PathBuf>,
    /// Public SSH keys for the workers, one on each line
    #[arg(long, value_name = "FILE")]
    ssh_key: Option<PathBuf>,
}

pub struct Secrets {
    pub pull: Referenced,
    pub ssh: Option<Referenced>,
}

/// A Secret or a ConfigMap that the cluster names.
pub struct Referenced {
    pub manifest: Manifest,
    data: Data,
    /// The user gave no content, so any object of that name will do.
    is_placeholder: bool,
}

#[derive(Serialize)]
struct Typed<'a> {
    r#type: &'a str,
}

impl Files {
    pub fn secrets(&self, namespace: &str, cluster: &str) -> anyhow::Result<Secrets> {
        let secret = |suffix: &str, sort, text| {
            typed_secret(namespace, &format!("{cluster}-{suffix}"), sort, text)
        };
        let credentials = read(
            "--pull-secret",
            self.pull_secret.as_deref(),
            docker_config::check,
        )?;
        let keys = read("--ssh-key", self.ssh_key.as_deref(), ssh_keys::check)?;
        let is_placeholder = credentials.is_none();
        let credentials = credentials.unwrap_or_else(|| r#"{"auths":{}}"#.into());
        let pull = secret("pull-secret", DOCKER_CONFIG, credentials);
        Ok(Secrets {
            pull: Referenced {
                is_placeholder,
                ..pull
            },
            ssh: keys.map(|keys| secret("ssh-key", ("Opaque", "id_rsa.pub"), keys)),
        })
    }
}

/// From the file that `--pull-secret` names.
pub fn pull_secret(namespace: &str, name: &str, path: &Path) -> anyhow::Result<Manifest> {
    let credentials = read("--pull-secret", Some(path), docker_config::check)?;
    Ok(typed_secret(
        namespace,
        name,
        DOCKER_CONFIG,
        credentials.unwrap_or_default(),
    )
    .manifest)
}

fn typed_secret(
    namespace: &str,
    name: &str,
    (sort, entry): (&str, &str),
    text: String,
) -> Referenced {
    let data = Data::from([(entry.into(), text.into())]);
    let manifest =
        Manifest::with_data(kinds::SECRET, name, &data).set(Patch::of(&Typed { r#type: sort }));
    Referenced::new(in_namespace(manifest, namespace), data)
}

impl Secrets {
    pub fn all(self) -> impl Iterator<Item = Referenced> {
        [self.pull].into_iter().chain(self.ssh)
    }
}

impl Referenced {
    /// `data` is all the entries of `manifest`.
    pub fn new(manifest: Manifest, data: Data) -> Self {
        Self {
            manifest,
            data,
            is_placeholder: false,
        }
    }

    pub fn reference(&self) -> LocalReference {
        LocalReference {
            name: self.manifest.id.name.clone(),
        }
    }

    /// False if it is there already. One with other content is an error, and is not overwritten.
    pub async fn is_needed(&self, management: &Management) -> anyhow::Result<bool> {
        let id = &self.manifest.id;
        let Some(live) = management.find(&management.namespace, id).await? else {
            return Ok(true);
        };
        let mut owners = live.owners().into_iter();
        ensure!(
            !live.is_being_deleted()
                && !owners.any(|owner| owner.kind == kinds::HOSTED_CLUSTER.name),
            "{id} belongs to an earlier cluster and is about to go; try again in a moment"
        );
        ensure!(
            self.is_placeholder || live.data() == self.data,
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
