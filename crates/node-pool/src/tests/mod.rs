//! Every write of whole passes, in order. A changed name or digest in a snapshot may mean that an
//! upgrade of the operator replaces machines.

mod cluster_api;
mod platforms;
mod server;

use std::collections::BTreeMap;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use hostplane_api::hypershift;
use hostplane_api::workers::NODE_POOL;
use hostplane_engine::kinds;
use hostplane_release::registry::Payload;
use serde_json::{Value, json};

use self::server::Server;

const PLANE: &str = "clusters-demo";
const KUBERNETES: &str = "registry.example/kube-apiserver:v1.34.1";
const OPENSHIFT: &str = "registry.example/release:4.21.0";

/// Has every release, with its tag as its version.
pub struct Registry;

impl Registry {
    pub async fn payload(&self, image: &str, _: &[u8]) -> anyhow::Result<Arc<Payload>> {
        let images = ["hypershift", "haproxy-router"]
            .map(|name| (name.into(), format!("images.example/{name}")));
        Ok(Arc::new(Payload {
            version: image.rsplit(':').next().unwrap().into(),
            images: images.into(),
            boot_images: platforms::boot_images(),
            ..Payload::default()
        }))
    }

    pub async fn labels(&self, _: &str, _: &[u8]) -> anyhow::Result<Arc<BTreeMap<String, String>>> {
        let labels = [
            "skips-haproxy",
            "creates-aws-sg",
            "manages.decompress-decode-config",
        ];
        let label = |name| {
            (
                format!("io.openshift.hypershift.control-plane-operator-{name}"),
                "true".into(),
            )
        };
        Ok(Arc::new(labels.map(label).into()))
    }
}

fn document(kind: &str, name: &str, spec: Value) -> String {
    let version = match kind {
        "Tuned" => "tuned.openshift.io/v1",
        "PerformanceProfile" => "performance.openshift.io/v2",
        _ => "machineconfiguration.openshift.io/v1",
    };
    json!({"apiVersion": version, "kind": kind, "metadata": {"name": name}, "spec": spec})
        .to_string()
}

fn secret(key: &str, text: &str) -> Value {
    json!({"data": {key: BASE64_STANDARD.encode(text)}})
}

impl Server {
    fn with(image: &str, of_cluster: Value, of_pool: Value) -> Self {
        let server = Self::default();
        let owned = json!({"metadata": {"annotations": {hypershift!("cluster"): "clusters/demo"}}});
        server.put(kinds::NAMESPACE, "", PLANE, owned);
        server.put(
            kinds::SECRET,
            PLANE,
            "ignition-server-ca-cert",
            secret("tls.crt", "CA"),
        );
        server.put(
            kinds::SECRET,
            "clusters",
            "pull",
            secret(".dockerconfigjson", "{}"),
        );
        let kubeconfig = "{current-context: a, contexts: [{name: a, context: {cluster: b}}], clusters: [{name: b, cluster: {server: 'https://api.example:6443'}}]}";
        server.put(
            kinds::SECRET,
            "clusters",
            "admin",
            secret("kubeconfig", kubeconfig),
        );
        for name in ["fips", "ssh"] {
            let config = document("MachineConfig", name, json!({"fips": false}));
            let labels = json!({hypershift!("core-ignition-config"): "true"});
            server.put(
                kinds::CONFIG_MAP,
                PLANE,
                name,
                json!({"metadata": {"labels": labels}, "data": {"config": config}}),
            );
        }
        server.put(kinds::HOSTED_CLUSTER, "clusters", "demo", json!({
            "spec": {
                "release": {"image": image}, "infraID": "infra", "pullSecret": {"name": "pull"}, "platform": of_cluster,
                "networking": {"clusterNetwork": [{"cidr": "10.132.0.0/14"}], "serviceNetwork": [{"cidr": "172.31.0.0/16"}]},
            },
            "status": {
                "ignitionEndpoint": "ignition.example", "kubeconfig": {"name": "admin"}, "payloadArch": "Multi",
                "platform": {"aws": {"defaultWorkerSecurityGroupID": "sg-default"}},
            },
        }));
        let replace = json!({"strategy": "RollingUpdate", "rollingUpdate": {"maxSurge": "25%"}});
        server.put(kinds::NODE_POOL, "clusters", "workers", json!({
            "metadata": {"generation": 1},
            "spec": {"clusterName": "demo", "release": {"image": image}, "platform": of_pool, "management": {"upgradeType": "Replace", "replace": replace}},
        }));
        server
    }

    fn aws(image: &str) -> Self {
        let pool =
            json!({"instanceType": "m5.large", "ami": "ami-own", "subnet": {"id": "subnet-1"}});
        Self::with(
            image,
            json!({"type": "AWS", "aws": {"region": "eu-west-1"}}),
            json!({"type": "AWS", "aws": pool}),
        )
    }

    fn edit_pool(&self, spec: Value) {
        self.change(kinds::NODE_POOL, "", json!({"spec": spec}));
    }

    fn config_map(&self, name: &str, key: &str, text: String) {
        self.put(
            kinds::CONFIG_MAP,
            "clusters",
            name,
            json!({"data": {key: text}}),
        );
    }

    fn generate_payloads(&self) {
        let mut fields = secret("reason", "AsExpected");
        fields["metadata"] = json!({"annotations": {hypershift!("ignition-reached"): "True"}});
        self.change(kinds::SECRET, "token-", fields);
    }

    fn finish_rollout(&self, count: u32) {
        let ready = json!({"type": "Available", "status": "True", "reason": "Available"});
        let status = json!({"replicas": count, "upToDateReplicas": count, "availableReplicas": count, "conditions": [ready]});
        self.change(kinds::MACHINE_DEPLOYMENT, "", json!({"status": status}));
    }
}

#[test]
fn a_kubernetes_pool_from_creation_to_deletion() {
    let server = Server::aws(KUBERNETES);
    server.edit_pool(json!({
        "replicas": 2, "nodeDrainTimeout": "90s", "nodeLabels": {"a": "b"}, "management": {"autoRepair": true},
        "taints": [{"key": "k", "effect": "NoSchedule"}],
    }));
    server.show_objects(true);
    server.pass("new");
    server.generate_payloads();
    server.pass("the payload is there");
    server.show_objects(false);
    server.put(kinds::MACHINE, PLANE, "one", json!({
        "metadata": {"annotations": {NODE_POOL: "clusters/workers"}, "labels": {"managed.hypershift.openshift.io.old": "x", "other": "y"}},
        "spec": {"infrastructureRef": {"kind": "AWSMachine", "name": "one"}},
        "status": {"addresses": [{"type": "InternalIP", "address": "10.132.0.9"}], "conditions": [{"type": "Ready", "status": "False", "reason": "Slow"}]},
    }));
    server.put(
        kinds::AWS_MACHINE,
        PLANE,
        "one",
        json!({"spec": {"additionalTags": {"old": "x"}}}),
    );
    server.finish_rollout(2);
    server.pass("the machines are there");
    server.pass("settled");
    let unit = json!({"config": {"ignition": {"version": "3.2.0"}, "systemd": {"units": [{"name": "a.service", "enabled": true}]}}});
    let kubelet = document(
        "KubeletConfig",
        "k",
        json!({"kubeletConfig": {"maxPods": 9}}),
    );
    server.config_map(
        "own",
        "config",
        format!("{}\n---\n{kubelet}", document("MachineConfig", "m", unit)),
    );
    server.edit_pool(
        json!({"config": [{"name": "own"}], "platform": {"aws": {"instanceType": "m5.xlarge"}}}),
    );
    server.refuse(kinds::SECRET, 403);
    server.pass("a new config, whose token cannot be written");
    server.pass("it can");
    server.generate_payloads();
    server.refuse(kinds::MACHINE_DEPLOYMENT, 409);
    server.pass("a conflict");
    server.pass("the machines move");
    server.pass("they have moved");
    server.pass("the old template goes");
    server.edit_pool(json!({"replicas": null, "autoScaling": {"min": 3, "max": 5}, "nodeDrainTimeout": null, "management": {"autoRepair": false, "replace": {"strategy": "OnDelete", "rollingUpdate": null}}}));
    server.pass("autoscaling");
    for (title, text) in [
        (
            "an unknown setting",
            document(
                "KubeletConfig",
                "k",
                json!({"kubeletConfig": {"maxPod": 9}}),
            ),
        ),
        (
            "settings at odds",
            document(
                "KubeletConfig",
                "k",
                json!({"kubeletConfig": {"cpuManagerPolicy": "static"}}),
            ),
        ),
        (
            "a kind for OpenShift",
            document("ContainerRuntimeConfig", "c", json!({})),
        ),
    ] {
        server.config_map("own", "config", text);
        server.pass(title);
    }
    server.edit_pool(json!({"pausedUntil": "true"}));
    server.put(
        kinds::CONTROL_PLANE,
        PLANE,
        "demo",
        json!({"metadata": {"annotations": {hostplane_api::join::ROTATE_JOIN: "1"}}}),
    );
    server.pass("paused, with its tokens revoked");
    server.change(
        kinds::NODE_POOL,
        "",
        json!({"metadata": {"deletionTimestamp": "2030-01-01T00:00:00Z"}}),
    );
    server.pass("deleted");
    server.change(
        kinds::MACHINE,
        "",
        json!({"metadata": {"annotations": null}}),
    );
    server.pass("its machines are gone");
    insta::assert_snapshot!(server.journal());
}

#[test]
fn a_pool_without_machines() {
    let server = Server::with(
        KUBERNETES,
        json!({"type": "None"}),
        json!({"type": "None", "agent": {"x": 1}}),
    );
    server.edit_pool(json!({"replicas": 1}));
    server.pass("new");
    server.generate_payloads();
    let annotations = json!({hostplane_api::upkeep::KUBELET_VERSIONS: "v1.33.0", "hostplane.dev/nodes": r#"{"total":2,"ready":1,"cause":"down"}"#});
    server.change(
        kinds::CONFIG_MAP,
        "nodepool-",
        json!({"metadata": {"annotations": annotations}}),
    );
    server.pass("old kubelets have joined");
    server.edit_pool(json!({"release": {"image": KUBERNETES.replace("34", "35")}}));
    server.pass("too new");
    insta::assert_snapshot!(server.journal());
}

#[test]
fn an_openshift_pool_that_is_updated_in_place() {
    let server = Server::aws(OPENSHIFT);
    server.serve_only_v1beta1();
    server.config_map(
        "kubelet",
        "config",
        document(
            "KubeletConfig",
            "k",
            json!({"kubeletConfig": {"maxPods": 9}}),
        ),
    );
    server.config_map("tuned", "tuning", document("Tuned", "t", json!({})));
    let profile = json!({"cpu": {"reserved": "0", "isolated": "1"}, "nodeSelector": {}});
    server.config_map(
        "profile",
        "tuning",
        document("PerformanceProfile", "p", profile),
    );
    server.config_map("bundle", "ca-bundle.crt", "PEM".into());
    server.edit_pool(json!({
        "replicas": 8, "nodeLabels": {"a": "b"}, "config": [{"name": "kubelet"}], "tuningConfig": [{"name": "tuned"}, {"name": "profile"}],
        "management": {"upgradeType": "InPlace", "replace": null, "inPlace": {"maxUnavailable": "50%"}},
    }));
    server.show_objects(true);
    server.pass("new");
    server.show_objects(false);
    let status = "conditions: [{type: Degraded, status: 'False', reason: Fine}, {type: Available, status: odd}]";
    let labels = json!({NODE_POOL: "workers", hypershift!("nto-generated-performance-profile-status"): "true"});
    server.put(
        kinds::CONFIG_MAP,
        PLANE,
        "status",
        json!({"metadata": {"labels": labels}, "data": {"status": status}}),
    );
    server.change(kinds::CONFIG_MAP, "tuned-", json!({"immutable": true}));
    server.change(
        kinds::CONFIG_MAP,
        "kubelet-",
        json!({"data": {"stray": "x"}}),
    );
    server.pass("complete");
    let configuration = json!({
        "proxy": {"httpProxy": "http://proxy", "httpsProxy": "http://me:$x@proxy:3128", "noProxy": "a.test", "trustedCA": {"name": "ca"}, "readinessEndpoints": ["http://r"]},
        "image": {"externalRegistryHostnames": ["e"], "imageStreamImportMode": "Legacy", "allowedRegistriesForImport": [{"domainName": "d", "insecure": true}], "registrySources": {"allowedRegistries": ["a"], "containerRuntimeSearchRegistries": ["s"]}},
    });
    server.change(kinds::HOSTED_CLUSTER, "", json!({"spec": {"configuration": configuration, "additionalTrustBundle": {"name": "bundle"}}}));
    server.edit_pool(json!({"tuningConfig": null, "nodeLabels": {"a": null, "c": "d"}}));
    server.pass("behind a proxy");
    server.generate_payloads();
    server.pass("the nodes move");
    server.change(kinds::HOSTED_CLUSTER, "", json!({"spec": {"platform": {"aws": {"endpointAccess": "Private"}}, "networking": {"serviceNetwork": [{"cidr": "fd02::/112"}]}}}));
    server.pass("private, with IPv6");
    insta::assert_snapshot!(server.journal());
}
