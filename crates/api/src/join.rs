//! The credential with which a new kubelet asks for its own certificate.

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// On a HostedCluster: a request, as in [`crate::upkeep`]. Credentials and token Secrets carry the last one.
pub const ROTATE_JOIN: &str = "hostplane.dev/rotate-join";
pub const GROUP: &str = "system:bootstrappers";
/// The Secret with the credential of no pool. Those of pools add `-POOL`.
pub const KUBECONFIG: &str = "bootstrap-kubeconfig";
const USER: &str = "system:bootstrap:node";

/// On a HostedCluster: a list of [`TokenRequest`]s in JSON.
pub const TOKEN_REQUESTS: &str = "hostplane.dev/join-tokens";
/// On the ConfigMap with the workers' settings: the number of the last request that was answered.
pub const TOKENS_ISSUED: &str = "hostplane.dev/join-tokens-issued";
/// The group of the bootstrap tokens that were made on request.
pub const TOKEN_GROUP: &str = "system:bootstrappers:hostplane";
/// A condition from hosted-cluster-config-operator. Builds that make no tokens do not report it.
pub const KUBEADM_READY: &str = "KubeadmReady";

/// Asks for a bootstrap token. It holds no secret: the one who asks and the one who answers both
/// derive the token from [`Self::context`] and the administrator's private key.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub struct TokenRequest {
    /// Higher than that of every earlier request.
    pub number: u64,
    pub expires: Timestamp,
    /// That of the last rotation before it.
    #[serde(default)]
    pub generation: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pool: Option<String>,
}

impl TokenRequest {
    /// The commands and a cluster's pods may be of different builds, so this text never changes.
    pub fn context(&self) -> String {
        let (expires, pool) = (self.expires.as_second(), self.pool.as_deref());
        let pool = pool.unwrap_or_default();
        format!("bootstrap token {} {expires} {pool}", self.number)
    }
}

pub fn kubeconfig_of(pool: &str) -> String {
    format!("{KUBECONFIG}-{pool}")
}

/// What the user name in such a credential says: `system:bootstrap:node[:GENERATION[:POOL]]`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Joiner {
    /// The request of the last rotation, or 0.
    pub generation: u64,
    pub pool: Option<String>,
}

impl Joiner {
    /// `None` for any other user, such as that of a bootstrap token.
    fn parse(user: &str) -> Option<Self> {
        let mut parts = user.strip_prefix(USER)?.splitn(3, ':');
        parts.next().filter(|rest| rest.is_empty())?;
        let generation = parts.next().map_or(Some(0), |number| number.parse().ok())?;
        Some(Self {
            generation,
            pool: parts.next().map(Into::into),
        })
    }

    /// A bootstrap token's user name is fixed, so a group says the same. A group has no dots.
    pub fn group(&self) -> String {
        let pool = self.pool.iter().map(|pool| format!(":{pool}"));
        let pool = pool.collect::<String>().replace('.', ":");
        format!("{TOKEN_GROUP}:{}{pool}", self.generation)
    }

    /// `None` for a token that the guest's administrator made.
    pub fn of(user: &str, groups: &[String]) -> Option<Self> {
        let of_group = |group: &String| {
            let rest = group.strip_prefix(TOKEN_GROUP)?.strip_prefix(':')?;
            let mut parts = rest.splitn(2, ':');
            Some(Self {
                generation: parts.next()?.parse().ok()?,
                pool: parts.next().map(|pool| pool.replace(':', ".")),
            })
        };
        Self::parse(user).or_else(|| groups.iter().find_map(of_group))
    }
}

impl fmt::Display for Joiner {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match (self.generation, &self.pool) {
            (0, None) => f.write_str(USER),
            (generation, None) => write!(f, "{USER}:{generation}"),
            (generation, Some(pool)) => write!(f, "{USER}:{generation}:{pool}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_reads_back_and_a_tokens_user_is_none_of_ours() {
        for (generation, pool) in [(0, None), (7, None), (0, Some("a.b".to_owned()))] {
            let joiner = Joiner { generation, pool };
            let groups = [TOKEN_GROUP.into(), joiner.group()];
            let of_token = Joiner::of("system:bootstrap:abcdef", &groups);
            assert_eq!(of_token.as_ref(), Some(&joiner));
            assert_eq!(Joiner::of(&joiner.to_string(), &[]), Some(joiner));
        }
        assert_eq!(Joiner::of("system:bootstrap:node01", &[GROUP.into()]), None);
    }
}
