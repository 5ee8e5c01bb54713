//! `hostplane operator` with hundreds of clusters, each with a NodePool, on a real API server.

mod foreign;
mod restart;
mod stand_in;

use std::net::TcpListener;
use std::path::Path;
use std::thread::sleep;
use std::time::{Duration, Instant};

use hostplane_engine::kinds;
use hostplane_engine::object::Fields;
use serde_json::json;

use crate::support::fleet::{Fleet, example_of};
use crate::support::hosted::merge;
use crate::support::operator::Operator;
use crate::support::server::Server;
use crate::support::{DEADLINE, project_file, stdout_of};
use crate::table::{Table, Target, median};
use crate::usage;

const MOST_MIB: f64 = 150.0;
const SMALL: usize = 100;
const LARGE: usize = 1000;
/// In this time each pool has a pass, each HostedCluster two, and each control plane ten checks.
/// A shorter one would hold passes of the large fleet's pools, but none of the small one's.
const IDLE: Duration = Duration::from_secs(600);
const QUIET: Duration = Duration::from_secs(12);
/// What one renewal of the lease adds to the audit log, at most.
const LEASE_RENEWAL_BYTES: u64 = 1000;
const LONGEST_SETTLING: Duration = Duration::from_mins(45);
const EDITS: usize = 15;
const BROKEN: usize = 20;

/// In milliseconds of CPU for each control plane.
struct Cost {
    to_create: f64,
    each_minute: f64,
}

struct Site {
    fleet: Fleet,
    operator: Operator,
    size: usize,
    /// Each edit takes a cluster of its own.
    edited: usize,
}

fn name(index: usize) -> String {
    format!("c{index}")
}

pub fn measure(table: &mut Table, released: &Path) {
    let large = std::env::var("HOSTPLANE_BENCH_FLEET").map_or(LARGE, |size| size.parse().unwrap());
    let server = Box::leak(Box::new(Server::bare()));
    stdout_of(
        server
            .kubectl()
            .args(["apply", "-k"])
            .arg(project_file("deploy/crds")),
    );
    server.define(&[]);
    for kind in [kinds::DEPLOYMENT, kinds::STATEFUL_SET, kinds::NODE_POOL] {
        let kubeconfig = server.admin_kubeconfig.clone();
        std::thread::spawn(move || hostplane_runtime::block_on(stand_in::run(kubeconfig, kind)));
    }
    let fleet = Fleet::on(server);
    let mut site = Site {
        operator: fleet.start_operator(),
        fleet,
        size: 0,
        edited: 0,
    };

    foreign::create(&site.fleet);

    let small = site.grow(table, SMALL, None);
    if large > SMALL {
        site.grow(table, large, Some(small));
    }
    site.edit_some(table, "fleet: from an edit to its Deployment");
    let _listener = site.break_some(table);
    site.edit_some(
        table,
        &format!("fleet: the same while {BROKEN} clusters hang"),
    );
    site.restart(table);
    site.hand_over(table);
    site.restart_as(table, released);
    server.stop();
}

impl Site {
    fn grow(&mut self, table: &mut Table, size: usize, smaller: Option<Cost>) -> Cost {
        let (started, at_start) = (
            Instant::now(),
            usage::cpu_seconds(self.operator.process.id()),
        );
        for name in (self.size..size).map(name) {
            self.fleet.create_cluster(&name, &json!({}));
            let mut pool = example_of(kinds::NODE_POOL);
            merge(
                &mut pool,
                &json!({ "metadata": { "name": name, "namespace": null }, "spec": { "clusterName": name } }),
            );
            self.fleet.create(kinds::NODE_POOL, &pool);
        }
        let added = size - std::mem::replace(&mut self.size, size);
        self.settle(started);
        let time = started.elapsed() - QUIET;
        let process = self.operator.process.id();
        let (writes, settled) = (self.fleet.writes().len(), usage::cpu_seconds(process));
        sleep(IDLE);
        let cost = Cost {
            to_create: (settled - at_start) * 1000.0 / added as f64,
            each_minute: (usage::cpu_seconds(process) - settled) * 60_000.0
                / IDLE.as_secs_f64()
                / size as f64,
        };
        let asked = Instant::now();
        self.operator.metric("hostplane_writes_total");
        let scrape = asked.elapsed();
        let scales = |part: fn(&Cost) -> f64| Target::share_of(smaller.as_ref().map(part), 1.5);
        let rows = [
            (
                "time until all are ready, s",
                time.as_secs_f64(),
                Target::None,
            ),
            (
                "resident, MiB",
                usage::resident_mib(process),
                Target::AtMost(MOST_MIB),
            ),
            (
                "resident at the peak, MiB",
                usage::kib(process, "VmHWM") / 1024.0,
                Target::None,
            ),
            ("heap, MiB", usage::heap_kib(process) / 1024.0, Target::None),
            (
                "time for /metrics, ms",
                scrape.as_secs_f64() * 1000.0,
                Target::None,
            ),
            (
                "writes when settled",
                (self.fleet.writes().len() - writes) as f64,
                Target::AtMost(0.0),
            ),
            (
                "traces of foreign content",
                foreign::traces_in(&self.operator.process) as f64,
                Target::AtMost(0.0),
            ),
            (
                "CPU to create one, ms",
                cost.to_create,
                scales(|cost| cost.to_create),
            ),
            (
                "CPU for a settled one, ms a minute",
                cost.each_minute,
                scales(|cost| cost.each_minute),
            ),
        ];
        rows.into_iter().for_each(|(figure, value, target)| {
            table.row(&format!("{size} clusters: {figure}"), value, None, target)
        });
        cost
    }

    /// Until every control plane is Available, and nothing has been written for a while.
    fn settle(&self, started: Instant) {
        let (mut before, mut changed) = (self.fleet.server.audit_bytes(), Instant::now());
        while changed.elapsed() < QUIET {
            assert!(
                started.elapsed() < LONGEST_SETTLING,
                "the operator still writes"
            );
            sleep(Duration::from_secs(1));
            let now = self.fleet.server.audit_bytes();
            if now - std::mem::replace(&mut before, now) > LEASE_RENEWAL_BYTES {
                changed = Instant::now();
            }
        }
        for cluster in self.fleet.list(kinds::HOSTED_CLUSTER) {
            let available = cluster.condition("Available").cloned().unwrap_or_default();
            assert_eq!(
                available["status"],
                "True",
                "{}: {available}",
                cluster.name()
            );
        }
    }

    /// The audit profile is in a file of the API server, whose Deployment then gets a new template.
    fn edit(&mut self) -> String {
        self.edited += 1;
        let name = name(self.edited);
        let audit = json!({ "apiServer": { "audit": { "profile": "WriteRequestBodies" } } });
        self.fleet.patch(
            kinds::HOSTED_CLUSTER,
            &name,
            &json!({ "spec": { "configuration": audit } }),
        );
        name
    }

    fn timed_edit(&mut self) -> f64 {
        let inside = self.fleet.inside(&name(self.edited + 1));
        let generation =
            || inside.expect(kinds::DEPLOYMENT, "kube-apiserver")["metadata"]["generation"].take();
        let (before, started) = (generation(), Instant::now());
        self.edit();
        while generation() == before {
            assert!(started.elapsed() < DEADLINE, "the edit had no effect");
            sleep(Duration::from_millis(10));
        }
        started.elapsed().as_secs_f64()
    }

    fn edit_some(&mut self, table: &mut Table, figure: &str) {
        let times: Vec<_> = (0..EDITS)
            .map(|_| self.timed_edit())
            .inspect(|_| sleep(Duration::from_secs(4)))
            .collect();
        let longest = times.iter().copied().fold(0.0, f64::max);
        table.row(
            &format!("{figure}, median, s"),
            median(times),
            None,
            Target::None,
        );
        table.row(
            &format!("{figure}, longest, s"),
            longest,
            None,
            Target::AtMost(1.0),
        );
    }

    /// Edits clusters whose ConfigMaps are checked by a webhook that never answers.
    fn break_some(&mut self, table: &mut Table) -> TcpListener {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let namespaces: Vec<_> = (1..=BROKEN)
            .map(|step| self.fleet.inside(&name(self.edited + step)).namespace)
            .collect();
        let selected =
            json!({ "key": "kubernetes.io/metadata.name", "operator": "In", "values": namespaces });
        let webhook = json!({
            "name": "silent.hostplane.dev",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "timeoutSeconds": 30,
            "clientConfig": { "url": format!("https://{}", listener.local_addr().unwrap()) },
            "namespaceSelector": { "matchExpressions": [selected] },
            "rules": [{ "apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"], "operations": ["*"] }],
        });
        self.fleet.create(
            kinds::VALIDATING_WEBHOOKS,
            &json!({ "metadata": { "name": "silent" }, "webhooks": [webhook] }),
        );
        sleep(Duration::from_secs(2));
        let last = (0..BROKEN).map(|_| self.edit()).last().unwrap();
        table.row(
            &format!("fleet: an edit just as {BROKEN} clusters begin to hang, s"),
            self.timed_edit(),
            None,
            Target::None,
        );
        let inside = self.fleet.inside(&last);
        inside.expect_condition_of(
            kinds::CONTROL_PLANE,
            &last,
            "ReconciliationSucceeded",
            "False",
            "",
        );
        listener
    }
}
