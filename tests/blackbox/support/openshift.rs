//! An OpenShift control plane under `run`, from a release that names every image and holds none.

use std::ops::Deref;
use std::process::Command;

use hostplane_engine::object::Fields;
use hostplane_engine::{Kind, kinds};
use serde_json::{Value, json};

use super::hosted::{Hosted, merge, unique};
use super::operator::Operator;
use super::registry::{Image, Layer, Pushed, REGISTRY};
use super::server::PLAIN;
use super::wait_until;

pub const VERSION: &str = "4.21.7";
/// Where the release says that its images are.
pub const IMAGES: &str = "images.test/ocp";
pub const TAGS: &str = include_str!("openshift-tags.txt");

/// The kinds of a cluster without Routes and monitoring.
pub const KINDS: [&Kind; 12] = [
    kinds::SECRET,
    kinds::CONFIG_MAP,
    kinds::SERVICE,
    kinds::SERVICE_ACCOUNT,
    kinds::ROLE,
    kinds::ROLE_BINDING,
    kinds::DISRUPTION_BUDGET,
    kinds::STATEFUL_SET,
    kinds::DEPLOYMENT,
    kinds::JOB,
    kinds::CRON_JOB,
    kinds::COMPONENT,
];

pub struct OpenShift(Hosted);

pub fn release(version: &str, without: &[&str]) -> Pushed {
    let tag = |name| {
        let annotations = json!({ "io.openshift.build.versions": "kubernetes=1.34.2" });
        json!({ "name": name, "annotations": annotations, "from": { "name": format!("{IMAGES}/{name}:{version}") } })
    };
    let tags: Vec<_> = TAGS
        .split_whitespace()
        .filter(|name| !without.contains(name))
        .map(tag)
        .collect();
    let references = json!({ "metadata": { "name": version }, "spec": { "tags": tags } });
    let manifests = Layer::default()
        .file("release-manifests/image-references", references.to_string())
        .file(
            "release-manifests/0000_50_installer_coreos-bootimages.yaml",
            "data:\n  stream: '{}'\n",
        );
    let image = Image {
        architectures: vec!["amd64", "arm64"],
        ..Image::of([manifests])
    };
    REGISTRY.push(&format!("openshift{}/release:{version}", unique()), &image)
}

impl OpenShift {
    /// `patch` changes a control plane with one replica, published by node ports.
    pub fn new(release: &str, patch: &Value) -> Self {
        Self::within(Hosted::on(&PLAIN), release, patch)
    }

    pub fn within(hosted: Hosted, release: &str, patch: &Value) -> Self {
        let everything = json!([{ "apiGroups": ["*"], "resources": ["*"], "verbs": ["*"] }]);
        hosted.patch(
            kinds::ROLE,
            "control-plane-operator",
            &json!({ "rules": everything }),
        );
        hosted.put_secret(
            "pull-secret",
            &[(hostplane_api::PULL_SECRET_ENTRY, br#"{"auths":{}}"#)],
        );
        hosted.put_secret("ssh-key", &[("id_rsa.pub", b"ssh-ed25519 AAAA someone")]);
        let gates = json!({ "status": { "featureGates": [{ "version": VERSION, "enabled": [{ "name": "Example" }] }] } });
        let data = json!({ "feature-gate.yaml": gates.to_string() });
        hosted.create(
            kinds::CONFIG_MAP,
            &json!({ "metadata": { "name": "feature-gate" }, "data": data }),
        );

        let strategy = json!({ "type": "NodePort", "nodePort": { "address": "127.0.0.1" } });
        let published =
            |service| json!({ "service": service, "servicePublishingStrategy": strategy });
        let mut object = json!({
            "apiVersion": kinds::CONTROL_PLANE.api_version(),
            "kind": kinds::CONTROL_PLANE.name,
            "metadata": { "name": "example" },
            "spec": {
                "releaseImage": release,
                "clusterID": "00000000-0000-4000-8000-000000000001",
                "infraID": "example-x1",
                "issuerURL": "https://issuer.test",
                "pullSecret": { "name": "pull-secret" },
                "sshKey": { "name": "ssh-key" },
                "dns": { "baseDomain": "cluster.test" },
                "platform": { "type": "None" },
                "controllerAvailabilityPolicy": "SingleReplica",
                "etcd": { "managementType": "Managed", "managed": { "storage": { "type": "PersistentVolume" } } },
                "services": (["APIServer", "OAuthServer", "Konnectivity", "Ignition"].map(published)),
            },
        });
        // Without these, the operator would ask Red Hat's registry which catalogs there are.
        for catalog in [
            "certified-operators",
            "community-operators",
            "redhat-marketplace",
            "redhat-operators",
        ] {
            object["metadata"]["annotations"]
                [format!("hypershift.openshift.io/{catalog}-catalog-image")] =
                format!("{IMAGES}/catalog@sha256:{}", "0".repeat(64)).into();
        }
        merge(&mut object, patch);
        hosted.create(kinds::CONTROL_PLANE, &object);
        Self(hosted)
    }

    pub fn available(patch: &Value) -> (Self, Operator) {
        let cluster = Self::new(&release(VERSION, &[]).image, patch);
        let operator = cluster.start_operator();
        cluster.settle(&operator);
        (cluster, operator)
    }

    pub fn start_with(&self, change: impl FnOnce(&mut Command) -> &mut Command) -> Operator {
        Operator::start(change(&mut self.operator_command())).started()
    }

    /// Reports each workload as rolled out until it is Available, and nothing changes any more.
    #[track_caller]
    pub fn settle(&self, operator: &Operator) {
        wait_until("the control plane to settle", || {
            let before = self.writes().len();
            self.pass(operator);
            self.report_workloads() == 0
                && self.writes().len() == before
                && self.control_plane()["status"]["ready"] == true
        });
    }

    /// Returns how many had to be reported.
    pub fn report_workloads(&self) -> usize {
        let mut reported = 0;
        for kind in [kinds::STATEFUL_SET, kinds::DEPLOYMENT] {
            let is_behind = |workload: &&Value| {
                workload["status"]["observedGeneration"] != workload["metadata"]["generation"]
            };
            let workloads = self.list(kind);
            reported += workloads
                .iter()
                .filter(is_behind)
                .filter(|workload| self.report_ready(kind, workload.name()))
                .count();
        }
        for job in self
            .list(kinds::JOB)
            .iter()
            .filter(|job| job["status"]["conditions"].is_null())
        {
            self.end_job(job.name(), ["SuccessCriteriaMet", "Complete"]);
            reported += 1;
        }
        reported
    }

    /// The API server wants the condition that announces the end before the one that states it.
    pub fn end_job(&self, name: &str, conditions: [&str; 2]) {
        let time = "2026-01-01T00:00:00Z";
        let completed = (conditions[1] == "Complete").then_some(time);
        let conditions = conditions.map(|name| json!({ "type": name, "status": "True" }));
        let status =
            json!({ "startTime": time, "completionTime": completed, "conditions": conditions });
        self.patch_status(kinds::JOB, name, &status);
    }

    pub fn pod_of(&self, deployment: &str) -> Value {
        self.expect(kinds::DEPLOYMENT, deployment)["spec"]["template"].take()
    }

    /// Each object with its kind, but for those by which [`Hosted::pass`] starts a pass.
    pub fn objects(&self) -> Vec<(&'static Kind, Value)> {
        let all = KINDS.into_iter().flat_map(|kind| {
            self.list(kind)
                .into_iter()
                .map(move |object| (kind, object))
        });
        all.filter(|(_, object)| !object.name().starts_with("poke-"))
            .collect()
    }
}

impl Deref for OpenShift {
    type Target = Hosted;

    fn deref(&self) -> &Hosted {
        &self.0
    }
}
