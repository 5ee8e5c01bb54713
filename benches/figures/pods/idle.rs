//! What a control plane of one replica uses without a worker or a client, and how it then bears a load.

use std::fs;
use std::thread::sleep;
use std::time::{Duration, Instant};

use hostplane_engine::object::Fields;
use http::Method;
use serde_json::{Value, json};

use super::Site;
use crate::support::api::Api;
use crate::table::{Table, Target, percentile};
use crate::usage;

const SHARE: f64 = 0.75;
/// Go collects its garbage at least this often.
const SECONDS: u32 = 120;
/// For Go to give back what the start took.
const SETTLING: Duration = Duration::from_mins(5);
const CONFIG_MAPS: &str = "/api/v1/namespaces/default/configmaps";
const OBJECTS: u32 = 200;
const REQUESTS_A_SECOND: u32 = 100;
/// Short, so that a slow moment of the machine falls on both.
const REQUESTS_A_TURN: u32 = 500;
const TURNS: u32 = 20;

pub fn measure(table: &mut Table, sites: &[Site; 2]) {
    sleep(SETTLING);
    let processes = sites.each_ref().map(Site::processes);
    let sum = |gauge: fn(u32) -> f64, prefix: &str| {
        processes.each_ref().map(|all| {
            let chosen = all.iter().filter(|(pod, _)| pod.starts_with(prefix));
            chosen.map(|(_, pid)| gauge(*pid)).sum::<f64>()
        })
    };
    let pods = [
        "",
        "kube-apiserver",
        "kube-controller-manager",
        "kube-scheduler",
        "etcd",
    ];
    let before = pods.map(|pod| sum(usage::cpu_seconds, pod));
    let heaps = Vec::from_iter((0..SECONDS).map(|_| {
        sleep(Duration::from_secs(1));
        pods.map(|pod| sum(usage::heap_kib, pod))
    }));
    for (index, pod) in pods.into_iter().enumerate() {
        let (seconds, after) = (f64::from(SECONDS), sum(usage::cpu_seconds, pod));
        let cpu = [0, 1].map(|site| (after[site] - before[index][site]) * 1000.0 / seconds);
        let heap = [0, 1]
            .map(|site| heaps.iter().map(|all| all[index][site]).sum::<f64>() / seconds / 1024.0);
        for (figure, [ours, theirs]) in [("heap, MiB", heap), ("CPU, millicores", cpu)] {
            match pod {
                "" => table.ratio(&format!("idle: {figure}"), [ours, theirs], SHARE),
                _ => table.row(
                    &format!("idle: {pod}'s {figure}"),
                    ours,
                    Some(theirs),
                    Target::None,
                ),
            }
        }
    }

    let clients = sites.each_ref().map(Site::fill);
    let (mut times, mut cpu) = ([Vec::new(), Vec::new()], [0.0; 2]);
    for turn in 0..TURNS {
        for site in [0, 1] {
            let before = sum(usage::cpu_seconds, "")[site];
            times[site].extend(load(&clients[site], turn));
            cpu[site] += sum(usage::cpu_seconds, "")[site] - before;
        }
    }
    let [ours, theirs] = times.clone().map(|times| percentile(times, 50));
    table.row("load: median, ms", ours, Some(theirs), Target::None);
    table.ratio(
        "load: 99th percentile, ms",
        times.map(|times| percentile(times, 99)),
        1.1,
    );
    let [ours, theirs] = cpu.map(|cpu| cpu * 1000.0 / f64::from(TURNS * REQUESTS_A_TURN));
    table.row(
        "load: CPU for a request, ms",
        ours,
        Some(theirs),
        Target::None,
    );
}

fn config_map(number: u32, content: u32) -> Value {
    let data = json!({ "key": format!("{content:08}").repeat(128) });
    json!({ "metadata": { "name": format!("load-{number}") }, "data": data })
}

/// Of ten requests, seven read an object, two replace one, and one lists 50. Each takes so many milliseconds.
fn load(api: &Api, turn: u32) -> Vec<f64> {
    let started = Instant::now();
    let request = |count: u32| {
        sleep(
            (Duration::from_secs(count.into()) / REQUESTS_A_SECOND)
                .saturating_sub(started.elapsed()),
        );
        let (number, asked) = (count % OBJECTS, Instant::now());
        let one = format!("{CONFIG_MAPS}/load-{number}");
        let answer = match count % 10 {
            0 => api.send(
                Method::GET,
                &format!("{CONFIG_MAPS}?limit=50"),
                &Value::Null,
            ),
            3 | 7 => api.send(
                Method::PUT,
                &one,
                &config_map(number, turn * REQUESTS_A_TURN + count),
            ),
            _ => api.send(Method::GET, &one, &Value::Null),
        };
        answer.unwrap();
        asked.elapsed().as_secs_f64() * 1000.0
    };
    (0..REQUESTS_A_TURN).map(request).collect()
}

impl Site {
    /// Every process in the pods of `example`, with its pod's name.
    fn processes(&self) -> Vec<(String, u32)> {
        let pods = (self.local.kubectl("management", "clusters-example")).list("pods");
        let in_a_pod = |entry: fs::DirEntry| {
            let pid = entry.file_name().to_str()?.parse().ok()?;
            let groups = fs::read_to_string(entry.path().join("cgroup")).ok()?;
            let pod = pods.iter().find(|pod| groups.contains(pod.uid()))?;
            Some((pod.name().into(), pid))
        };
        let found = Vec::from_iter(
            fs::read_dir("/proc")
                .unwrap()
                .flatten()
                .filter_map(in_a_pod),
        );
        assert!(
            found.len() > pods.len(),
            "the pods' processes were not found"
        );
        found
    }

    fn fill(&self) -> Api {
        let file = self.local.scratch.path().join("example");
        fs::write(&file, self.local.succeeds(&["kubeconfig", "example"])).unwrap();
        let api = Api::new(&file);
        (0..OBJECTS).for_each(|number| drop(api.create(CONFIG_MAPS, &config_map(number, 0))));
        api
    }
}
