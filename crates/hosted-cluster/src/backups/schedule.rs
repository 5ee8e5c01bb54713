//! The annotations that ask for scheduled backups.

use anyhow::{Context, bail, ensure};
use hostplane_api::FieldError;
use hostplane_api::control_plane::EtcdManagement;
use hostplane_api::hosted_cluster::Spec;
use hostplane_api::upkeep::BACKUP;
use hostplane_backup::{Location, Storage};
use hostplane_control_plane::annotations::field;
use hostplane_engine::Live;
use hostplane_engine::object::is_dns_name;

const MOST_KEPT: u16 = 1000;

pub struct Schedule {
    pub destination: Destination,
    pub cron: String,
    pub keep: u16,
    pub is_continuous: bool,
    /// A Secret whose entries become the job's variables.
    pub credentials: Option<String>,
}

pub enum Destination {
    Bucket(Location),
    /// A PersistentVolumeClaim beside the HostedCluster.
    Claim(String),
}

impl Destination {
    pub fn claim(&self) -> Option<&str> {
        match self {
            Self::Bucket(_) => None,
            Self::Claim(claim) => Some(claim),
        }
    }
}

impl Schedule {
    pub fn of(hosted: &Live, spec: &Spec) -> Result<Option<Self>, FieldError> {
        let annotations = hosted.annotations();
        let settings: Vec<_> = annotations
            .iter()
            .filter_map(|(key, value)| Some((key.strip_prefix(BACKUP)?, value.as_str())))
            .collect();
        let Some((first, _)) = settings.first() else {
            return Ok(None);
        };
        let refusal = |name: &str, error: anyhow::Error| {
            FieldError::new(field(&format!("{BACKUP}{name}")), format!("{error:#}"))
        };
        let is_possible = spec
            .etcd
            .as_ref()
            .is_none_or(|etcd| etcd.management_type != EtcdManagement::Unmanaged);
        let place = hosted
            .annotation(&format!("{BACKUP}to"))
            .with_context(|| format!("it needs {BACKUP}to"));
        let place = place.and_then(|place| {
            is_possible
                .then_some(place)
                .context("only a cluster with a managed etcd has these backups")
        });
        let destination = destination(place.map_err(|error| refusal(first, error))?)
            .map_err(|error| refusal("to", error))?;

        // Hourly, at a minute of its own, so that a fleet does not start at once.
        let minute = hosted
            .name()
            .bytes()
            .fold(0, |sum: u32, byte| (sum * 31 + u32::from(byte)) % 59);
        let mut schedule = Self {
            destination,
            cron: format!("{minute} * * * *"),
            keep: 48,
            is_continuous: true,
            credentials: None,
        };
        for (name, value) in settings {
            schedule
                .set(name, value)
                .map_err(|error| refusal(name, error))?;
        }
        Ok(Some(schedule))
    }

    fn set(&mut self, name: &str, value: &str) -> anyhow::Result<()> {
        match name {
            "to" => {}
            "schedule" => {
                ensure!(
                    value.starts_with('@') || value.split_whitespace().count() == 5,
                    "expected a CronJob's schedule, such as `0 * * * *`"
                );
                self.cron = value.into();
            }
            "keep" => {
                let count = value
                    .parse()
                    .ok()
                    .filter(|count| (1..=MOST_KEPT).contains(count));
                self.keep =
                    count.with_context(|| format!("expected a number from 1 to {MOST_KEPT}"))?;
            }
            "continuous" => {
                self.is_continuous = value.parse().ok().context("expected true or false")?
            }
            "credentials" => {
                ensure!(is_dns_name(value), "expected the name of a Secret");
                self.credentials = Some(value.into());
            }
            _ => bail!("no such setting"),
        }
        Ok(())
    }
}

fn destination(text: &str) -> anyhow::Result<Destination> {
    let storage = text
        .split_once("://")
        .and_then(|(scheme, _)| Storage::of_scheme(scheme));
    match text.strip_prefix("pvc://") {
        Some(claim) if is_dns_name(claim) => Ok(Destination::Claim(claim.into())),
        None if storage.is_some() => text.parse().map(Destination::Bucket),
        _ => bail!("expected s3://BUCKET/PREFIX or pvc://CLAIM; gs:// and az:// are like s3://"),
    }
}
