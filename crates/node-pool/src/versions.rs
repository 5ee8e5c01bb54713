//! Which version a pool may have beside its control plane.

use std::fmt;

use hostplane_api::hosted_cluster::UpdateState;
use hostplane_engine::Blocked;
use hostplane_engine::conditions::Finding;

use crate::views::{HostedCluster, Versions};

const MAX_SKEW: u64 = 3;
const OLDEST_OPENSHIFT: Minor = Minor(4, 14);
const NEWEST_OPENSHIFT: Minor = Minor(4, 21);

/// No rule looks at the patch level.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Minor(pub u64, pub u64);

impl Minor {
    pub fn of(version: &str) -> Option<Self> {
        let mut numbers = version
            .trim_start_matches('v')
            .split('.')
            .map(|number| number.parse().ok());
        Some(Self(numbers.next()??, numbers.next()??))
    }
}

impl From<&semver::Version> for Minor {
    fn from(version: &semver::Version) -> Self {
        Self(version.major, version.minor)
    }
}

impl fmt::Display for Minor {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}.{}", self.0, self.1)
    }
}

/// The version of the HostedCluster's last complete rollout.
fn completed(hosted_cluster: &HostedCluster) -> Option<Minor> {
    let mut history = hosted_cluster.status.version.history.iter();
    Minor::of(
        &history
            .find(|update| update.state == UpdateState::Completed)?
            .version,
    )
}

/// The same, or before the first one ends, the version that the status says is on its way.
pub fn reported(hosted_cluster: &HostedCluster) -> Option<Minor> {
    let Versions { desired, history } = &hosted_cluster.status.version;
    let mut underway = history.first().into_iter().chain([desired]);
    completed(hosted_cluster).or_else(|| underway.find_map(|update| Minor::of(&update.version)))
}

pub fn skew(pool: Minor, control_plane: Minor) -> Result<(), Blocked> {
    if pool > control_plane {
        Err(Blocked::invalid(format!(
            "the pool's version {pool} is newer than the control plane's {control_plane}"
        )))
    } else if pool.0 != control_plane.0 || pool.1.saturating_add(MAX_SKEW) < control_plane.1 {
        Err(Blocked::invalid(format!(
            "the pool's version {pool} is more than {MAX_SKEW} minor versions older than the control plane's \
             {control_plane}"
        )))
    } else {
        Ok(())
    }
}

pub fn skew_finding(pool: Minor, control_plane: Option<Minor>) -> Finding {
    match control_plane.map(|control_plane| skew(pool, control_plane)) {
        Some(Ok(())) => Finding::as_expected(""),
        Some(Err(fault)) => fault.finding("UnsupportedSkew"),
        None => Finding {
            reason: crate::report::VALIDATION_FAILED.into(),
            ..Finding::unknown("the version of the control plane is not known yet")
        },
    }
}

/// HyperShift's rules. `current` is what the nodes have.
pub fn openshift(
    wanted: Minor,
    current: Option<Minor>,
    control_plane: Minor,
    network: &str,
) -> Result<(), Blocked> {
    let newest = control_plane.min(NEWEST_OPENSHIFT);
    match current {
        _ if wanted < OLDEST_OPENSHIFT => Err(Blocked::invalid(format!(
            "{wanted} is too old; the oldest supported is {OLDEST_OPENSHIFT}"
        ))),
        _ if wanted > newest => Err(Blocked::invalid(format!(
            "{wanted} is too new; the newest for this cluster is {newest}"
        ))),
        Some(current) if wanted < current => Err(Blocked::invalid(format!(
            "nodes cannot go back from {current} to {wanted}"
        ))),
        Some(current) if wanted > current && network == "OpenShiftSDN" => Err(Blocked::invalid(
            format!("nodes cannot go from {current} to {wanted} while the network is OpenShiftSDN"),
        )),
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use hostplane_api::views::read;
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn a_pool_is_no_newer_than_its_control_plane_and_at_most_three_minors_older() {
        let allowed: Vec<_> = (28..38)
            .filter(|minor| skew(Minor(1, *minor), Minor(1, 34)).is_ok())
            .collect();
        assert_eq!(allowed, [31, 32, 33, 34]);
        assert!(skew(Minor(4, 21), Minor(5, 0)).is_err());
    }

    #[test]
    fn an_upgrade_counts_once_it_is_complete() {
        let update = |state, version| json!({ "state": state, "version": version });
        let cluster =
            |history: &[Value]| read(&json!({ "status": { "version": { "history": history } } }));
        let (partial, done) = (update("Partial", "1.35.0"), update("Completed", "1.34.3"));
        assert_eq!(
            reported(&cluster(&[partial.clone(), done])),
            Some(Minor(1, 34))
        );
        assert_eq!(reported(&cluster(&[partial])), Some(Minor(1, 35)));
    }

    #[test]
    fn openshift_has_rules_of_its_own() {
        let check = |wanted, current: Option<u64>, control_plane, network| {
            openshift(
                Minor(4, wanted),
                current.map(|minor| Minor(4, minor)),
                Minor(4, control_plane),
                network,
            )
        };
        assert_eq!(check(14, None, 21, "OpenShiftSDN"), Ok(()));
        assert_eq!(check(20, Some(19), 20, "Other"), Ok(()));
        assert!(
            check(13, None, 21, "")
                .unwrap_err()
                .message
                .contains("too old")
        );
        assert!(
            check(21, None, 20, "")
                .unwrap_err()
                .message
                .contains("is 4.20")
        );
        assert!(
            check(22, None, 22, "")
                .unwrap_err()
                .message
                .contains("is 4.21")
        );
        assert!(
            check(19, Some(20), 21, "")
                .unwrap_err()
                .message
                .contains("go back")
        );
        assert!(
            check(20, Some(19), 21, "OpenShiftSDN")
                .unwrap_err()
                .message
                .contains("OpenShiftSDN")
        );
    }
}
