use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, bail};
use hostplane_backup::{Location, Store};
use hostplane_etcd::{Endpoint, TlsFiles};
use hostplane_runtime::flags::{Pairs, parse_duration};

/// Save a snapshot of etcd, or a whole backup, to S3 or a folder
#[derive(clap::Args)]
pub struct Flags {
    /// A member, which also tells where the others are
    #[arg(long, value_name = "URL", value_parser = endpoint)]
    pub(crate) etcd_endpoint: Endpoint,
    /// The client certificate
    #[arg(
        long,
        value_name = "FILE",
        default_value = "/etc/etcd/tls/client/etcd-client.crt"
    )]
    etcd_client_cert: PathBuf,
    /// Its key
    #[arg(
        long,
        value_name = "FILE",
        default_value = "/etc/etcd/tls/client/etcd-client.key"
    )]
    etcd_client_key: PathBuf,
    /// The authorities that sign the members' certificates
    #[arg(
        long,
        value_name = "FILE",
        default_value = "/etc/etcd/tls/etcd-ca/ca.crt"
    )]
    etcd_ca_cert: PathBuf,
    /// Where the file is put together [default: the current folder]
    #[arg(long, value_name = "FOLDER")]
    backup_dir: Option<String>,
    /// The bucket
    #[arg(long, value_name = "NAME")]
    s3_bucket_name: Option<String>,
    /// What the object's name begins with
    #[arg(long, value_name = "PREFIX")]
    s3_key_prefix: Option<String>,
    /// The bucket's region [default: $AWS_REGION]
    #[arg(
        long,
        value_name = "REGION",
        default_value = "",
        hide_default_value = true
    )]
    s3_bucket_region: String,
    /// Tags of the object
    #[arg(long, value_name = "KEY=VALUE,...")]
    s3_object_tags: Vec<Pairs>,
    /// A folder or s3://BUCKET/PREFIX (or gs://, az://), in place of --s3-bucket-name and --s3-key-prefix
    #[arg(long, value_name = "PLACE")]
    to: Option<Location>,
    /// Afterwards, delete all but this many [default: delete none]
    #[arg(long, value_name = "COUNT", value_parser = clap::value_parser!(u16).range(1..))]
    pub(crate) keep: Option<u16>,
    /// Make an encrypted backup of this HostedCluster. Its keys and etcd's certificate come from the API.
    #[arg(long, value_name = "NAME")]
    pub(crate) cluster: Option<String>,
    /// The namespace of that HostedCluster
    #[arg(long, default_value = "clusters")]
    pub(crate) namespace: String,
    /// How long the snapshot may take
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = parse_duration)]
    pub(crate) timeout: Duration,
}

impl Flags {
    pub(crate) fn destination(&self) -> anyhow::Result<Location> {
        match (&self.to, &self.s3_bucket_name, &self.s3_key_prefix) {
            (Some(place), None, None) => Ok(place.clone()),
            (None, Some(bucket), Some(prefix)) => format!("s3://{bucket}/{prefix}")
                .parse()
                .context("--s3-bucket-name and --s3-key-prefix"),
            _ => bail!("give --s3-bucket-name and --s3-key-prefix, or else --to"),
        }
    }

    pub(crate) fn store(&self) -> Store<'static> {
        let tags = Pairs::merge(&self.s3_object_tags).into_iter().collect();
        Store::new(self.s3_bucket_region.clone(), tags)
    }

    pub(crate) fn folder(&self) -> &Path {
        Path::new(
            self.backup_dir
                .as_deref()
                .filter(|folder| !folder.is_empty())
                .unwrap_or("."),
        )
    }

    pub(crate) fn tls_files(&self) -> TlsFiles {
        TlsFiles {
            cert_file: self.etcd_client_cert.clone(),
            key_file: self.etcd_client_key.clone(),
            ca_file: self.etcd_ca_cert.clone(),
        }
    }
}

/// As in etcdctl, the scheme may be left out.
fn endpoint(text: &str) -> anyhow::Result<Endpoint> {
    if text.contains("://") {
        text.parse()
    } else {
        format!("https://{text}").parse()
    }
}
