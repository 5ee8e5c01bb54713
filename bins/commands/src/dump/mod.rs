//! `hostplane dump`.

mod redaction;

use std::fs::File;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, anyhow};
use flate2::Compression;
use flate2::write::GzEncoder;
use hostplane_api::hosted_cluster::CLUSTER;
use hostplane_api::views::Pod;
use hostplane_backup::{key_secret, named_by};
use hostplane_engine::{Kind, Live, Subject, kinds};
use hostplane_runtime::{describe, yaml};
use kube::api::LogParams;
use serde::Deserialize;

use self::redaction::Redaction;
use crate::management::Management;
use crate::options::{Options, dns_label};
use crate::output::{self, tell};
use crate::views::cluster_of;

const LOG_LINES: i64 = 10_000;
const LOG_BYTES: i64 = 16 << 20;
const LOG_LIMIT: Duration = Duration::from_secs(60);

const IN_THE_CONTROL_PLANE: [&Kind; 23] = {
    use kinds::*;
    [
        SECRET,
        CONTROL_PLANE,
        COMPONENT,
        POD,
        DEPLOYMENT,
        STATEFUL_SET,
        JOB,
        CRON_JOB,
        CONFIG_MAP,
        SERVICE,
        ENDPOINT_SLICE,
        ROUTE,
        TLS_ROUTE,
        CLAIM,
        DISRUPTION_BUDGET,
        NETWORK_POLICY,
        AUTOSCALER,
        ROLE,
        EVENT,
        CAPI_CLUSTER,
        MACHINE_DEPLOYMENT,
        MACHINE_SET,
        MACHINE,
    ]
};

/// Collect a cluster's objects and logs, without its secrets, for a report of a fault
#[derive(clap::Args)]
pub struct Flags {
    /// The HostedCluster
    name: String,
    /// The archive to write [default: NAME-TIME.tar.gz]
    #[arg(long, value_name = "FILE")]
    to: Option<PathBuf>,
    /// Where the operator runs. Its log lines about this cluster are included.
    #[arg(long, value_name = "NAMESPACE", default_value = "hostplane", value_parser = dns_label)]
    operator_namespace: String,
    #[command(flatten)]
    options: Options,
}

pub fn run(
    Flags {
        name,
        to,
        operator_namespace,
        options,
    }: Flags,
) -> anyhow::Result<()> {
    crate::execute(async {
        let management = options.connect().await?;
        let hosted = management.get(&kinds::HOSTED_CLUSTER.named(&name)).await?;
        let mut dump = Dump {
            management: &management,
            objects: Vec::new(),
            logs: Vec::new(),
            gaps: Vec::new(),
        };
        dump.collect_beside(&hosted).await?;
        dump.collect_inside(&hosted).await?;
        dump.collect_logs(&hosted, &operator_namespace).await;

        let path = to.unwrap_or_else(|| {
            format!(
                "{name}-{}.tar.gz",
                jiff::Timestamp::now().strftime("%Y%m%dT%H%M%SZ")
            )
            .into()
        });
        if !dump.gaps.is_empty() {
            tell(&format!(
                "{} things could not be read; gaps.txt lists them.",
                dump.gaps.len()
            ));
        }
        dump.write(&path, &name)
            .with_context(|| format!("cannot write {}", path.display()))?;
        output::print(&format!("{}\n", path.display()))
    })
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Event {
    involved_object: hostplane_api::views::Owner,
}

struct Dump<'a> {
    management: &'a Management,
    objects: Vec<Live>,
    logs: Vec<(String, String)>,
    gaps: Vec<String>,
}

impl Dump<'_> {
    /// A Secret that cannot be read ends the dump, since its values could not be taken out of the rest.
    async fn collect_beside(&mut self, hosted: &Live) -> anyhow::Result<()> {
        let (home, name) = (hosted.namespace(), hosted.name());
        let mut pools = self.list(home, kinds::NODE_POOL).await;
        pools.retain(|pool| cluster_of(pool) == name);
        let mut secrets = named_by(hosted, &pools);
        secrets.extend(
            [key_secret(name).name].into_iter().chain(
                hosted
                    .annotation("hostplane.dev/backup-credentials")
                    .map(Into::into),
            ),
        );
        for secret in secrets {
            self.objects.extend(
                self.management
                    .find(home, &kinds::SECRET.named(secret))
                    .await?,
            );
        }
        let mut events = self.list(home, kinds::EVENT).await;
        events.retain(|event| {
            pools
                .iter()
                .chain([hosted])
                .any(|about| event.view::<Event>().involved_object.uid == about.uid())
        });
        let mut jobs = self.list(home, kinds::CRON_JOB).await;
        jobs.retain(|job| {
            job.annotation(CLUSTER).and_then(Subject::parse) == Some(hosted.subject())
        });
        let mut pods = self.list(home, kinds::POD).await;
        pods.retain(|pod| jobs.iter().any(|job| pod.label("app") == Some(job.name())));
        let found = [vec![hosted.clone()], pools, events, jobs, pods];
        self.objects.extend(found.into_iter().flatten());
        Ok(())
    }

    async fn collect_inside(&mut self, hosted: &Live) -> anyhow::Result<()> {
        let inside = &self.management.inside(hosted.name());
        let owner = self
            .list(inside, kinds::CONTROL_PLANE)
            .await
            .iter()
            .find_map(|object| Subject::parse(object.annotation(CLUSTER)?));
        if let Some(other) = owner.filter(|owner| *owner != hosted.subject()) {
            self.gaps
                .push(format!("namespace {inside} belongs to cluster {other}"));
            return Ok(());
        }
        for kind in IN_THE_CONTROL_PLANE {
            let all = if kind == kinds::SECRET {
                self.management.list(inside, kind).await?
            } else {
                self.list(inside, kind).await
            };
            self.objects.extend(all);
        }
        Ok(())
    }

    async fn collect_logs(&mut self, hosted: &Live, operator_namespace: &str) {
        let pods: Vec<_> = self
            .objects
            .iter()
            .filter(|object| object.kind() == kinds::POD)
            .cloned()
            .collect();
        for pod in &pods {
            self.read_logs(pod, |_| true).await;
        }
        let (inside, name) = (self.management.inside(hosted.name()), hosted.name());
        let marks = [
            format!(r#""namespace":"{inside}""#),
            format!(r#""namespace":"{}","subject":"{name}""#, hosted.namespace()),
        ];
        for pod in self
            .list(operator_namespace, kinds::POD)
            .await
            .iter()
            .filter(|pod| pod.label("app") == Some("operator"))
        {
            self.read_logs(pod, |line| marks.iter().any(|mark| line.contains(mark)))
                .await;
        }
    }

    async fn read_logs(&mut self, pod: &Live, is_wanted: impl Fn(&str) -> bool) {
        let statuses = pod.view::<Pod>().status;
        for status in statuses
            .all_containers()
            .filter(|status| status.container_id.is_some())
        {
            for previous in [false]
                .into_iter()
                .chain((status.restart_count > 0).then_some(true))
            {
                let container = &status.name;
                let file = format!(
                    "{}/logs/{}/{container}{}.log",
                    pod.namespace(),
                    pod.name(),
                    if previous { ".previous" } else { "" }
                );
                let (tail_lines, limit_bytes) = (Some(LOG_LINES), Some(LOG_BYTES));
                let query = LogParams {
                    container: Some(container.into()),
                    previous,
                    tail_lines,
                    limit_bytes,
                    ..Default::default()
                };
                let read = tokio::time::timeout(
                    LOG_LIMIT,
                    self.management
                        .pods(pod.namespace())
                        .logs(pod.name(), &query),
                )
                .await;
                match read
                    .map_err(|_| anyhow!("no answer within {LOG_LIMIT:?}"))
                    .and_then(|read| Ok(read?))
                {
                    Ok(text) => self.logs.push((
                        file,
                        text.split_inclusive('\n')
                            .filter(|line| is_wanted(line))
                            .collect(),
                    )),
                    Err(error) => self.gaps.push(format!("{file}: {}", describe(&*error))),
                }
            }
        }
    }

    /// A kind that the cluster lacks has no objects.
    async fn list(&mut self, namespace: &str, kind: &'static Kind) -> Vec<Live> {
        let listed = self.management.place(namespace).fetch_all(kind).await;
        listed
            .map_err(|error| {
                self.gaps
                    .push(format!("{namespace}/{}: {}", kind.plural, describe(&error)))
            })
            .unwrap_or_default()
    }

    fn write(self, path: &Path, folder: &str) -> anyhow::Result<()> {
        let redaction = Redaction::of(&self.objects);
        let file = File::options()
            .write(true)
            .create_new(true)
            .mode(0o600)
            .open(path)?;
        let mut archive = tar::Builder::new(GzEncoder::new(file, Compression::default()));
        let mut add = |name: &str, text: &str| {
            let mut header = tar::Header::new_gnu();
            header.set_size(text.len() as u64);
            header.set_mode(0o644);
            header.set_mtime(jiff::Timestamp::now().as_second().unsigned_abs());
            archive.append_data(&mut header, format!("{folder}/{name}"), text.as_bytes())
        };
        for object in self.objects {
            let name = format!(
                "{}/{}/{}.yaml",
                object.namespace(),
                object.kind().plural,
                object.name()
            );
            add(&name, &yaml::to_string(&redaction.of_object(object))?)?;
        }
        for (name, text) in self
            .logs
            .iter()
            .chain([&("gaps.txt".into(), self.gaps.join("\n"))])
        {
            add(name, &redaction.of_text(text))?;
        }
        Ok(archive.into_inner()?.finish()?.sync_all()?)
    }
}
