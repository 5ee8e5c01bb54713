//! The continuous backup, on a real etcd. `local` restores from it on real pods.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use hostplane_backup::continuous::{Moment, Span};
use hostplane_backup::{Catalog, Key, Location, Store};
use hostplane_engine::kinds::{DEPLOYMENT, HOSTED_CLUSTER};
use hostplane_etcd::records::{Fingerprint, Records};
use jiff::Timestamp;
use rustix::process::Signal;
use serde_json::{Value, json};

use super::cluster::{annotate, command};
use super::*;
use crate::support::following::{Following, POD};
use crate::support::process::Process;
use crate::support::{wait_for, wait_until};

type State = BTreeMap<Vec<u8>, Fingerprint>;

struct Scene {
    following: Following,
    folder: PathBuf,
}

impl Scene {
    fn start(&self) -> Process {
        let to = format!("--to={}", self.folder.display());
        Process::start(
            &mut self
                .following
                .command(&[&to, "--store-every=1s", "--merge-every=3s"], "follow"),
        )
    }

    fn run(&self, line: &str) -> String {
        self.following.etcd.run(&Vec::from_iter(line.split(' ')))
    }

    /// A second throughout which etcd does not change, with what it holds then.
    fn quiet_second(&self) -> (Timestamp, State) {
        let second = Timestamp::from_second(Timestamp::now().as_second() + 1).unwrap();
        let snapshot = self.following.work.path().join("truth.db");
        self.run(&format!("snapshot save {}", snapshot.display()));
        wait_until("the second to pass", || {
            Timestamp::now() > second + Duration::from_secs(1)
        });
        (
            second,
            Records::read(&fs::File::open(snapshot).unwrap())
                .unwrap()
                .keys,
        )
    }

    fn spans(&self) -> Vec<Span> {
        let (store, place) = (
            Store::new(String::new(), Vec::new()),
            Location::Path(self.folder.clone()),
        );
        let read = async {
            let catalog =
                Catalog::read(&store, &place, &self.following.fleet.namespace, "a").await?;
            Ok(catalog
                .timelines()
                .await?
                .iter()
                .flat_map(|timeline| timeline.spans())
                .collect())
        };
        hostplane_runtime::block_on(read).unwrap()
    }

    /// Of a busy machine, a second may lack its mark. So this takes quiet seconds until one has it.
    fn kept_second(&self) -> (Timestamp, State) {
        wait_for("a second that is kept", || {
            let (second, state) = self.quiet_second();
            wait_until("a later second", || {
                self.spans().iter().any(|span| span.to >= second)
            });
            let (reached, _) = self.restored(Moment::At(second)).ok()?;
            (reached == second).then_some((second, state))
        })
    }

    fn restored(&self, moment: Moment) -> anyhow::Result<(Timestamp, State)> {
        let (store, place) = (
            Store::new(String::new(), Vec::new()),
            Location::Path(self.folder.clone()),
        );
        hostplane_runtime::block_on(async {
            let catalog =
                Catalog::read(&store, &place, &self.following.fleet.namespace, "a").await?;
            let (timeline, key) = (catalog.timelines().await?.remove(0), async |_: &str| {
                Key::parse("ab".repeat(32).as_bytes())
            });
            let backup = timeline
                .assemble(moment, key, self.following.work.path())
                .await?
                .backup;
            Ok((
                backup.contents.taken_at,
                Records::read(&backup.snapshot)?.keys,
            ))
        })
    }

    /// A merge may take a piece away between the list and the reading.
    #[track_caller]
    fn expect_state(&self, (second, state): &(Timestamp, State)) {
        let found = wait_for("the moment", || self.restored(Moment::At(*second)).ok());
        assert!(found == (*second, state.clone()), "{second}");
    }

    #[track_caller]
    fn expect(&self, state: &str, text: &str) {
        (self.following.fleet).expect_condition_of(
            HOSTED_CLUSTER,
            "a",
            "ContinuousBackupReady",
            state,
            text,
        );
    }

    fn files(&self, part: &str) -> Vec<PathBuf> {
        let inside = |folder: &Path| {
            fs::read_dir(folder)
                .into_iter()
                .flatten()
                .map(|entry| entry.unwrap().path())
        };
        let all = inside(&self.folder).flat_map(|path| inside(&path).chain([path]));
        let mut all = Vec::from_iter(
            all.filter(|path| path.file_name().unwrap().to_string_lossy().contains(part)),
        );
        all.sort();
        all
    }

    fn refusal(&self, words: &str) -> String {
        let mut restore = command(&self.following.fleet, self.following.work.path(), words);
        error_of(restore.arg("--from").arg(&self.folder))
    }
}

#[test]
fn every_kept_second_comes_back_as_it_was_and_each_gap_is_reported_and_mended() {
    let (following, folder) = (
        Following::new("pvc://backups"),
        tempfile::tempdir().unwrap(),
    );
    let scene = Scene {
        following,
        folder: folder.path().into(),
    };
    let fleet = &scene.following.fleet;
    scene.expect("False/Starting", "waiting for the pod");
    scene.run("put early value");
    let mut pod = scene.start();
    fleet.patch_status(
        DEPLOYMENT,
        POD,
        &json!({ "replicas": 1, "readyReplicas": 1 }),
    );
    scene.expect("True", "");

    let lease = scene
        .run("lease grant 600")
        .split(' ')
        .nth(1)
        .unwrap()
        .to_owned();
    let steps: [&[&str]; 3] = [
        &[
            "put a/1 one",
            "put a/2 two",
            &format!("put leased x --lease={lease}"),
        ],
        &["put a/1 again", "del early", "put b/1 one"],
        &[
            "del --prefix a/",
            "put a/1 anew",
            &format!("lease revoke {lease}"),
        ],
    ];
    let mut moments = Vec::new();
    for lines in steps {
        lines.iter().for_each(|line| drop(scene.run(line)));
        moments.push(scene.kept_second());
    }

    // Large values come in fragments while it catches up.
    assert!(pod.end(Signal::TERM).success());
    assert!((0..4).all(|index| scene.following.etcd.add_ballast(index)));
    let mut pod = scene.start();
    moments.push(scene.kept_second());
    assert_eq!(scene.files("_base_").len(), 1, "nothing was missed");

    pod.end(Signal::KILL);
    scene.run("put missed value");
    scene.following.etcd.drop_ballast();
    let mut pod = scene.start();
    scene.expect("True", "etcd no longer has the changes after revision");
    assert_eq!(scene.files("_base_").len(), 2);
    moments.push(scene.kept_second());
    moments.iter().for_each(|moment| scene.expect_state(moment));

    let before_the_damage = moments.pop().unwrap();
    let damaged = wait_for("a merged piece", || {
        let pieces = scene.files(".changes");
        let is_merged = |path: &&PathBuf| {
            let name = path.file_name().unwrap().to_string_lossy();
            let from = before_the_damage.0.strftime("%Y%m%dT%H%M%SZ").to_string();
            name[..16] > *from && name[14..16] != name[31..33]
        };
        pieces[..pieces.len().saturating_sub(6)]
            .iter()
            .find(is_merged)
            .cloned()
    });
    let mut bytes = fs::read(&damaged).unwrap();
    *bytes.last_mut().unwrap() ^= 1;
    fs::write(&damaged, bytes).unwrap();
    scene.expect("True", "cut off or damaged");
    assert_eq!(
        (scene.files("_base_").len(), scene.files(".damaged").len()),
        (3, 1)
    );
    scene.expect_state(&before_the_damage);

    scene.run("put last value");
    let (_, last) = scene.kept_second();
    assert!(pod.end(Signal::TERM).success());
    assert!(scene.restored(Moment::Latest).unwrap().1 == last);
    the_commands_tell_the_span(&scene);
    the_operators_jobs_give_the_latest_state(&scene, &last);

    annotate(fleet, json!({ "hostplane.dev/backup-continuous": "false" }));
    wait_until("the pod to go", || fleet.get(DEPLOYMENT, POD).is_none());
}

fn the_commands_tell_the_span(scene: &Scene) {
    let (first, fleet) = (scene.spans()[0], &scene.following.fleet);
    let refusal = scene.refusal("restore a --force --at=2020-01-01T00:00:00Z");
    assert_contains(&refusal, "2020-01-01T00:00:00Z is not kept");
    assert_contains(&refusal, &first.to_string());
    assert_contains(
        scene.refusal("restore a --force"),
        "choose a moment with --at",
    );
    assert_contains(
        scene.refusal(&format!("restore a --at={}", first.to)),
        "cluster a exists; --force",
    );
    assert_contains(
        scene.refusal("restore a --at=latest --as=a"),
        "exists already",
    );

    let mut list = command(
        fleet,
        scene.following.work.path(),
        "get backups a --output=json",
    );
    let listed: Value =
        serde_json::from_str(&stdout_of(list.arg("--from").arg(&scene.folder))).unwrap();
    assert_eq!(listed[0]["spans"][0]["from"], first.from.to_string());
}

fn the_operators_jobs_give_the_latest_state(scene: &Scene, last: &State) {
    let to = format!("--to={}", scene.folder.display());
    let job = |name| scene.following.command(&[&to], name);
    let told: Value = serde_json::from_str(&stdout_of(&mut job("assemble"))).unwrap();
    let snapshot = job("assembled").output().unwrap().stdout;
    assert_eq!(told["snapshotBytes"], snapshot.len());
    let work = &scene.following.work;
    fs::write(work.path().join("latest.db"), snapshot).unwrap();
    assert!(
        Records::read(&fs::File::open(work.path().join("latest.db")).unwrap())
            .unwrap()
            .keys
            == *last
    );
    stdout_of(snapshot_tool().current_dir(work).args([
        "snapshot",
        "restore",
        "--data-dir=latest",
        "latest.db",
    ]));
}

#[test]
fn changes_go_to_a_bucket_and_its_refusal_is_reported() {
    let (following, s3) = (Following::new(&format!("s3://{BUCKET}/fleet")), S3::start());
    let fleet = &following.fleet;
    let expect = |state, text| {
        fleet.expect_condition_of(HOSTED_CLUSTER, "a", "ContinuousBackupReady", state, text)
    };
    let pod = || {
        let mut pod = following.command(&["--store-every=1s"], "follow");
        s3.reached_by(&mut pod);
        pod
    };
    fleet.patch_status(
        DEPLOYMENT,
        POD,
        &json!({ "replicas": 1, "readyReplicas": 1 }),
    );
    let refused = Process::start(pod().env("AWS_SECRET_ACCESS_KEY", "wrong"));
    expect("False/StoreFailed", "SignatureDoesNotMatch");
    assert_eq!(following.operator.metric("hostplane_backup_continuous{"), 0);
    drop(refused);
    let _pod = Process::start(&mut pod());
    expect("True", "");
    following.etcd.run(&["put", "a", "b"]);
    wait_until("the change to be kept", || {
        let mut list = command(fleet, following.work.path(), "get backups a");
        let said = s3.reached_by(&mut list).output().unwrap().stderr;
        String::from_utf8_lossy(&said).contains("is kept, of the present cluster")
            && s3.keys().iter().any(|key| key.ends_with("_2.changes"))
    });
}
