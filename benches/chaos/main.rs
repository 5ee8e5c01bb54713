//! `make chaos`: what each event costs a client of a three-replica cluster. `docs/reference/performance.md` has the method.
//!
//! Words on the command line choose the events whose names hold one of them. `HOSTPLANE_SEEDS` has the seeds
//! of the random mode, and `HOSTPLANE_RELEASED` names a build of the last release.

#![allow(
    clippy::unwrap_used,
    clippy::panic,
    reason = "a measurement that goes wrong must stop"
)]
#![allow(
    dead_code,
    unused_imports,
    unused_macros,
    reason = "the tests use the rest of the shared modules"
)]

#[path = "../../tests/blackbox/local/chaos/mod.rs"]
mod chaos;
#[path = "../../tests/blackbox/local/cluster.rs"]
mod cluster;
mod fleet;
#[path = "../../tests/blackbox/local/host.rs"]
mod host;
mod kms;
mod random;
mod released;
#[path = "../../tests/blackbox/support/mod.rs"]
mod support;
#[path = "../../tests/blackbox/local/workloads.rs"]
mod workloads;

use std::process::ExitCode;

use chaos::{
    Patient, Toll, continuous, faults, growth, moves, recoveries, restores, succession, upkeep,
};
use cluster::Cluster;
use support::process::tools_bin;
use support::stdout_of;

/// An event's name, the longest outage that it may cause in seconds, and the event.
type Event = (&'static str, u64, fn(&Patient) -> Toll);

const UPGRADE: &str = "upgrade of Kubernetes by one minor version";
const FLEET: &str = "a fleet of three, in batches of one";
const GROWTH: &str = "one etcd member grown to three";
const REPLICAS: &str = "single replicas made highly available";
const RELEASED: &str = "from the released build, and repin";
const EVENTS: [Event; 25] = [
    (
        "renewal of every leaf certificate",
        2,
        upkeep::every_leaf_is_renewed,
    ),
    (
        "rotation of the encryption key",
        2,
        upkeep::the_encryption_key_is_rotated,
    ),
    (
        "new authorities and signing key",
        2,
        succession::every_key_is_replaced,
    ),
    (
        "the same with the worker off",
        2,
        succession::every_key_is_replaced_while_the_worker_is_off,
    ),
    (
        "a new address, and back",
        10,
        moves::it_moves_behind_a_gateway_and_back,
    ),
    (
        "to a KMS plug-in, and back",
        2,
        kms::secrets_move_there_and_back,
    ),
    ("defragmentation", 2, upkeep::every_member_is_defragmented),
    ("our operator upgraded", 2, upkeep::the_operator_is_upgraded),
    (
        "the pin moved to that operator's image",
        2,
        upkeep::the_pin_is_moved,
    ),
    (
        "kill -9 of the operator",
        10,
        faults::the_operator_is_killed,
    ),
    (
        "kill -9 of one API server",
        10,
        faults::an_api_server_is_killed,
    ),
    (
        "kill -9 of the etcd leader",
        10,
        faults::the_etcd_leader_is_killed,
    ),
    ("one etcd volume wiped", 10, faults::a_volume_is_wiped),
    (
        "all etcd pods killed at once",
        60,
        faults::all_of_etcd_is_killed,
    ),
    ("hibernate, then wake", 60, upkeep::it_hibernates_and_wakes),
    ("restore under a running worker", 90, |patient| {
        let worker = patient
            .local
            .pids()
            .into_keys()
            .find(|node| node.starts_with("worker-"))
            .unwrap();
        restores::it_is_restored_under_a_running_worker(patient, &worker)
    }),
    ("a restore, undone", 90, recoveries::a_restore_is_undone),
    (
        "a restore, cancelled",
        90,
        recoveries::a_restore_is_cancelled,
    ),
    (
        "a restore that fails",
        120,
        recoveries::a_failed_restore_returns_by_itself,
    ),
    (
        "two etcd volumes lost, then recover",
        240,
        recoveries::two_volumes_are_lost,
    ),
    (
        "a deleted namespace, restored to the second",
        60,
        continuous::a_deleted_namespace_comes_back,
    ),
    (
        "all volumes wiped, recovered automatically",
        120,
        continuous::every_volume_is_wiped,
    ),
    (
        "two volumes wiped, recovered automatically",
        120,
        continuous::two_volumes_are_wiped,
    ),
    (
        "larger volumes",
        10,
        growth::its_volumes_are_replaced_by_larger_ones,
    ),
    (
        "restore into a new management cluster",
        90,
        restores::it_is_restored_into_a_new_management_cluster,
    ),
];

fn main() -> ExitCode {
    if let [_, flag, socket, key] = &Vec::from_iter(std::env::args())[..]
        && flag == kms::PLUGIN
    {
        kms::plugin::serve(socket.as_ref(), key.as_ref());
    }
    assert!(
        rustix::process::geteuid().is_root(),
        "a local cluster needs root"
    );
    let words: Vec<_> = std::env::args()
        .skip(1)
        .filter(|word| !word.starts_with('-'))
        .collect();
    let is_chosen = |name: &str| words.is_empty() || words.iter().any(|word| name.contains(word));
    let mut has_missed = false;
    let mut report = |name: &str,
                      limit: u64,
                      Toll {
                          acknowledged,
                          lost,
                          outage,
                      }| {
        let is_met = lost == 0 && outage.as_secs_f64() <= limit as f64;
        has_missed |= !is_met;
        let verdict = if is_met { "" } else { "  MISSED" };
        println!(
            "{name:<44} {acknowledged:>7} {lost:>5} {:>9.2} {limit:>9}{verdict}",
            outage.as_secs_f64()
        );
    };

    println!(
        "{:<44} {:>7} {:>5} {:>9} {:>9}",
        "", "writes", "lost", "outage, s", "target, s"
    );
    if is_chosen(RELEASED) {
        let binary =
            std::env::var_os("HOSTPLANE_RELEASED").expect("`make chaos` sets HOSTPLANE_RELEASED");
        report(RELEASED, 2, released::run(binary.as_ref()));
    }
    let seeds = std::env::var("HOSTPLANE_SEEDS").unwrap_or("1 2 3".into());
    let seeds = seeds.split_whitespace().map(|seed| {
        (
            format!("random: 30 faults of seed {seed}"),
            seed.parse().unwrap(),
        )
    });
    let seeds: Vec<_> = seeds.filter(|(name, _)| is_chosen(name)).collect();
    let mut of_one_cluster = EVENTS
        .iter()
        .map(|(name, ..)| *name)
        .chain([UPGRADE, GROWTH, REPLICAS]);
    let needs_patient = !seeds.is_empty() || of_one_cluster.any(is_chosen);
    if !needs_patient && !is_chosen(FLEET) {
        return ExitCode::from(u8::from(has_missed));
    }

    let (local, programs) = (Cluster::new(), tools_bin().with_file_name("earlier"));
    stdout_of(
        local
            .command(&["up", "--nodes=0"])
            .arg("--also-release")
            .arg(&programs),
    );
    let release = chaos::release(&local);
    let version =
        stdout_of(std::process::Command::new(programs.join("kube-apiserver")).arg("--version"));
    let earlier = format!(
        "{}:{}",
        release.rsplit_once(':').unwrap().0,
        version.split_whitespace().last().unwrap()
    );

    if is_chosen(FLEET) {
        report(FLEET, 30, fleet::run(&local, &earlier, &release));
    }
    if !needs_patient {
        return ExitCode::from(u8::from(has_missed));
    }
    if is_chosen(GROWTH) {
        let single = Patient::create(&local, "single", &release, false);
        report(GROWTH, 10, upkeep::one_member_grows_to_three(&single));
        single.manage("delete cluster NAME --yes");
    }
    // The other events then meet a cluster that has grown.
    let grows = is_chosen(REPLICAS);
    let patient = Patient::create(
        &local,
        "three",
        if is_chosen(UPGRADE) {
            &earlier
        } else {
            &release
        },
        !grows,
    );
    let pool = || patient.clusters.get("nodepool three")["metadata"]["annotations"].take();
    patient.clusters.eventually("had user data", || {
        pool()["hostplane.dev/user-data"].is_string()
    });
    local.succeeds(&["add-node", patient.name]);
    if grows {
        report(REPLICAS, 10, growth::it_becomes_highly_available(&patient));
    }
    if is_chosen(UPGRADE) {
        report(
            UPGRADE,
            2,
            upkeep::kubernetes_is_upgraded(&patient, &earlier, &release),
        );
    }
    for (name, limit, event) in EVENTS.into_iter().filter(|(name, ..)| is_chosen(name)) {
        report(name, limit, event(&patient));
    }
    // A cluster that needs a person stops the run. How long one is away is not judged.
    for (name, seed) in seeds {
        report(&name, 360, random::run(&patient, seed));
    }
    ExitCode::from(u8::from(has_missed))
}
