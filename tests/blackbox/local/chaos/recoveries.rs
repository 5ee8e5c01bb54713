//! The ways back that lose no write: from a restore, and from a lost quorum.

use std::path::{Path, PathBuf};

use rustix::process::Signal;

use super::{Patient, Toll};
use crate::support::process::Process;
use crate::support::{assert_contains, error_of, stdout_of, wait_until};

/// Starts a restore, and kills the command once it has done its part.
pub fn upload(patient: &Patient, backup: &Path) -> Result<(), String> {
    let mut command = Process::start(patient.command("restore NAME --force --from").arg(backup));
    let is_uploaded = |command: &Process| command.output().contains("The snapshot is uploaded");
    patient.inside.eventually("uploaded", || {
        is_uploaded(&command) || command.output().contains("Error: ")
    });
    if command.is_running() {
        command.end(Signal::KILL);
    }
    if is_uploaded(&command) {
        Ok(())
    } else {
        Err(command.output())
    }
}

/// Waits for the end of the last restore, and returns the backup of what it replaced.
pub fn way_back(patient: &Patient) -> PathBuf {
    let file = tempfile::tempdir_in(&patient.local.scratch)
        .unwrap()
        .keep()
        .join("before.backup");
    stdout_of(patient.command("restore NAME --wait --save-to").arg(&file));
    file
}

/// No API server runs then.
pub fn await_switch(patient: &Patient) {
    patient.inside.eventually("switched", || {
        ["Switching", "Loading"].contains(&&*patient.restore_phase())
    });
}

pub fn a_restore_is_undone(patient: &Patient) -> Toll {
    let backup = patient.back_up();
    patient.hosted.run("create configmap later");
    let toll = patient.endure(|writer| {
        upload(patient, &backup).unwrap();
        await_switch(patient);
        // Every write so far must be in the way back.
        writer.expect_undoing();
        let way_back = way_back(patient);
        assert!(!patient.hosted.succeeds("get configmap later"));
        upload(patient, &way_back).unwrap();
        await_switch(patient);
        writer.expect_no_more_undoing();
        self::way_back(patient);
    });
    patient.hosted.run("delete configmap later");
    toll
}

/// The founder loses the new data at the worst moment.
pub fn a_failed_restore_returns_by_itself(patient: &Patient) -> Toll {
    let backup = patient.back_up();
    patient.endure(|_| {
        upload(patient, &backup).unwrap();
        let volume = patient.volume(&patient.inside, "data-etcd-0");
        wait_until("the switch", || patient.restore_phase() == "Switching");
        let staged = super::super::cluster::names_in(&volume)
            .into_iter()
            .find(|name| name.starts_with("staged-"));
        std::fs::remove_dir_all(volume.join(staged.unwrap())).unwrap();
        assert_contains(
            error_of(&mut patient.command("restore NAME --wait")),
            "has lost the new data",
        );
    })
}

#[allow(dead_code, reason = "for `make chaos`")]
pub fn a_restore_is_cancelled(patient: &Patient) -> Toll {
    let backup = patient.back_up();
    patient.endure(|_| {
        upload(patient, &backup).unwrap();
        wait_until("the switch", || patient.restore_phase() == "Switching");
        patient.manage("restore NAME --cancel");
    })
}

pub fn two_volumes_are_lost(patient: &Patient) -> Toll {
    assert_contains(
        error_of(&mut patient.command("recover NAME --yes")),
        "etcd has a quorum",
    );
    patient.endure(|writer| {
        patient.destroy_two_members(writer);
        let refused = patient.command("recover NAME").output().unwrap();
        assert_contains(
            String::from_utf8_lossy(&refused.stdout),
            "acknowledged without etcd-2 are lost",
        );
        assert_contains(String::from_utf8_lossy(&refused.stderr), "it needs --yes");
        patient.manage("recover NAME --yes");
    })
}
