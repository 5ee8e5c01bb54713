//! What nobody asks for.

use std::fs;

use hostplane_engine::object::Fields;
use rustix::process::{Pid, Signal, kill_process};

use super::super::host;
use super::{Patient, Toll};

fn kill(pid: i32) {
    kill_process(Pid::from_raw(pid).unwrap(), Signal::KILL).unwrap();
}

fn restarts(patient: &Patient, app: &str) -> u64 {
    let statuses = patient
        .pods(app)
        .into_iter()
        .flat_map(|pod| pod["status"]["containerStatuses"].items().to_vec());
    statuses.map(|status| status["restartCount"].count()).sum()
}

/// Waits until the kubelet has noticed, and the pod is ready again.
fn kill_and_recover(patient: &Patient, app: &str, pid: i32) {
    let before = restarts(patient, app);
    kill(pid);
    patient
        .inside
        .eventually("restarted", || restarts(patient, app) > before);
    patient.settle();
}

pub fn kill_the_operator(patient: &Patient) {
    let words = ["/usr/bin/hostplane operator".into()];
    kill(crate::support::wait_for("the operator", || {
        host::processes_in_pods(patient.local, "hostplane", &words).pop()
    }));
}

pub fn the_operator_is_killed(patient: &Patient) -> Toll {
    patient.endure(|_| {
        kill_the_operator(patient);
        // It is back once it mends something.
        patient
            .inside
            .run("delete poddisruptionbudget kube-scheduler");
        patient.inside.eventually("was mended", || {
            patient
                .inside
                .succeeds("get poddisruptionbudget kube-scheduler")
        });
    })
}

/// Each in turn, since nobody can tell which one the client is connected to.
pub fn an_api_server_is_killed(patient: &Patient) -> Toll {
    let servers = host::processes_in_pods(
        patient.local,
        "kube-apiserver",
        &[format!(".clusters-{}.svc", patient.name)],
    );
    assert_eq!(servers.len(), 3);
    patient.endure(|_| {
        servers
            .into_iter()
            .for_each(|pid| kill_and_recover(patient, "kube-apiserver", pid))
    })
}

fn leader(patient: &Patient) -> String {
    let leads = |member: &String| {
        let path = format!(
            "/api/v1/namespaces/clusters-{}/pods/{member}:2381/proxy/metrics",
            patient.name
        );
        patient
            .inside
            .run(&format!("get --raw={path}"))
            .contains("\netcd_server_is_leader 1")
    };
    (0..3)
        .map(|ordinal| format!("etcd-{ordinal}"))
        .find(leads)
        .unwrap()
}

pub fn the_etcd_leader_is_killed(patient: &Patient) -> Toll {
    patient
        .endure(|_| kill_and_recover(patient, "etcd", patient.etcd_processes(&leader(patient))[0]))
}

/// The leader's, while it runs.
pub fn a_volume_is_wiped(patient: &Patient) -> Toll {
    let member = leader(patient);
    let replacements = || {
        patient
            .inside
            .run(&format!("logs {member}"))
            .matches("caught up, and now votes")
            .count()
    };
    let before = replacements();
    patient.endure(|_| {
        fs::remove_dir_all(
            patient
                .volume(&patient.inside, &format!("data-{member}"))
                .join("data"),
        )
        .unwrap();
        patient
            .inside
            .eventually("replaced the member", || replacements() > before);
    })
}

pub fn all_of_etcd_is_killed(patient: &Patient) -> Toll {
    let members = patient.etcd_processes("etcd-");
    patient.endure(|writer| {
        members.into_iter().for_each(kill);
        patient
            .inside
            .run("delete pods --selector=app=etcd --grace-period=1");
        writer.await_writes();
    })
}
