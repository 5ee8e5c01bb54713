//! Backups, and the two ways back from one.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::StreamExt;
use hostplane_engine::kinds;
use hostplane_engine::object::Fields;
use kube::api::{Api, DynamicObject};
use kube::runtime::watcher::{Config, Event, watcher};
use serde_json::json;

use super::super::cluster::names_in;
use super::super::workloads::start_pod;
use super::{Patient, Toll, Writer};
use crate::support::s3::{BUCKET, S3};
use crate::support::{assert_contains, error_of, stdout_of};

/// The ConfigMaps of `default`, as a controller knows them: it lists once, and again only when its watch is refused.
struct Informer {
    names: Arc<Mutex<BTreeSet<String>>>,
    _runtime: tokio::sync::oneshot::Sender<()>,
}

impl Informer {
    fn start(kubeconfig: &Path) -> Self {
        let (names, (stop, stopped)) = (
            Arc::<Mutex<BTreeSet<String>>>::default(),
            tokio::sync::oneshot::channel(),
        );
        let (kubeconfig, known) = (kubeconfig.to_owned(), names.clone());
        let follow = async move {
            let client = hostplane_runtime::kube_client::from_file(&kubeconfig, "informer")
                .await
                .unwrap();
            let api = Api::<DynamicObject>::namespaced_with(
                client,
                "default",
                &hostplane_engine::api_resource(kinds::CONFIG_MAP),
            );
            let mut events = std::pin::pin!(watcher(api, Config::default()));
            while let Some(event) = events.next().await {
                match event {
                    Ok(Event::Init) => known.lock().unwrap().clear(),
                    Ok(Event::InitApply(object) | Event::Apply(object)) => {
                        known.lock().unwrap().extend(object.metadata.name)
                    }
                    Ok(Event::Delete(object)) => known
                        .lock()
                        .unwrap()
                        .retain(|name| object.metadata.name.as_ref() != Some(name)),
                    Ok(Event::InitDone) => {}
                    Err(_) => tokio::time::sleep(Duration::from_millis(500)).await,
                }
            }
        };
        std::thread::spawn(|| {
            let runtime = tokio::runtime::Builder::new_current_thread()
                .enable_all()
                .build()
                .unwrap();
            runtime.block_on(futures::future::select(std::pin::pin!(follow), stopped));
        });
        Self {
            names,
            _runtime: stop,
        }
    }

    fn knows(&self, name: &str) -> bool {
        self.names.lock().unwrap().contains(name)
    }
}

/// Runs the operator's CronJob once, and returns the folder of its volume.
fn back_up_by_schedule(patient: &Patient) -> std::path::PathBuf {
    let spec = json!({ "accessModes": ["ReadWriteOnce"], "resources": { "requests": { "storage": "1Gi" } } });
    patient.clusters.apply(&json!({ "apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": { "name": "backups" }, "spec": spec }));
    // It saves the key, without which no schedule starts.
    patient.back_up();
    patient.annotate("hostplane.dev/backup-to=pvc://backups hostplane.dev/backup-schedule=@yearly");
    let cron_job = format!("cronjob/hostplane-backup-{}", patient.name);
    patient.clusters.eventually("had a CronJob", || {
        patient.clusters.succeeds(&format!("get {cron_job}"))
    });
    patient
        .clusters
        .run(&format!("create job backup --from={cron_job}"));
    // It leaves no Job behind, so the CronJob's own record counts.
    patient.clusters.eventually("backed up", || {
        patient.clusters.get(&cron_job)["status"]["lastSuccessfulTime"].is_string()
    });
    patient.volume(&patient.clusters, "backups")
}

pub fn it_is_restored_under_a_running_worker(patient: &Patient, worker: &str) -> Toll {
    let runs = |pod: &str| {
        let listed = patient
            .hosted
            .command(&format!("get --raw=/api/v1/nodes/{worker}/proxy/pods"))
            .output()
            .unwrap();
        listed.status.success().then(|| {
            String::from_utf8_lossy(&listed.stdout).contains(&format!(r#""name":"{pod}""#))
        })
    };
    start_pod(&patient.hosted, "before", worker);
    patient.hosted.run("create configmap before");
    let informer = Informer::start(&patient.kubeconfig);
    let toll = patient.endure(|writer| {
        writer.expect_undoing();
        let folder = back_up_by_schedule(patient);
        start_pod(&patient.hosted, "after", worker);
        patient.hosted.run("delete configmap before");
        patient.hosted.run("create configmap after");
        patient.hosted.eventually("saw the changes", || {
            informer.knows("after") && !informer.knows("before")
        });

        assert_contains(
            patient.manage("get backups NAME"),
            "pvc://backups/clusters_",
        );
        assert_contains(
            error_of(patient.command("restore NAME --from").arg(&folder)),
            "--force",
        );
        patient.manage("restore NAME --force --from=pvc://backups");
        writer.expect_no_more_undoing();
        assert_eq!(
            names_in(&folder)
                .iter()
                .filter(|name| name.starts_with("before-restore_"))
                .count(),
            1
        );
    });
    patient.hosted.eventually("saw the restored state", || {
        informer.knows("before") && !informer.knows("after")
    });
    patient.hosted.eventually("stopped the later pod", || {
        (runs("before"), runs("after")) == (Some(true), Some(false))
    });
    toll
}

/// Through S3. Afterwards the local cluster is a new one, with this cluster and `example` in it.
pub fn it_is_restored_into_a_new_management_cluster(patient: &Patient) -> Toll {
    let (s3, key) = (S3::start(), patient.local.scratch.path().join("backup.key"));
    let writer = Writer::start(&patient.kubeconfig);
    writer.expect_undoing();
    stdout_of(
        s3.reached_by(
            &mut patient.command(&format!("backup NAME --to=s3://{BUCKET}/chaos --save-key")),
        )
        .arg(&key),
    );
    patient.local.succeeds(&["down", "--purge"]);
    patient.local.succeeds(&["up", "--nodes=0"]);

    // Only the way from this machine into the node is new. The address and the credentials are the old ones.
    let proxy = |kubeconfig: &str| {
        kubeconfig
            .lines()
            .find(|line| line.contains("proxy-url"))
            .unwrap()
            .to_owned()
    };
    let old = fs::read_to_string(&patient.kubeconfig).unwrap();
    fs::write(
        &patient.kubeconfig,
        old.replace(
            &proxy(&old),
            &proxy(&patient.local.succeeds(&["kubeconfig", "example"])),
        ),
    )
    .unwrap();

    writer.excuse_outage_so_far();
    stdout_of(
        s3.reached_by(&mut patient.command(&format!(
            "restore NAME --from=s3://{BUCKET}/chaos --key-file"
        )))
        .arg(&key),
    );
    writer.expect_no_more_undoing();
    patient.settle();
    assert_eq!(
        patient
            .clusters
            .get(&format!("nodepool {}", patient.name))
            .name(),
        patient.name
    );
    writer.finish()
}
