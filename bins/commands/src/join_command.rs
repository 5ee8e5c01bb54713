//! `hostplane join-command`.
//!
//! The guest may be out of our reach, so its operator makes the token. No secret travels for that:
//! both sides derive the token from the request and the key in the administrator's kubeconfig.

use std::time::Duration;

use anyhow::{bail, ensure};
use hostplane_api::join::{KUBEADM_READY, ROTATE_JOIN, TOKEN_REQUESTS, TokenRequest};
use hostplane_api::upkeep::UP_TO_DATE;
use hostplane_engine::{Live, Patch, kinds, to_json};
use hostplane_pki::{BootstrapToken, public_key_pin};
use hostplane_runtime::shell;
use jiff::Timestamp;
use serde::Serialize;

use crate::admin::Admin;
use crate::management::refusal;
use crate::options::{Options, lifetime};
use crate::output::{self, tell};
use crate::progress::Deadline;
use crate::state::{State, complaint};
use crate::upkeep::{NamedCluster, completed, is_hibernating, request_after};
use crate::views::{Cluster, cluster_of};

/// Several commands may ask at once, and the operator writes to the cluster too.
const ATTEMPTS: u8 = 50;
const MOST_OPEN_REQUESTS: usize = 100;

/// Print the `kubeadm join` command with which a machine joins a cluster
#[derive(clap::Args)]
pub struct Flags {
    /// The HostedCluster
    name: String,
    /// How long machines can join with it, from 1m to 720h
    #[arg(long, value_name = "DURATION", value_parser = lifetime, default_value = "2h")]
    ttl: Duration,
    /// The NodePool whose labels and taints the Nodes get
    #[arg(long, value_name = "NAME")]
    pool: Option<String>,
    #[command(flatten)]
    deadline: Deadline,
    #[command(flatten)]
    options: Options,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Join {
    api_server_endpoint: String,
    token: String,
    ca_cert_hash: String,
    expires: Timestamp,
}

pub fn run(flags: Flags) -> anyhow::Result<()> {
    crate::execute(async {
        let (name, management) = (&flags.name, flags.options.connect().await?);
        let (cluster, hosted) = NamedCluster::find_kubernetes(&management, name).await?;
        check(&hosted, &flags.options.repeated())?;
        if let Some(pool) = &flags.pool {
            let owner = cluster_of(&management.get(&kinds::NODE_POOL.named(pool)).await?);
            ensure!(owner == *name, "pool {pool} belongs to cluster {owner}");
        }
        let admin = Admin::read(&management, &hosted).await?;
        let request = ask(cluster, flags.ttl, flags.pool).await?;
        let unanswered = |control_plane: &Live| {
            let usual = "the cluster's operator has not made it yet";
            (completed(control_plane).join_token < Some(request.number))
                .then(|| complaint(control_plane, KUBEADM_READY).unwrap_or_else(|| usual.into()))
        };
        cluster
            .wait(&flags.deadline.into(), "a token", unanswered)
            .await?;

        let (_, hosted) = NamedCluster::find_kubernetes(&management, name).await?;
        ensure!(
            generation(&hosted) == request.generation
                && request.expires > Timestamp::now()
                && Admin::read(&management, &hosted).await? == admin,
            "the token expired or a key was rotated meanwhile; run the command again"
        );
        if let Some(why) = complaint(&hosted, KUBEADM_READY) {
            tell(&format!("Warning: {why}"));
        }
        let join = Join::new(&hosted, &admin, &request)?;
        match flags.options.output {
            Some(format) => format.print(&to_json(&join)),
            None => output::print(&join.command()),
        }
    })
}

/// `again` has the flags with which another command finds the cluster.
fn check(hosted: &Live, again: &str) -> anyhow::Result<()> {
    let name = hosted.name();
    ensure!(
        !is_hibernating(hosted),
        "cluster {name} hibernates; run hostplane wake {name}{again}"
    );
    ensure!(
        hosted.holds("Available"),
        "cluster {name} is not Available: {}",
        State::of_cluster(hosted).message
    );
    ensure!(
        hosted.condition(KUBEADM_READY).is_some() || complaint(hosted, UP_TO_DATE).is_none(),
        "cluster {name} is pinned to a build that makes no tokens; run hostplane repin {name}{again}"
    );
    Ok(())
}

fn generation(hosted: &Live) -> u64 {
    let last = hosted.annotation(ROTATE_JOIN);
    last.and_then(|text| text.parse().ok()).unwrap_or_default()
}

/// Adds a request to those that are still open.
async fn ask(
    cluster: NamedCluster<'_>,
    lifetime: Duration,
    pool: Option<String>,
) -> anyhow::Result<TokenRequest> {
    let (management, name) = (cluster.management, cluster.name);
    for _ in 0..ATTEMPTS {
        let hosted = management.get(&kinds::HOSTED_CLUSTER.named(name)).await?;
        let (now, answered) = (Timestamp::now(), completed(&hosted).join_token);
        let noted = hosted.annotation(TOKEN_REQUESTS).unwrap_or_default();
        let mut open: Vec<TokenRequest> = serde_json::from_str(noted).unwrap_or_default();
        let request = TokenRequest {
            number: request_after(open.iter().map(|one| one.number).chain(answered)),
            expires: Timestamp::from_second(now.checked_add(lifetime)?.as_second())?,
            generation: generation(&hosted),
            pool: pool.clone(),
        };
        open.retain(|one| Some(one.number) > answered && one.expires > now);
        ensure!(
            open.len() < MOST_OPEN_REQUESTS,
            "{MOST_OPEN_REQUESTS} requests wait for an answer; see hostplane status {name}"
        );
        open.push(request.clone());
        let patch = Patch::new().annotation(TOKEN_REQUESTS, &*to_json(&open).to_string());
        match management.patch(&hosted, patch).await {
            Err(error) if refusal(&error) == Some(409) => {}
            outcome => return outcome.map(|()| request),
        }
    }
    bail!("cluster {name} changes too often; run the command again")
}

impl Join {
    fn new(hosted: &Live, admin: &Admin, request: &TokenRequest) -> anyhow::Result<Self> {
        let BootstrapToken { id, secret } = BootstrapToken::derive(&admin.key, &request.context());
        let endpoint = hosted.view::<Cluster>().status.control_plane_endpoint;
        Ok(Self {
            api_server_endpoint: endpoint.host_and_port(),
            token: format!("{id}.{secret}"),
            ca_cert_hash: public_key_pin(&String::from_utf8_lossy(&admin.authorities))?,
            expires: request.expires,
        })
    }

    fn command(&self) -> String {
        format!(
            "kubeadm join {} --token {} --discovery-token-ca-cert-hash {}\n",
            shell::word(&self.api_server_endpoint),
            self.token,
            self.ca_cert_hash
        )
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_pin_is_an_obstacle_only_for_a_build_that_does_not_know_kubeadm() {
        let checked = |conditions: &[(&str, &str)]| {
            let all = conditions.iter().chain(&[("Available", "True")]);
            let all = all.map(|(name, status)| json!({ "type": name, "status": status }));
            let status = json!({ "conditions": all.collect::<Vec<_>>() });
            let object = json!({ "metadata": { "name": "a" }, "status": status });
            check(&Live::new(kinds::HOSTED_CLUSTER, object), " -n b")
        };
        let refusal = checked(&[(UP_TO_DATE, "False")]).unwrap_err().to_string();
        assert!(refusal.ends_with("run hostplane repin a -n b"), "{refusal}");
        checked(&[(UP_TO_DATE, "False"), (KUBEADM_READY, "True")]).unwrap();
        checked(&[(UP_TO_DATE, "True")]).unwrap();
    }
}
