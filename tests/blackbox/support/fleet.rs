//! One test's HostedClusters, under an operator with a scope of its own and the ClusterRole of `deploy/`.

use std::ops::Deref;
use std::process::Command;

use hostplane_api::hosted_cluster::{SCOPE, control_plane_namespace};
use hostplane_engine::object::Fields;
use hostplane_engine::{Kind, kinds};
use serde_json::{Value, json};

use super::hosted::{Hosted, WORKLOADS, merge, unique};
use super::operator::{IMAGE, Operator};
use super::server::{Server, WITH_ADD_ONS};
use super::{documents, hostplane, project_file, wait_until};

/// Dereferences to the namespace of the HostedClusters, whose name is also the scope.
pub struct Fleet {
    home: Hosted,
}

impl Deref for Fleet {
    type Target = Hosted;

    fn deref(&self) -> &Hosted {
        &self.home
    }
}

/// An object of `deploy/examples/cluster.yaml`, with the release that the tests have the programs of.
pub fn example_of(kind: &Kind) -> Value {
    let objects = documents(&project_file("deploy/examples/cluster.yaml"));
    let mut object = objects
        .into_iter()
        .find(|object| object["kind"] == kind.name)
        .unwrap();
    if let Some(image) = object.pointer_mut("/spec/release/image") {
        *image = super::example("local")["spec"]["releaseImage"].take();
    }
    object
}

impl Fleet {
    /// On the API server that has Cluster API's kinds, and that finishes the deletion of namespaces.
    pub fn new() -> Self {
        Self::on(&WITH_ADD_ONS)
    }

    pub fn on(server: &'static Server) -> Self {
        let (api, namespace) = (server.api(), format!("fleet-{}", unique()));
        api.create(
            "/api/v1/namespaces",
            &json!({ "metadata": { "name": namespace } }),
        );
        for mut object in documents(&project_file("deploy/operator/rbac.yaml")).drain(1..3) {
            object["metadata"]["name"] = namespace.as_str().into();
            if object["kind"] == "ClusterRoleBinding" {
                object["roleRef"]["name"] = namespace.as_str().into();
                object["subjects"][0]["namespace"] = namespace.as_str().into();
            }
            api.create(
                &format!(
                    "/apis/rbac.authorization.k8s.io/v1/{}s",
                    object["kind"].text().to_lowercase()
                ),
                &object,
            );
        }
        let user = format!("system:serviceaccount:{namespace}:operator");
        let home = Hosted::at(server, namespace, user);
        home.put_secret(
            "example-pull-secret",
            &[(".dockerconfigjson", br#"{"auths":{}}"#)],
        );
        Self { home }
    }

    pub fn operator_command(&self) -> Command {
        let mut command = hostplane();
        command.args([
            "operator",
            "--image",
            IMAGE,
            "--scope",
            &self.namespace,
            "--namespace",
            &self.namespace,
        ]);
        command
            .env("KUBECONFIG", &self.kubeconfig)
            .env("POD_NAME", "operator");
        command
    }

    pub fn start_operator(&self) -> Operator {
        Operator::start(&mut self.operator_command()).started()
    }

    pub fn create_cluster(&self, name: &str, patch: &Value) -> Value {
        self.create(kinds::HOSTED_CLUSTER, &self.cluster(name, patch))
    }

    /// The example's HostedCluster in this scope, on any free node ports, changed by `patch`.
    pub fn cluster(&self, name: &str, patch: &Value) -> Value {
        let mut object = example_of(kinds::HOSTED_CLUSTER);
        object["metadata"] = json!({ "name": name, "annotations": { SCOPE: self.namespace } });
        for entry in object["spec"]["services"].as_array_mut().unwrap() {
            if let Some(node_port) = entry["servicePublishingStrategy"].get_mut("nodePort") {
                *node_port = json!({ "address": "127.0.0.1" });
            }
        }
        merge(&mut object, patch);
        object
    }

    /// As `hostplane delete cluster` asks for it.
    pub fn delete_cluster(&self, name: &str) {
        self.confirm_deletion(kinds::HOSTED_CLUSTER, name, name);
        self.delete(kinds::HOSTED_CLUSTER, name);
    }

    /// The namespace of a cluster's control plane.
    pub fn inside(&self, name: &str) -> Hosted {
        Hosted::at(
            self.server,
            control_plane_namespace(&self.namespace, name),
            self.user.clone(),
        )
    }

    /// Reports every workload of a Kubernetes cluster as rolled out, until the cluster has its version.
    #[track_caller]
    pub fn roll_out(&self, name: &str) -> Value {
        let inside = self.inside(name);
        let cluster = || self.get(kinds::HOSTED_CLUSTER, name).unwrap();
        wait_until("the cluster to be rolled out", || {
            let reported = WORKLOADS
                .iter()
                .filter(|(kind, name)| inside.report_ready(kind, name))
                .count();
            let cluster = cluster();
            let status = |name| {
                cluster
                    .condition(name)
                    .map_or("", |condition| condition["status"].text())
            };
            reported == 0 && (status("Available"), status("Progressing")) == ("True", "False")
        });
        cluster()
    }
}
