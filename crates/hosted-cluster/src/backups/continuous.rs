//! Whether a schedule can have a continuous backup, and how that is doing.

use hostplane_api::continuous_backup::{self, CONDITION, REPORT};
use hostplane_api::views::Claim;
use hostplane_engine::conditions::Finding;
use hostplane_engine::{Live, Namespace, Rollout, Sample, kinds};

use super::{Schedule, labels, objects};
use crate::report::Report;

/// Which pods can reach the place of the backups at once.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sharing {
    Anywhere,
    OnOneNode,
    /// A pod that ran all the time would lock the scheduled backups out.
    None,
}

impl Sharing {
    pub fn of(home: Namespace, schedule: &Schedule) -> Self {
        let Some(claim) = schedule.destination.claim() else {
            return Self::Anywhere;
        };
        let claim: Live<Claim> = home.get(&kinds::CLAIM.named(claim)).unwrap_or_default();
        let has = |mode| claim.spec.access_modes.iter().any(|one| one == mode);
        if has("ReadWriteMany") {
            Self::Anywhere
        } else if has("ReadWriteOncePod") {
            Self::None
        } else {
            Self::OnOneNode
        }
    }
}

/// `sharing` is `None` unless a continuous backup is wanted, and its schedule has started.
pub fn report(report: &mut Report<'_>, sharing: Option<Sharing>) -> Option<Sample> {
    let Some(sharing) = sharing.filter(|_| !objects::is_down(&report.object)) else {
        report.remove(CONDITION);
        return None;
    };
    let finding = match sharing {
        Sharing::None => {
            let problem = "its claim takes only one pod at a time; choose another, or set hostplane.dev/backup-continuous to false";
            Finding::new(false, "ClaimNotShared", problem)
        }
        _ => finding(report.namespace, &objects::name(&report.object)),
    };
    let value = finding.holds().into();
    report.set(CONDITION, finding);
    Some(Sample {
        name: "hostplane_backup_continuous",
        help: "1 while the last seconds can be restored from the continuous backup",
        labels: labels(&report.object),
        value,
    })
}

fn finding(home: Namespace<'_>, name: &str) -> Finding {
    let deployment: Live = home.get(&kinds::DEPLOYMENT.named(name)).unwrap_or_default();
    let file: Live = home.get(&kinds::CONFIG_MAP.named(name)).unwrap_or_default();
    let told = serde_json::from_str(file.annotation(REPORT).unwrap_or_default()).ok();
    match told.filter(|_| Rollout::of(&deployment).ready > 0) {
        Some(continuous_backup::Report {
            trouble: Some((trouble, message)),
            ..
        }) => Finding::new(false, format!("{trouble:?}"), message),
        Some(continuous_backup::Report { last_gap, .. }) => Finding::as_expected(
            last_gap
                .map(|gap| format!("the last gap was found at {gap}"))
                .unwrap_or_default(),
        ),
        None => Finding::new(
            false,
            "Starting",
            format!("waiting for the pod of Deployment {name}"),
        ),
    }
}
