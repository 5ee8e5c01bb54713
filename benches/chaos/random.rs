//! Rounds in which two or three faults and operations overlap, chosen by a seed. Nobody steps in.
//!
//! A round has at most one operation, and at most one fault that destroys data: three members survive no more.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::sleep;
use std::time::{Duration, Instant};

use fastrand::Rng;
use rustix::process::{Pid, Signal, kill_process};

use crate::chaos::recoveries::{await_switch, upload, way_back};
use crate::chaos::traefik::DOMAIN;
use crate::chaos::{Patient, Toll, Writer, continuous, growth, moves, succession, upkeep};
use crate::host::processes_in_pods;
use crate::kms;
use crate::support::etcd::change_on_disk;

const FAULTS: usize = 30;
/// Beside an operation, the faults come within this time.
const WINDOW: Duration = Duration::from_secs(20);
/// A fault whose target does not run by then is not counted.
const PATIENCE: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug)]
enum Fault {
    KillMember(u8),
    KillAllMembers,
    DeleteMembersPod(u8),
    FreezeMember(u8),
    KillApiServer,
    KillOperator,
    WipeVolume(u8),
    ChangeValue(u8),
    DamageLog(u8),
}

#[derive(Clone, Copy, Debug)]
enum Operation {
    Backup,
    RotateKey,
    RotateCertificates,
    HibernateAndWake,
    /// After this many seconds. If that is too late, it is undone.
    CancelRestore(u64),
    UndoRestore,
    ReplaceKeys,
    Republish,
    SwitchKms,
    RestoreToMoment,
    EnlargeVolumes,
    LoseEveryVolume,
}

impl Operation {
    /// It takes a member's data itself.
    fn destroys(self) -> bool {
        matches!(self, Self::EnlargeVolumes | Self::LoseEveryVolume)
    }
}

pub fn run(patient: &Patient, seed: u64) -> Toll {
    let (mut random, mut done, mut markers) = (Rng::with_seed(seed), 0, Vec::new());
    continuous::schedule(patient);
    let mut total = Toll {
        acknowledged: 0,
        lost: 0,
        outage: Duration::ZERO,
    };
    while done < FAULTS {
        let (operation, faults) = draw(&mut random);
        let (marker, started) = (
            format!("marker-{seed}-{}-end", markers.len()),
            Instant::now(),
        );
        patient.hosted.run(&format!(
            "create configmap seed-{seed}-{} --from-literal=value={marker}",
            markers.len()
        ));
        let toll = patient.endure(|writer| {
            std::thread::scope(|scope| {
                let strike = |(delay, fault): &(Duration, Fault)| {
                    sleep(*delay);
                    let deadline = Instant::now() + PATIENCE;
                    while !inflict(patient, *fault, &marker) {
                        if Instant::now() > deadline {
                            return false;
                        }
                        sleep(Duration::from_millis(500));
                    }
                    true
                };
                let threads: Vec<_> = faults
                    .iter()
                    .map(|fault| scope.spawn(move || strike(fault)))
                    .collect();
                operation
                    .into_iter()
                    .for_each(|operation| carry_out(patient, operation, writer));
                done += threads
                    .into_iter()
                    .map(|thread| usize::from(thread.join().unwrap()))
                    .sum::<usize>();
            });
            markers.push(marker.clone());
            await_three_sound_members(patient, seed, &markers);
        });
        let faults: Vec<_> = faults.iter().map(|(_, fault)| fault).collect();
        eprintln!(
            "  seed {seed}, {done:>2} faults, {:>3} s: {operation:?} {faults:?}: {toll:?}",
            started.elapsed().as_secs()
        );
        total = Toll {
            acknowledged: total.acknowledged + toll.acknowledged,
            lost: total.lost + toll.lost,
            outage: total.outage.max(toll.outage),
        };
    }
    total
}

fn draw(random: &mut Rng) -> (Option<Operation>, Vec<(Duration, Fault)>) {
    use Fault::*;
    use Operation::*;
    let operations = [
        Backup,
        RotateKey,
        RotateCertificates,
        HibernateAndWake,
        CancelRestore(random.u64(..25)),
        UndoRestore,
        ReplaceKeys,
        Republish,
        SwitchKms,
        RestoreToMoment,
        EnlargeVolumes,
        LoseEveryVolume,
    ];
    let operation = random.choice(operations).filter(|_| random.bool());
    let mut faults = Vec::new();
    for index in 0..random.usize(2..=3) - usize::from(operation.is_some()) {
        let member = random.u8(..3);
        let harmless = [
            KillMember(member),
            KillAllMembers,
            DeleteMembersPod(member),
            FreezeMember(member),
            KillApiServer,
            KillOperator,
        ];
        let fault =
            match index == 0 && random.u8(..3) > 0 && !operation.is_some_and(Operation::destroys) {
                true => random.choice([WipeVolume(member), ChangeValue(member), DamageLog(member)]),
                false => random.choice(harmless),
            };
        let window = if operation.is_some() {
            WINDOW
        } else {
            WINDOW / 5
        };
        faults.push((window.mul_f64(random.f64()), fault.unwrap()));
    }
    (operation, faults)
}

/// Returns whether its target was there.
fn inflict(patient: &Patient, fault: Fault, marker: &str) -> bool {
    let signal = |pids: &[i32], signal| {
        pids.iter()
            .filter(|pid| kill_process(Pid::from_raw(**pid).unwrap(), signal).is_ok())
            .count()
            > 0
    };
    let process = |member: u8| patient.etcd_processes(&format!("etcd-{member}"));
    let data = |member: u8| {
        patient
            .volume(&patient.inside, &format!("data-etcd-{member}"))
            .join("data/member")
    };
    match fault {
        Fault::KillMember(member) => signal(&process(member), Signal::KILL),
        Fault::KillAllMembers => signal(&patient.etcd_processes("etcd-"), Signal::KILL),
        Fault::DeleteMembersPod(member) => patient.inside.succeeds(&format!(
            "delete pod etcd-{member} --grace-period=1 --wait=false"
        )),
        Fault::FreezeMember(member) => signal(&process(member), Signal::STOP),
        Fault::KillApiServer => {
            let servers = processes_in_pods(
                patient.local,
                "kube-apiserver",
                &[format!(".clusters-{}.svc", patient.name)],
            );
            signal(&servers[..servers.len().min(1)], Signal::KILL)
        }
        Fault::KillOperator => signal(
            &processes_in_pods(
                patient.local,
                "hostplane",
                &["/usr/bin/hostplane operator".into()],
            ),
            Signal::KILL,
        ),
        Fault::WipeVolume(member) => {
            patient.wipe(&format!("etcd-{member}"));
            true
        }
        Fault::ChangeValue(member) => {
            let database = data(member).join("snap/db");
            database.exists() && change_on_disk(&database, marker) > 0
        }
        Fault::DamageLog(member) => {
            let logs = std::fs::read_dir(data(member).join("wal"))
                .into_iter()
                .flatten()
                .flatten()
                .map(|entry| entry.path());
            let Some(log) = logs
                .filter(|path| path.extension().is_some_and(|suffix| suffix == "wal"))
                .max()
            else {
                return false;
            };
            std::os::unix::fs::FileExt::write_all_at(
                &std::fs::File::options().write(true).open(log).unwrap(),
                &[0xAA; 16],
                100,
            )
            .unwrap();
            signal(&process(member), Signal::KILL);
            true
        }
    }
}

fn carry_out(patient: &Patient, operation: Operation, writer: &Writer) {
    match operation {
        Operation::Backup => drop(back_up(patient)),
        Operation::RotateKey => drop(patient.manage("rotate NAME encryption-key")),
        Operation::RotateCertificates => drop(patient.manage("rotate NAME certificates")),
        Operation::HibernateAndWake => ["hibernate NAME", "wake NAME"]
            .iter()
            .for_each(|words| drop(patient.manage(words))),
        Operation::CancelRestore(seconds) => restore_and_return(patient, writer, Some(seconds)),
        Operation::UndoRestore => restore_and_return(patient, writer, None),
        Operation::ReplaceKeys => succession::rotate(patient, |_| ()),
        Operation::Republish => match moves::server(patient).contains(DOMAIN) {
            true => moves::republish(patient, moves::NODE_PORTS),
            false => moves::republish(patient, &format!("--address=api.{DOMAIN}")),
        },
        Operation::SwitchKms => kms::switch(patient),
        // A fault may make it fail, and then it must have lost nothing.
        Operation::RestoreToMoment => drop(continuous::restore_to_a_moment(patient, writer, || ())),
        Operation::EnlargeVolumes => drop(patient.manage(&growth::enlargement(patient))),
        // After the round's faults, since only what a working cluster has backed up can come back.
        Operation::LoseEveryVolume => {
            sleep(WINDOW);
            patient.settle();
            continuous::await_kept(patient, continuous::pass_a_second());
            continuous::wipe_every_volume(patient, writer);
        }
    }
}

/// It may fail while a fault lasts, as a schedule's would. One that succeeds must open.
fn back_up(patient: &Patient) -> std::path::PathBuf {
    let folder = tempfile::tempdir_in(&patient.local.scratch).unwrap().keep();
    let attempt = || {
        Some(
            patient
                .command("backup NAME --to")
                .arg(&folder)
                .output()
                .unwrap(),
        )
        .filter(|output| output.status.success())
    };
    String::from_utf8(crate::support::wait_for("a backup", attempt).stdout)
        .unwrap()
        .trim()
        .into()
}

/// Whether the restore fails, is cancelled or is undone, only what was written to the restored data may be gone.
fn restore_and_return(patient: &Patient, writer: &Writer, cancel_after: Option<u64>) {
    let backup = back_up(patient);
    writer.await_writes();
    if upload(patient, &backup).is_err() {
        return;
    }
    let has_ended = AtomicBool::new(false);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            while !has_ended.load(Ordering::Relaxed) && patient.restore_phase() != "Loading" {
                sleep(Duration::from_millis(200));
            }
            writer.expect_undoing();
        });
        if let Some(seconds) = cancel_after {
            sleep(Duration::from_secs(seconds));
            patient.command("restore NAME --cancel").output().unwrap();
        }
        patient.inside.eventually("ended the restore", || {
            ["Succeeded", "Failed", "Cancelled"].contains(&&*patient.restore_phase())
        });
        has_ended.store(true, Ordering::Relaxed);
    });
    if patient.restore_phase() != "Succeeded" {
        return writer.expect_no_undoing();
    }
    let former = way_back(patient);
    for _attempt in 0..3 {
        if upload(patient, &former).is_ok() {
            await_switch(patient);
            writer.expect_no_more_undoing();
            patient.inside.eventually("ended the restore", || {
                ["Succeeded", "Failed"].contains(&&*patient.restore_phase())
            });
        }
        if patient.restore_phase() == "Succeeded" {
            return drop(way_back(patient));
        }
    }
    panic!("the restore could not be undone");
}

/// Each votes, and has the value of every round so far in its own database.
fn await_three_sound_members(patient: &Patient, seed: u64, markers: &[String]) {
    let prefix = format!("/registry/configmaps/default/seed-{seed}-");
    let is_sound = |pid: i32| {
        let answers = |words: &[&str]| upkeep::etcdctl(pid).args(words).output().unwrap();
        let stored = answers(&["get", "--prefix", &prefix]);
        let voters = String::from_utf8_lossy(&answers(&["member", "list"]).stdout)
            .matches(", false")
            .count();
        voters == 3
            && markers
                .iter()
                .all(|marker| String::from_utf8_lossy(&stored.stdout).contains(marker))
    };
    patient.inside.eventually("had three sound members", || {
        let members = patient.etcd_processes("etcd-");
        members.len() == 3 && members.into_iter().all(is_sound)
    });
}
