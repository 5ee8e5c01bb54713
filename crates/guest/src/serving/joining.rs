//! Which newcomer gets a kubelet's client certificate, and which pool that makes its Node a part of.

use hostplane_api::ConditionStatus;
use hostplane_api::join::{GROUP, Joiner};
use hostplane_engine::{Live, Namespace, kinds};

use super::names::Verdict;
use super::request::{self, RequestSpec, SigningRequest};

const SIGNER: &str = "kubernetes.io/kube-apiserver-client-kubelet";
/// A Node's pool, by the credential with which it joined. A kubelet cannot edit a label in this domain.
pub const PROVEN_POOL: &str = "hostplane.node-restriction.kubernetes.io/pool";

pub fn is_newcomers(request: &SigningRequest) -> bool {
    request.spec.signer_name == SIGNER && request.spec.groups.contains(&GROUP.into())
}

/// For an approved request: the node, and the pool that its credential names.
pub fn outcome(request: &Live<SigningRequest>) -> Option<(String, Option<String>)> {
    request
        .condition("Approved")
        .filter(|_| is_newcomers(request))?;
    let joiner = Joiner::of(&request.spec.username, &request.spec.groups).unwrap_or_default();
    Some((request::joining_node(&request.spec).ok()?, joiner.pool))
}

pub fn judge(spec: &RequestSpec, generation: u64, nodes: Namespace) -> Verdict {
    let joiner = Joiner::of(&spec.username, &spec.groups);
    match joiner.as_ref().map(|joiner| joiner.generation) {
        Some(own) if own < generation => return Verdict::Deny("the credential is revoked".into()),
        Some(own) if own > generation => {
            return Verdict::Wait("the credential is of a rotation that is not in force".into());
        }
        _ => {}
    }
    let name = match request::joining_node(spec) {
        Ok(name) => name,
        Err(error) => return Verdict::Deny(error.to_string()),
    };
    let Some(node) = nodes.get::<()>(&kinds::NODE.named(&name)) else {
        return Verdict::Approve;
    };
    match (
        joiner.and_then(|joiner| joiner.pool),
        node.label(PROVEN_POOL),
    ) {
        (Some(own), Some(pool)) if own != pool => Verdict::Deny(format!(
            "Node {name} belongs to pool {pool}; delete it to move the machine to {own}"
        )),
        // A machine that is installed again finds its Node so within a minute of its last heartbeat.
        _ if node
            .condition("Ready")
            .is_some_and(|ready| ready.status == ConditionStatus::Unknown) =>
        {
            Verdict::Approve
        }
        _ => Verdict::Wait(format!("Node {name} exists, and is alive")),
    }
}
