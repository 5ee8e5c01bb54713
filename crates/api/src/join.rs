//! The credential with which a new kubelet asks for its own certificate.

use std::fmt;

/// On a HostedCluster: a request, as in [`crate::upkeep`]. Credentials and token Secrets carry the last one.
pub const ROTATE_JOIN: &str = "hostplane.dev/rotate-join";
pub const GROUP: &str = "system:bootstrappers";
/// The Secret with the credential of no pool. Those of pools add `-POOL`.
pub const KUBECONFIG: &str = "bootstrap-kubeconfig";
const USER: &str = "system:bootstrap:node";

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
    pub fn parse(user: &str) -> Option<Self> {
        let mut parts = user.strip_prefix(USER)?.splitn(3, ':');
        parts.next().filter(|rest| rest.is_empty())?;
        let generation = parts.next().map_or(Some(0), |number| number.parse().ok())?;
        Some(Self {
            generation,
            pool: parts.next().map(Into::into),
        })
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
            assert_eq!(Joiner::parse(&joiner.to_string()), Some(joiner));
        }
        assert_eq!(Joiner::parse("system:bootstrap:node01"), None);
    }
}
