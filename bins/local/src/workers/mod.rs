//! The workers of hosted clusters: machines that get nothing but what a user would give them.

mod kubeadm;
mod machine;
mod readiness;
mod shared_host;
mod units;
mod way;

use std::path::Path;

use anyhow::Context;
use serde::{Deserialize, Serialize};

pub use self::way::Way;
use crate::hosted::{ClusterId, HostedCluster};
use crate::kubectl::Kubectl;
use crate::network::{MAX_WORKERS, Port, Switch};
use crate::node::Node;
use crate::state_dir::StateDir;
use crate::tools::Tools;
use crate::{files, management};

const RECORD: &str = "worker.json";

#[derive(Serialize, Deserialize)]
struct Record {
    cluster: ClusterId,
    pool: Option<String>,
    port: Port,
    #[serde(default)]
    way: Way,
}

/// What a machine is given to join with.
pub struct UserData {
    way: Way,
    pool: Option<String>,
    text: String,
}

impl UserData {
    /// Without a pool's name: of the cluster's only pool, or of the one that has the cluster's name.
    /// With kubeadm, the machine is then in none.
    pub fn of(cluster: &HostedCluster, pool: Option<&str>, way: Way) -> anyhow::Result<Self> {
        let (pool, text) = match way.format() {
            Some(format) => {
                let pool = cluster.pool(pool)?;
                let text = cluster.ask(&["user-data", &pool, "--format", format.as_str()])?;
                (Some(pool), text)
            }
            None => (
                pool.map(str::to_owned),
                kubeadm::script(&cluster.version(), &cluster.join_command(pool)?),
            ),
        };
        Ok(Self { way, pool, text })
    }

    /// What another program has made, such as a bootstrap provider of Cluster API.
    pub fn read(file: &Path, way: Way) -> anyhow::Result<Self> {
        let text = files::read(file)?;
        let text = text.with_context(|| format!("there is no file {}", file.display()))?;
        let pool = None;
        Ok(Self { way, pool, text })
    }
}

pub struct Worker<'a> {
    dir: &'a StateDir,
    pub node: Node<'a>,
    record: Record,
}

fn name_of(number: u8) -> String {
    format!("worker-{number}")
}

impl<'a> Worker<'a> {
    pub fn all(dir: &'a StateDir) -> anyhow::Result<Vec<Self>> {
        let mut workers = Vec::new();
        for node in Node::all(dir)? {
            if let Some(record) = files::read_json(&node.file(RECORD))? {
                workers.push(Self { dir, node, record });
            }
        }
        workers.sort_by_key(|worker| worker.record.port.number);
        Ok(workers)
    }

    /// A machine that has never been started.
    pub fn create(
        dir: &'a StateDir,
        cluster: &ClusterId,
        user_data: &UserData,
    ) -> anyhow::Result<Self> {
        let others: Vec<_> = Self::all(dir)?
            .into_iter()
            .map(|worker| worker.record)
            .collect();
        let free = |part: fn(Port) -> u8| {
            let free = (1..=MAX_WORKERS)
                .find(|&number| others.iter().all(|other| part(other.port) != number));
            free.with_context(|| format!("there are {MAX_WORKERS} workers, which is the limit"))
        };
        let sibling = others.iter().find(|other| other.cluster == *cluster);
        let bridge = sibling.map_or_else(
            || free(|port| port.bridge),
            |sibling| Ok(sibling.port.bridge),
        )?;
        let port = Port {
            bridge,
            number: free(|port| port.number)?,
        };

        let node = Node::new(dir, &name_of(port.number));
        let record = Record {
            cluster: cluster.clone(),
            pool: user_data.pool.clone(),
            way: user_data.way,
            port,
        };
        dir.raise_format()?;
        node.delete()?;
        node.give_user_data(&user_data.text)?;
        files::write_json(&node.file(RECORD), &record)?;
        Ok(Self { dir, node, record })
    }

    pub fn name(&self) -> &str {
        self.node.name()
    }

    pub fn cluster(&self) -> &ClusterId {
        &self.record.cluster
    }

    pub fn pool(&self) -> Option<&str> {
        self.record.pool.as_deref()
    }

    pub fn way(&self) -> Way {
        self.record.way
    }

    /// What to tell the user once its cluster is gone.
    pub fn orphaned(&self) -> String {
        format!(
            "its cluster was deleted; `hostplane local remove-node {}` deletes it too",
            self.name()
        )
    }

    /// Starts it unless it runs, without waiting for it.
    pub fn start(&self, tools: &Tools, cluster: &HostedCluster) -> anyhow::Result<()> {
        if self.node.runs()? {
            return Ok(());
        }
        // A crash or a power cut leaves cgroups and files behind.
        self.node.stop()?;
        let switch = self
            .switch(tools)?
            .context("the management node has ended")?;
        let port = self.record.port;
        let has_pod_network = cluster.runs_flannel(self.dir)?;
        let plan = machine::plan(&self.node, port, self.way(), has_pod_network)?;
        self.dir.raise_format()?;
        self.node.start(&plan, &[], |pid| switch.plug(port, pid))
    }

    /// Ends it, and deletes its disk and its logs.
    pub fn remove(&self, tools: &Tools) -> anyhow::Result<()> {
        self.node.refuse_mounts()?;
        self.node.stop()?;
        let port = self.record.port;
        if let Some(switch) = self.switch(tools)? {
            switch.unplug(port)?;
            if Self::all(self.dir)?
                .iter()
                .filter(|worker| worker.record.port.bridge == port.bridge)
                .count()
                == 1
            {
                switch.remove_bridge(port)?;
            }
        }
        // First, so that half a disk is never taken for a worker.
        files::remove(&self.node.file(RECORD))?;
        self.node.delete()
    }

    /// Deletes the Node of a worker that has ended, if its cluster is still there.
    pub fn deregister(&self, management: &Kubectl) -> anyhow::Result<()> {
        if let Some(cluster) = HostedCluster::with_id(management, self.cluster())? {
            cluster.kubectl(self.dir)?.run([
                "delete",
                "node",
                self.name(),
                "--ignore-not-found",
                "--wait=false",
            ])?;
        }
        Ok(())
    }

    fn switch<'t>(&self, tools: &'t Tools) -> anyhow::Result<Option<Switch<'t>>> {
        let pid = Node::new(self.dir, management::NAME).pid()?;
        Ok(pid.map(|management_pid| Switch {
            tools,
            management_pid,
        }))
    }
}
