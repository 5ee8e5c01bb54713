//! Which etcd a cluster gets, and by which steps. Here the test reports the rollouts and the trials.

use hostplane_engine::kinds::{CONFIG_MAP, POD, STATEFUL_SET};
use hostplane_engine::object::Fields;
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::hosted::{Hosted, WORKLOADS};
use crate::support::operator::Operator;
use crate::support::{assert_contains, wait_for, wait_until};

const OVERRIDES: &str = "hostplane.dev/image-overrides";
const CONDITION: &str = "EtcdUpToDate";

fn release(version: &str) -> Value {
    json!({ "spec": { "releaseImage": format!("a.test/kube-apiserver:v{version}") } })
}

/// As an older build made it. Once the override is gone, this one has other versions for it.
fn older_cluster() -> (Hosted, Operator) {
    let mut older = release("1.33.4");
    older["metadata"]["annotations"][OVERRIDES] =
        "etcd=a.test/etcd:3.5.24-0,coredns=a.test/coredns:v1.11.0".into();
    Hosted::available(&older)
}

fn tag(hosted: &Hosted, workload: &str) -> String {
    let pod = hosted.pod(workload);
    let image = pod["spec"]["containers"][0]["image"].text();
    image.rsplit(':').next().unwrap().into()
}

fn report_trial(hosted: &Hosted, tag: &str, phase: &str, state: &Value) {
    let is_of_it = |pod: &Value| pod["spec"]["containers"][0]["image"].text().ends_with(tag);
    let pod = wait_for("the trial", || hosted.list(POD).into_iter().find(is_of_it));
    let container = json!({ "name": "etcd", "image": "any", "imageID": "", "ready": false, "restartCount": 0, "state": state });
    let status = json!({ "phase": phase, "containerStatuses": [container] });
    hosted.patch_status(POD, pod.name(), &status);
}

fn pass_trial(hosted: &Hosted, wanted: &str) {
    let ended = json!({ "waiting": null, "terminated": { "exitCode": 0 } });
    report_trial(hosted, wanted, "Succeeded", &ended);
    wait_until("etcd's template to move", || tag(hosted, "etcd") == wanted);
}

#[test]
fn etcd_takes_each_step_when_it_can_and_never_goes_back() {
    let (hosted, operator) = older_cluster();
    let tags = || {
        hosted.pass(&operator);
        ["etcd", "kube-apiserver"].map(|name| tag(&hosted, name))
    };
    hosted.create_member("etcd-0", "any", ("Ready", "True"));
    hosted.annotate(OVERRIDES, Some("etcd=own.test/etcd:v3.6.14"));
    hosted.expect_condition(CONDITION, "False/EtcdVersionRefused", "3.5.26 or a later");

    // A registry that lacks the step holds up the upgrade, but no other change.
    let mut upgrade = release("1.34.3");
    upgrade["metadata"]["annotations"][OVERRIDES] = Value::Null;
    hosted.change(&upgrade);
    let lacking = json!({ "waiting": { "reason": "ImagePullBackOff" } });
    report_trial(&hosted, "3.5.33-0", "Pending", &lacking);
    hosted.expect_condition(CONDITION, "False/EtcdImageMissing", "a.test/etcd:3.5.33-0");
    assert_eq!(tags(), ["3.5.24-0", "v1.33.4"]);
    hosted.expect_condition("Available", "True", "");
    hosted.change(&release("1.33.5"));
    hosted.roll_out(&operator);
    assert_eq!(tags(), ["3.5.24-0", "v1.33.5"]);

    hosted.change(&release("1.34.3"));
    pass_trial(&hosted, "3.5.33-0");
    hosted.expect_condition(CONDITION, "False/EtcdUpgrading", "3.6.14-0 follows once");
    assert_eq!(tags(), ["3.5.33-0", "v1.33.5"]);
    hosted.report_ready(STATEFUL_SET, "etcd");
    pass_trial(&hosted, "3.6.14-0");

    // Kubernetes can still go back. etcd cannot, not even after its StatefulSet is lost.
    hosted.change(&release("1.33.5"));
    hosted.roll_out(&operator);
    hosted.expect_condition(CONDITION, "True", "cannot go back");
    hosted.delete(STATEFUL_SET, "etcd");
    let claim = json!({
        "metadata": { "name": "data-etcd-0" },
        "spec": { "accessModes": ["ReadWriteOnce"], "resources": { "requests": { "storage": "1Gi" } } },
    });
    hosted.create(hostplane_engine::kinds::CLAIM, &claim);
    wait_until("the StatefulSet", || {
        hosted.get(STATEFUL_SET, "etcd").is_some()
    });
    assert_eq!(tags(), ["3.6.14-0", "v1.33.5"]);
}

#[test]
fn a_pinned_or_hibernated_cluster_keeps_its_versions() {
    let (hosted, mut operator) = older_cluster();
    // etcd's template now names an earlier release than the others'.
    hosted.change(&release("1.33.5"));
    hosted.roll_out(&operator);
    let templates = || WORKLOADS.map(|(_, name)| hosted.pod(name));
    let for_workers = || hosted.expect(CONFIG_MAP, "worker-settings")["data"].to_string();
    let before = templates();
    operator.process.end(Signal::TERM);
    hosted.annotate(OVERRIDES, None);
    let (mut command, newer) = (hosted.operator_command(), "registry.example/hostplane:2");
    let operator = Operator::start(command.env("CONTROL_PLANE_OPERATOR_IMAGE", newer)).started();
    hosted.expect_condition("UpToDate", "False/UpdateWaits", newer);
    hosted.roll_out(&operator);
    assert_eq!(templates(), before);
    assert_contains(for_workers(), "coredns:v1.11.0");

    hosted.annotate("hostplane.dev/hibernate", Some("true"));
    hosted.pass(&operator);
    hosted.change(&release("1.34.3"));
    hosted.expect_condition(CONDITION, "False/EtcdUpgrading", "3.5.33-0 follows once");
    assert_eq!(tag(&hosted, "etcd"), "3.5.24-0");
    hosted.annotate("hostplane.dev/hibernate", None);
    hosted.roll_out(&operator);
    hosted.expect_condition(CONDITION, "True", "");
    assert_eq!(tag(&hosted, "etcd"), "3.6.14-0");
    assert_contains(for_workers(), "coredns:v1.12.1");
}

#[test]
fn a_newer_kubernetes_runs_with_a_notice() {
    let (hosted, _operator) = Hosted::available(&release("1.99.0"));
    hosted.expect_condition("ReleaseKnown", "False/NewerRelease", "1.99 is newer");
    assert_eq!(tag(&hosted, "etcd"), "3.6.14-0");
}
