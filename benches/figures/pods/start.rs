//! How long a control plane takes to start, and to wake.

use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use hostplane_engine::object::Fields;

use super::Site;
use crate::support::api::Api;
use crate::support::server::Server;
use crate::support::{DEADLINE, wait_for};
use crate::table::{Table, Target, median};

const RUNS: usize = 5;
const SHARE: f64 = 0.6;
/// For the pods of the run before to end.
const CALM: Duration = Duration::from_secs(5);
const POLL: Duration = Duration::from_millis(100);
const SLEEPER: &str = "sleeper";

pub fn measure(table: &mut Table, sites: &[Site; 2]) {
    let by_hand = |_| {
        let (started, server) = (Instant::now(), Server::bare());
        let time = started.elapsed().as_secs_f64();
        server.stop();
        time
    };
    let floor = median((0..RUNS).map(by_hand).collect());
    table.row(
        "start: etcd and kube-apiserver by hand, s",
        floor,
        None,
        Target::None,
    );

    let runs = Vec::from_iter((0..RUNS).map(|run| sites.each_ref().map(|site| site.start(run))));
    for (step, figure) in ["/readyz", "Available"].into_iter().enumerate() {
        let times = [0, 1].map(|site| median(runs.iter().map(|run| run[site][step]).collect()));
        table.ratio(
            &format!("start: from `create cluster` to {figure}, s"),
            times,
            SHARE,
        );
    }

    for site in sites {
        site.create(
            SLEEPER,
            &[
                "--highly-available",
                "--annotation=hostplane.dev/spread=preferred",
            ],
        );
        site.manage(&["hibernate", SLEEPER]);
    }
    let runs = Vec::from_iter((0..RUNS).map(|_| sites.each_ref().map(Site::wake)));
    let times = [0, 1].map(|site| median(runs.iter().map(|run| run[site]).collect()));
    table.ratio("start: `wake` of three replicas, s", times, SHARE);
}

impl Site {
    /// The seconds until `/readyz` answers through the node port, and until Available.
    fn start(&self, run: usize) -> [f64; 2] {
        thread::sleep(CALM);
        let (name, started) = (format!("run-{run}"), Instant::now());
        self.create(&name, &["--no-wait"]);
        let kubeconfig = wait_for("a kubeconfig", || {
            thread::sleep(Duration::from_secs(1));
            let printed = self.local.command(&["kubeconfig", &name]).output().unwrap();
            printed.status.success().then_some(printed.stdout)
        });
        let file = self.local.scratch.path().join(&name);
        std::fs::write(&file, kubeconfig).unwrap();
        let times = thread::scope(|scope| {
            let ready = scope.spawn(|| until_ready(&file, started));
            let available = self.until_available(&name, started);
            [ready.join().unwrap(), available]
        });
        self.manage(&["hibernate", &name]);
        times
    }

    fn wake(&self) -> f64 {
        thread::sleep(CALM);
        let started = Instant::now();
        self.manage(&["wake", SLEEPER]);
        let time = started.elapsed().as_secs_f64();
        self.manage(&["hibernate", SLEEPER]);
        time
    }

    fn until_available(&self, name: &str, started: Instant) -> f64 {
        let api = Api::new(&self.local.dir.join("management.kubeconfig"));
        let path = format!(
            "/apis/hypershift.openshift.io/v1beta1/namespaces/clusters/hostedclusters/{name}"
        );
        until(started, || {
            let cluster = api.get(&path).unwrap();
            (cluster.condition("Available")).is_some_and(|one| one["status"] == "True")
        })
    }
}

fn until_ready(kubeconfig: &Path, started: Instant) -> f64 {
    let api = Api::new(kubeconfig);
    until(started, || api.answers_within(5 * POLL))
}

fn until(started: Instant, holds: impl Fn() -> bool) -> f64 {
    while !holds() {
        assert!(started.elapsed() < DEADLINE, "the cluster does not start");
        thread::sleep(POLL);
    }
    started.elapsed().as_secs_f64()
}
