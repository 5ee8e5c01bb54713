//! Every authority and the signing key are replaced under a worker.

use std::fs;
use std::path::PathBuf;

use hostplane_api::succession::{Keys, RECORD, Stage, Succession};
use hostplane_engine::object::Fields;
use serde_json::{Value, json};

use super::super::workloads::{ACCOUNT, curl_in, start_pod};
use super::{Patient, Toll, faults};
use crate::support::process::tool;
use crate::support::{assert_contains, error_of, stdout_of};

pub const POD: &str = "long-lived";
/// What a program that started before the rotation has in its memory.
const FIRST_AUTHORITIES: &str = "/dev/shm/ca.crt";

/// What must be refused afterwards.
struct Credentials {
    kubeconfig: PathBuf,
    kubelet: PathBuf,
    token: String,
}

impl Credentials {
    fn of(patient: &Patient, worker: &str) -> Self {
        let folder = tempfile::tempdir_in(&patient.local.scratch).unwrap().keep();
        let former = Self {
            kubeconfig: folder.join("kubeconfig"),
            kubelet: folder.join("kubelet.pem"),
            token: patient.hosted.run("create token default").trim().into(),
        };
        fs::copy(&patient.kubeconfig, &former.kubeconfig).unwrap();
        let pem = on(
            patient,
            worker,
            "cat /var/lib/kubelet/pki/kubelet-client-current.pem",
        );
        fs::write(&former.kubelet, pem).unwrap();
        former
            .verdicts(patient)
            .iter()
            .for_each(|verdict| assert_contains(verdict, "system:"));
        former
    }

    /// What the API server says to each.
    fn verdicts(&self, patient: &Patient) -> [String; 3] {
        let ask = |kubeconfig: PathBuf, flags: &[String]| {
            let mut whoami = patient
                .local
                .kubectl_with(kubeconfig, "default")
                .command("auth whoami");
            let output = whoami.args(flags).output().unwrap();
            String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
        };
        let bare = self.kubeconfig.with_extension("bare");
        let mut file: Value =
            serde_json::from_str(&patient.hosted.run("config view --raw --output=json")).unwrap();
        file["users"][0]["user"] = json!({});
        fs::write(&bare, file.to_string()).unwrap();
        let of_kubelet = ["certificate", "key"]
            .map(|part| format!("--client-{part}={}", self.kubelet.display()));
        [
            ask(self.kubeconfig.clone(), &[]),
            ask(bare.clone(), &of_kubelet),
            ask(bare, &[format!("--token={}", self.token)]),
        ]
    }

    fn assert_refused(&self, patient: &Patient) {
        self.verdicts(patient)
            .iter()
            .for_each(|verdict| assert_contains(verdict, "Unauthorized"));
    }
}

pub fn worker(patient: &Patient) -> String {
    patient.hosted.list("nodes")[0].name().into()
}

/// When the Node last became Ready, or ceased to be.
pub fn last_readiness(patient: &Patient, worker: &str) -> Value {
    let node = patient.hosted.get(&format!("node {worker}"));
    node.condition("Ready").unwrap()["lastTransitionTime"].clone()
}

pub fn on(patient: &Patient, worker: &str, line: &str) -> String {
    let target = format!("--target={}", patient.local.pid(worker));
    stdout_of(
        tool("nsenter")
            .args(["--all", &target])
            .args(line.split(' ')),
    )
}

fn progress(patient: &Patient) -> Option<Succession> {
    Succession::read(patient.inside.get("secret root-ca").annotation(RECORD))
}

/// Runs `meanwhile` in each stage of the authorities. The writer gets the new kubeconfig in time.
pub fn rotate(patient: &Patient, meanwhile: impl Fn(Stage)) {
    let earlier = progress(patient).map(|last| last.number);
    for what in ["authorities", "signing-key"] {
        patient.manage(&format!("rotate NAME {what} --no-wait"));
    }
    for stage in [
        Stage::Trusting,
        Stage::Signing,
        Stage::Following,
        Stage::Dropping,
    ] {
        patient
            .inside
            .eventually(&format!("came to {stage:?}"), || {
                progress(patient)
                    .is_some_and(|now| Some(now.number) > earlier && now.stage >= stage)
            });
        eprintln!("  {stage:?}");
        patient.fetch_kubeconfig();
        meanwhile(stage);
    }
    for keys in Keys::ALL {
        patient.inside.eventually("ended the rotation", || {
            patient.condition(keys.condition())["status"] == "True"
        });
    }
}

/// Through the tunnel and the kubelet, a pod asks the API server with its present token.
pub fn the_pod_is_served(patient: &Patient, authorities: &str) {
    let answer = |words: &str| {
        String::from_utf8(
            curl_in(&patient.hosted, POD, words)
                .output()
                .unwrap()
                .stdout,
        )
        .unwrap()
    };
    patient.hosted.eventually("served the pod", || {
        let token = answer(&format!("file://{ACCOUNT}/token"));
        let request = format!(
            "--cacert {authorities} --oauth2-bearer {token} https://kubernetes.default.svc/api"
        );
        !token.is_empty() && answer(&request).contains("APIVersions")
    });
}

/// The operator is killed in each stage. Afterwards, backups from before and from the middle are restored.
pub fn every_key_is_replaced(patient: &Patient) -> Toll {
    let worker = worker(patient);
    start_pod(&patient.hosted, POD, &worker);
    patient.hosted.eventually("kept its authorities", || {
        let copy = format!("--output {FIRST_AUTHORITIES} file://{ACCOUNT}/ca.crt");
        curl_in(&patient.hosted, POD, &copy)
            .output()
            .unwrap()
            .status
            .success()
    });
    let metadata = json!({ "name": "unused", "annotations": { "kubernetes.io/service-account.name": "default" } });
    patient.hosted.apply(&json!({ "apiVersion": "v1", "kind": "Secret", "metadata": metadata, "type": "kubernetes.io/service-account-token" }));
    let lasting_token = || patient.hosted.get("secret unused")["data"]["token"].take();
    patient
        .hosted
        .eventually("filled in the token", || lasting_token().is_string());
    let ready = || last_readiness(patient, &worker);
    let (former, ready_since, first_token) =
        (Credentials::of(patient, &worker), ready(), lasting_token());
    let backups = std::cell::RefCell::new(vec![patient.back_up()]);

    let toll = patient.endure(|_| {
        rotate(patient, |stage| {
            if stage == Stage::Following {
                backups.borrow_mut().push(patient.back_up());
            }
            faults::kill_the_operator(patient);
            the_pod_is_served(patient, FIRST_AUTHORITIES);
        });
    });
    eprintln!("  {toll:?}; Ready since {ready_since}, {}", ready());
    assert_eq!(ready(), ready_since);
    let check = || {
        former.assert_refused(patient);
        the_pod_is_served(patient, FIRST_AUTHORITIES);
        the_pod_is_served(patient, &format!("{ACCOUNT}/ca.crt"));
        patient.hosted.eventually("had a new token", || {
            lasting_token().is_string() && lasting_token() != first_token
        });
    };
    check();
    assert!(
        !patient
            .hosted
            .succeeds("get daemonset rekey-kubelet --namespace=kube-system")
    );
    for backup in backups.take() {
        stdout_of(patient.command("restore NAME --force --from").arg(backup));
        patient.settle();
        check();
    }
    patient
        .hosted
        .run(&format!("delete pod/{POD} secret/unused"));
    toll
}

/// The rotation waits for it, and says so.
pub fn every_key_is_replaced_while_the_worker_is_off(patient: &Patient) -> Toll {
    let worker = worker(patient);
    let former = Credentials::of(patient, &worker);
    on(patient, &worker, "systemctl --no-block poweroff");
    patient
        .hosted
        .eventually("was off", || !patient.local.pids().contains_key(&worker));
    let toll = patient.endure(|_| {
        rotate(patient, |stage| {
            if stage == Stage::Following {
                let named = format!("Node {worker}, which is not Ready");
                patient.inside.eventually("named the worker", || {
                    patient.manage("status NAME").contains(&named)
                });
                assert_contains(
                    error_of(&mut patient.command("rotate NAME admin --force")),
                    "--force is for",
                );
                patient.local.succeeds(&["up", "--nodes=0"]);
            }
        });
    });
    former.assert_refused(patient);
    start_pod(&patient.hosted, POD, &worker);
    the_pod_is_served(patient, &format!("{ACCOUNT}/ca.crt"));
    patient.hosted.run(&format!("delete pod {POD}"));
    toll
}
