//! The HostedCluster that is backed up, as the management cluster's API tells of it.

use std::fs;

use anyhow::Context;
use hostplane_api::hosted_cluster::control_plane_namespace;
use hostplane_backup::{Key, Taken, key_secret};
use hostplane_engine::{Cluster, Metrics, Namespace, kinds};
use hostplane_etcd::{Dialer, TlsFiles};
use hostplane_runtime::kube_client;

use crate::endpoints::Endpoints;
use crate::{Flags, warn_of};

pub struct Hosted<'a> {
    management: Cluster,
    pub flags: &'a Flags,
    pub name: &'a str,
    inside: String,
    pub key: Key,
}

impl<'a> Hosted<'a> {
    pub async fn find(flags: &'a Flags) -> anyhow::Result<Self> {
        let name = flags.cluster.as_deref().context("give --cluster")?;
        let client = kube_client::ambient("etcd-backup").await?;
        let management = Cluster::new(client, Metrics::register(&Default::default())?);
        let key = Key::fetch(management.namespace(&flags.namespace), name).await?;
        Ok(Self {
            key: key.with_context(|| format!("{} is missing", key_secret(name)))?,
            inside: control_plane_namespace(&flags.namespace, name),
            management,
            flags,
            name,
        })
    }

    pub fn home(&self) -> Namespace<'_> {
        self.management.namespace(&self.flags.namespace)
    }

    /// The control plane's namespace.
    pub fn inside(&self) -> Namespace<'_> {
        self.management.namespace(&self.inside)
    }

    pub async fn take_backup(&self) -> anyhow::Result<Taken> {
        let members = Endpoints {
            first: &self.flags.etcd_endpoint,
            dialer: self.dialer().await?,
        };
        let folder = self.flags.folder();
        let taken =
            hostplane_backup::take(self.home(), self.name, &self.key, &members, folder).await?;
        warn_of(&taken.faults);
        Ok(taken)
    }

    /// With the certificates that etcd has now.
    pub async fn dialer(&self) -> anyhow::Result<Dialer> {
        let folder = tempfile::tempdir_in(self.flags.folder())?;
        for id in [
            kinds::SECRET.named("etcd-client-tls"),
            kinds::CONFIG_MAP.named("etcd-ca"),
        ] {
            let live = self.inside().fetch::<()>(&id).await?;
            for (name, content) in live.with_context(|| format!("{id} is missing"))?.data() {
                fs::write(folder.path().join(name), content)?;
            }
        }
        let [cert_file, key_file, ca_file] =
            ["etcd-client.crt", "etcd-client.key", "ca.crt"].map(|name| folder.path().join(name));
        TlsFiles {
            cert_file,
            key_file,
            ca_file,
        }
        .load()
    }
}
