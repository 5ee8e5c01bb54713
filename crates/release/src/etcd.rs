//! etcd's versions, and the steps by which its data gets from one to another.

use std::fmt;

use crate::Reference;

/// What releases bring of each minor version, with the first Kubernetes to have it.
///
/// A new patch here reaches a cluster when its pin moves.
const BROUGHT: [(u32, Version); 2] = [(0, Version::new(5, 33)), (34, Version::new(6, 14))];

/// The oldest patch of each minor version from which etcd's upgrade guides go on to the next.
const FLOORS: [Version; 2] = [Version::new(5, 26), Version::new(6, 11)];

/// 3.MINOR.PATCH
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version {
    pub minor: u32,
    patch: u32,
}

impl Version {
    const fn new(minor: u32, patch: u32) -> Self {
        Self { minor, patch }
    }

    /// As etcd or an image's tag spells it: `3.6.14`, `v3.6.14` or `3.6.14-0`.
    pub fn parse(text: &str) -> Option<Self> {
        let numbers = text.trim_start_matches('v').split(['-', '_']).next()?;
        let (minor, patch) = numbers.strip_prefix("3.")?.split_once('.')?;
        Some(Self::new(minor.parse().ok()?, patch.parse().ok()?))
    }

    /// `None` if its tag does not tell.
    pub fn of_image(image: &str) -> Option<Self> {
        Self::parse(image.parse::<Reference>().ok()?.tag()?)
    }

    pub(crate) fn for_kubernetes(minor: u32) -> Self {
        let newest = BROUGHT.into_iter().rfind(|(since, _)| *since <= minor);
        newest.unwrap_or(BROUGHT[0]).1
    }

    /// The version that members of this one must reach before the next minor version.
    pub fn floor(self) -> Self {
        let floor = FLOORS.into_iter().find(|floor| floor.minor == self.minor);
        floor.unwrap_or(Self::new(self.minor, 0))
    }

    /// Whether `next` can take over data that this version has served.
    pub fn leads_to(self, next: Self) -> bool {
        match next.minor.checked_sub(self.minor) {
            Some(0) => true,
            Some(1) => self >= self.floor(),
            _ => false,
        }
    }

    /// The next of the releases' versions on the way to `goal`, if there is one. Past the goal, that
    /// is a patch of the same minor version.
    pub fn step_towards(self, goal: Self) -> Option<Self> {
        let highest = goal.minor.max(self.minor);
        let mut brought = BROUGHT.into_iter().map(|(_, version)| version);
        brought.rfind(|next| next.minor <= highest && self.leads_to(*next))
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "3.{}.{}", self.minor, self.patch)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn version(text: &str) -> Version {
        Version::parse(text).unwrap()
    }

    #[test]
    fn data_goes_to_any_patch_and_from_a_late_one_to_the_next_minor_version() {
        let verdicts = |from| {
            ["3.4.30", "3.5.0", "3.6.5", "3.7.0"].map(|next| version(from).leads_to(version(next)))
        };
        assert_eq!(verdicts("3.5.25"), [false, true, false, false]);
        assert_eq!(verdicts("3.5.26"), [false, true, true, false]);
        assert_eq!(verdicts("3.6.10"), [false, false, true, false]);
    }

    #[test]
    fn the_way_skips_no_step_and_never_leads_down() {
        let way = |from, kubernetes| {
            let goal = Version::for_kubernetes(kubernetes);
            let next = |last: &Version| last.step_towards(goal).filter(|next| next != last);
            let steps = std::iter::successors(Some(version(from)), next).skip(1);
            Vec::from_iter(steps.map(|step| step.to_string())).join(" ")
        };
        assert_eq!(way("3.4.23", 34), "3.5.33 3.6.14");
        assert_eq!(way("3.5.24", 34), "3.5.33 3.6.14");
        assert_eq!(way("3.5.24", 33), "3.5.33");
        assert_eq!(way("3.5.26", 34), "3.6.14");
        assert_eq!(way("3.6.5", 33), "3.6.14");
        assert_eq!(way("3.7.1", 34), "");
        assert_eq!(way("3.3.27", 34), "");
    }

    #[test]
    fn only_a_tag_that_is_a_version_of_etcd_tells_one() {
        let digest = format!("@sha256:{}", "0".repeat(64));
        for tag in [":3.6.5-0", ":v3.6.5", &format!(":3.6.5{digest}")] {
            let image = format!("a.test:5000/etcd{tag}");
            assert_eq!(Version::of_image(&image), Some(version("3.6.5")));
        }
        for tag in ["", ":latest", ":3.6", ":v4.21.0", &digest] {
            assert_eq!(Version::of_image(&format!("a.test/etcd{tag}")), None);
        }
    }
}
