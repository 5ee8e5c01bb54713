//! What a user expects of a cluster that has a worker.

use std::process::Command;

use serde_json::{Value, json};

use super::cluster::{Cluster, Kubectl};
use super::host;
use crate::support::process::{Process, free_port, tool};
use crate::support::{assert_contains, stdout_of, wait_for};

const HELLO: &str = "10.250.0.1:5000/hello";
pub const ACCOUNT: &str = "/var/run/secrets/kubernetes.io/serviceaccount";
/// curl's exit code when it cannot connect.
const NO_CONNECTION: Option<i32> = Some(7);

pub fn a_deployment_runs_on_the_worker(hosted: &Kubectl) {
    hosted.run(&format!("create deployment web --image={HELLO}"));
    hosted.run("expose deployment web --port=80 --target-port=8080");
    start_pod(hosted, "client", "worker-1");
    hosted.eventually("ran the Deployment", || {
        hosted.get("deployment web")["status"]["readyReplicas"] == 1
    });
    assert_eq!(web_pod(hosted)["spec"]["nodeName"], "worker-1");
}

pub fn start_pod(hosted: &Kubectl, name: &str, node: &str) {
    create_pod(hosted, name, node);
    wait_for_pod(hosted, name);
}

pub fn create_pod(hosted: &Kubectl, name: &str, node: &str) {
    hosted.eventually("had a service account", || {
        hosted.succeeds("get serviceaccount default")
    });
    let spec = json!({ "nodeName": node, "containers": [{ "name": name, "image": HELLO }] });
    hosted.apply(
        &json!({ "apiVersion": "v1", "kind": "Pod", "metadata": { "name": name }, "spec": spec }),
    );
}

pub fn wait_for_pod(hosted: &Kubectl, name: &str) {
    hosted.eventually("ran the pod", || {
        hosted.get(&format!("pod {name}"))["status"]["phase"] == "Running"
    });
}

fn web_pod(hosted: &Kubectl) -> Value {
    hosted.list("pods --selector=app=web").remove(0)
}

/// Runs curl in a pod, by `kubectl exec`.
pub fn curl_in(hosted: &Kubectl, pod: &str, words: &str) -> Command {
    hosted.command(&format!(
        "exec {pod} -- curl --silent --show-error --max-time 20 {words}"
    ))
}

/// kube-proxy and CoreDNS learn of a Service in their own time.
pub fn the_service_answers_by_name(hosted: &Kubectl, from: &str) {
    let greeting = format!(
        "Hello from {}\n",
        web_pod(hosted)["metadata"]["name"].as_str().unwrap()
    );
    for name in ["web", "web.default.svc.cluster.local"] {
        let answer = || {
            curl_in(hosted, from, &format!("http://{name}/from-{from}"))
                .output()
                .unwrap()
                .stdout
        };
        hosted.eventually("answered by name", || answer() == greeting.as_bytes());
    }
}

pub fn a_pod_reaches_the_api_with_its_service_account(hosted: &Kubectl) {
    let answer = |words: &str| {
        String::from_utf8(curl_in(hosted, "client", words).output().unwrap().stdout).unwrap()
    };
    let review = json!({ "apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview" });
    // In a new cluster, CoreDNS may still be starting, and an API server may still lack its agent.
    hosted.eventually("knew the service account", || {
        let token = answer(&format!("file://{ACCOUNT}/token"));
        let request = format!(
            "--cacert {ACCOUNT}/ca.crt --oauth2-bearer {token} --header Content-Type:application/json \
             --data {review} https://kubernetes.default.svc/apis/authentication.k8s.io/v1/selfsubjectreviews"
        );
        !token.is_empty() && answer(&request).contains("system:serviceaccount:default:default")
    });
}

pub fn logs_and_port_forward_work(hosted: &Kubectl) {
    let port = free_port();
    let forward =
        Process::start(&mut hosted.command(&format!("port-forward service/web {port}:80")));
    forward.wait_for_output("Forwarding from");
    let answer =
        stdout_of(curl(&mut tool("curl")).arg(format!("http://127.0.0.1:{port}/forwarded")));
    assert_contains(answer, "Hello from web-");
    hosted.eventually("logged the request", || {
        hosted.run("logs deployment/web").contains("/forwarded")
    });
}

fn curl(command: &mut Command) -> &mut Command {
    command
        .env_clear()
        .args(["--disable", "--silent", "--show-error", "--max-time", "20"])
}

/// So whatever reached the kubelet before went through the tunnel.
pub fn the_api_server_has_no_direct_way_to_the_worker(cluster: &Cluster, hosted: &Kubectl) {
    let pod = web_pod(hosted);
    let kubelet = format!("{}:10250", pod["status"]["hostIP"].as_str().unwrap());
    let web = format!("{}:8080", pod["status"]["podIP"].as_str().unwrap());
    let exit_code = |pid: i32, address: &str| {
        let mut nsenter = tool("nsenter");
        nsenter
            .args(["--net", "--target", &pid.to_string()])
            .arg(tool("curl").get_program());
        curl(&mut nsenter)
            .arg(format!("http://{address}/"))
            .output()
            .unwrap()
            .status
            .code()
    };
    let api_server = host::process_in_a_pod(cluster, "kube-apiserver");
    assert_eq!(
        exit_code(api_server, "10.250.0.1:8000"),
        Some(0),
        "the pod has no network at all"
    );
    for address in [&kubelet, &web] {
        assert_eq!(
            exit_code(cluster.pid("worker-1"), address),
            Some(0),
            "nothing listens at {address}"
        );
        assert_eq!(exit_code(api_server, address), NO_CONNECTION, "{address}");
        assert_eq!(
            exit_code(cluster.pid("management"), address),
            NO_CONNECTION,
            "{address}"
        );
    }
}

/// The API server's pod reaches etcd's, and only a worker reaches the web pod.
pub fn a_webhooks_url_is_dialled_by_a_worker(management: &Kubectl, hosted: &Kubectl) {
    let answer = |address: String| {
        let rule = json!({ "operations": ["CREATE"], "apiGroups": [""], "apiVersions": ["v1"], "resources": ["podtemplates"] });
        let hook = json!({
            "name": "probe.example.test", "clientConfig": { "url": format!("https://{address}/") }, "rules": [rule],
            "sideEffects": "None", "admissionReviewVersions": ["v1"], "timeoutSeconds": 8,
        });
        let kind = "ValidatingWebhookConfiguration";
        hosted.apply(&json!({ "apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": { "name": "probe" }, "webhooks": [hook] }));
        let file = tempfile::NamedTempFile::new().unwrap();
        let template = json!({ "spec": { "containers": [{ "name": "a", "image": HELLO }] } });
        let object = json!({ "apiVersion": "v1", "kind": "PodTemplate", "metadata": { "name": "a" }, "template": template });
        std::fs::write(&file, object.to_string()).unwrap();
        let create = || {
            hosted
                .command("create --dry-run=server --filename")
                .arg(file.path())
                .output()
                .unwrap()
                .stderr
        };
        wait_for("the webhook's call", || {
            String::from_utf8(create())
                .ok()
                .filter(|said| said.contains(&address))
        })
    };
    let web = answer(format!(
        "{}:8080",
        web_pod(hosted)["status"]["podIP"].as_str().unwrap()
    ));
    assert!(
        web.contains("HTTP response to HTTPS") || web.contains("tls:"),
        "{web}"
    );
    let etcd = answer(format!(
        "{}:2379",
        management.run("get pod etcd-0 --output=jsonpath={.status.podIP}")
    ));
    assert!(!etcd.contains("x509") && !etcd.contains("tls:"), "{etcd}");
    hosted.run("delete validatingwebhookconfiguration probe");
}
