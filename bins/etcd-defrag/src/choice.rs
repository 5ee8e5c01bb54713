//! Which member to defragment next.

use crate::flags::Thresholds;
use crate::survey::{Survey, Voter};
use hostplane_etcd::MemberId;

/// The first member that needs it and has not had its turn. The leader comes last.
pub fn next<'a>(
    survey: &'a Survey,
    done: &[MemberId],
    thresholds: Thresholds,
) -> Option<&'a Voter> {
    // A full etcd commits nothing, and so its count of free pages may never catch up with a compaction.
    let is_full = !survey.space_alarms.is_empty();
    let waiting = survey
        .voters
        .iter()
        .filter(|voter| !done.contains(&voter.member.id));
    waiting
        .filter(|voter| is_full || exceeds(voter, thresholds))
        .min_by_key(|voter| voter.is_leader)
}

fn exceeds(voter: &Voter, thresholds: Thresholds) -> bool {
    voter.db_bytes >= thresholds.min_db_bytes
        && free_percent(voter) >= thresholds.min_fragmented_percent
}

/// Rounded to two places.
fn free_percent(voter: &Voter) -> f64 {
    let free = voter.db_bytes.saturating_sub(voter.used_bytes);
    (free as f64 / voter.db_bytes.max(1) as f64 * 10_000.0).round() / 100.0
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::survey::Member;

    const THRESHOLDS: Thresholds = Thresholds {
        min_db_bytes: 100_000,
        min_fragmented_percent: 45.0,
    };

    fn voter(id: MemberId, db_bytes: u64, used_bytes: u64) -> Voter {
        let endpoint = "https://localhost:2379".parse().unwrap();
        let member = Member {
            id,
            name: id.to_string(),
            endpoint,
            is_learner: false,
        };
        Voter {
            member,
            is_leader: id == 1,
            db_bytes,
            used_bytes,
            quota_bytes: None,
        }
    }

    fn order(survey: &Survey) -> Vec<MemberId> {
        let mut done = Vec::new();
        while let Some(voter) = next(survey, &done, THRESHOLDS) {
            done.push(voter.member.id);
        }
        done
    }

    #[test]
    fn both_thresholds_must_be_met() {
        assert!(exceeds(&voter(1, 100_000, 55_000), THRESHOLDS));
        assert!(exceeds(&voter(1, 100_000, 55_004), THRESHOLDS));
        for (db_bytes, used_bytes) in [(100_000, 55_006), (99_999, 0), (0, 0), (100_000, 200_000)] {
            assert!(!exceeds(&voter(1, db_bytes, used_bytes), THRESHOLDS));
        }
        assert_eq!(free_percent(&voter(1, 0, 0)), 0.0);
    }

    #[test]
    fn the_leader_comes_last_and_an_alarm_overrides_the_thresholds() {
        let voters = vec![voter(1, 100_000, 0), voter(3, 100_000, 0), voter(2, 10, 10)];
        let mut survey = Survey {
            voters,
            space_alarms: Vec::new(),
        };
        assert_eq!(order(&survey), [3, 1]);
        survey.space_alarms.push(3);
        assert_eq!(order(&survey), [3, 2, 1]);
    }
}
