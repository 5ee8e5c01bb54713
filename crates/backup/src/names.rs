//! The names of backups, which tell whose they are and when they were taken.

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::Offset;
use serde::Serialize;

use crate::Contents;

pub(crate) const SUFFIX: &str = ".backup";
pub(crate) const BEFORE_RESTORE: &str = "before-restore_";
const MANUAL: &str = "manual_";
const BASE: &str = "base_";
pub(crate) const TIME: &str = "%Y%m%dT%H%M%SZ";

/// Files whose names differ only in a time, by which they sort.
pub struct Series {
    pub(crate) prefix: String,
    suffix: &'static str,
}

impl Series {
    /// With its UID, so that neither a restored copy nor a later cluster of the same name prunes these.
    pub fn of_cluster(Contents { cluster, uid, .. }: &Contents) -> Self {
        Self::new(cluster.namespace(), cluster.name(), uid)
    }

    pub fn new(namespace: &str, cluster: &str, uid: &str) -> Self {
        Self {
            prefix: format!("{namespace}_{cluster}_{uid:.8}_"),
            suffix: SUFFIX,
        }
    }

    /// Those that the continuous backup starts from. They push out none of the schedule's.
    pub fn base(&self) -> Self {
        Self {
            prefix: format!("{}{BASE}", self.prefix),
            suffix: self.suffix,
        }
    }

    /// The folder of the pieces of the continuous backup.
    pub(crate) fn changes(&self) -> String {
        format!("{}changes", self.prefix)
    }

    /// When the file of this name was taken, if it is one of these.
    pub(crate) fn time_of(&self, name: &str) -> Option<Timestamp> {
        parse_time(name.strip_prefix(&self.prefix)?.strip_suffix(self.suffix)?)
    }

    /// Retention leaves those alone that a user has asked for.
    pub fn manual(self) -> Self {
        Self {
            prefix: self.prefix + MANUAL,
            ..self
        }
    }

    pub fn of_snapshots() -> Self {
        Self {
            prefix: String::new(),
            suffix: ".db",
        }
    }

    pub fn name_at(&self, time: Timestamp) -> String {
        format!("{}{}{}", self.prefix, time.strftime(TIME), self.suffix)
    }

    /// No retention deletes it, and no restore picks it unasked.
    pub fn name_before_restore(&self, time: Timestamp) -> String {
        format!("{BEFORE_RESTORE}{}", self.name_at(time))
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        let time = name
            .strip_prefix(&self.prefix)
            .and_then(|rest| rest.strip_suffix(self.suffix));
        time.is_some_and(|time| {
            time.len() >= 10 && time.chars().all(|c| matches!(c, '0'..='9' | 'T' | 'Z'))
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Origin {
    Schedule,
    Manual,
    BeforeRestore,
    /// The start of the continuous backup, or its new start after a gap.
    Continuous,
}

pub(crate) fn parse_time(text: &str) -> Option<Timestamp> {
    Offset::UTC
        .to_timestamp(DateTime::strptime(TIME, text).ok()?)
        .ok()
}

/// A backup, as far as its name tells.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Listed {
    pub name: String,
    /// The start of the HostedCluster's uid, which tells namesakes apart.
    pub uid: String,
    pub origin: Origin,
    pub taken_at: Timestamp,
}

impl Listed {
    /// `None` unless it is a backup of a cluster whose names begin with `prefix`.
    pub(crate) fn parse(name: &str, prefix: &str) -> Option<Self> {
        let superseded = name.strip_prefix(BEFORE_RESTORE);
        let (uid, time) = superseded
            .unwrap_or(name)
            .strip_prefix(prefix)?
            .strip_suffix(SUFFIX)?
            .split_once('_')?;
        let (origin, time) = match (
            superseded,
            time.strip_prefix(MANUAL),
            time.strip_prefix(BASE),
        ) {
            (Some(_), ..) => (Origin::BeforeRestore, time),
            (None, Some(time), _) => (Origin::Manual, time),
            (None, None, Some(time)) => (Origin::Continuous, time),
            (None, None, None) => (Origin::Schedule, time),
        };
        let taken_at = parse_time(time)?;
        Some(Self {
            name: name.into(),
            uid: uid.into(),
            origin,
            taken_at,
        })
    }
}
