//! `run` on platform AWS, against moto. No release can be found, so the control plane has no pods.

mod crashes;
mod credentials;
mod gate;
mod moto;
mod private_link;
mod worker_group;

use std::ops::Deref;
use std::process::Command;

use hostplane_engine::object::Fields;
use hostplane_engine::{Kind, kinds};
use http::Method;
use serde_json::{Value, json};

use self::gate::Gate;
use self::moto::{Account, REGION};
use crate::support::hosted::{Hosted, merge};
use crate::support::operator::Operator;
use crate::support::registry::REGISTRY;
use crate::support::server::WITH_ADD_ONS;
use crate::support::wait_until;

const LINK: &Kind = kinds::AWS_ENDPOINT_SERVICE;
const API: &str = "kube-apiserver-private";
const ROUTER: &str = "private-router";
const CLUSTER_TAG: &str = "kubernetes.io/cluster/example-x1=owned";
const WORKERS: &str = "example-x1-default-sg";
const IDENTITY: &str = "ValidAWSIdentityProvider";
const CREATED: &str = "AWSDefaultSecurityGroupCreated";

struct Cluster {
    hosted: Hosted,
    account: Account,
    gate: Gate,
}

impl Cluster {
    fn new(patch: &Value) -> Self {
        let (hosted, account) = (Hosted::on(&WITH_ADD_ONS), Account::new());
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
        let cluster = Self {
            hosted,
            gate: Gate::new(account.clone()),
            account,
        };
        cluster.create_control_plane(patch);
        cluster
    }

    fn create_control_plane(&self, patch: &Value) {
        let route = |service: &str| {
            let route = json!({ "hostname": format!("{}.cluster.test", service.to_lowercase()) });
            json!({ "service": service, "servicePublishingStrategy": { "type": "Route", "route": route } })
        };
        let roles = "ingress imageRegistry storage network kubeCloudController nodePoolManagement controlPlaneOperator";
        let roles: Value = roles
            .split(' ')
            .map(|name| (format!("{name}ARN"), self.role(name)))
            .collect();
        let aws = json!({
            "region": REGION,
            "endpointAccess": "Private",
            "cloudProviderConfig": { "vpc": self.account.vpc },
            "resourceTags": [{ "key": "team", "value": "a+b:c" }],
            "rolesRef": roles,
        });
        let mut object = json!({
            "apiVersion": kinds::CONTROL_PLANE.api_version(),
            "kind": kinds::CONTROL_PLANE.name,
            "metadata": { "name": "example", "annotations": { "hypershift.openshift.io/cleanup-cloud-resources": "true" } },
            "spec": {
                "releaseImage": format!("{}/absent/release:4.21.0", REGISTRY.host),
                "infraID": "example-x1",
                "issuerURL": "https://issuer.test",
                "pullSecret": { "name": "pull-secret" },
                "sshKey": {},
                "dns": { "baseDomain": "cluster.test" },
                "networking": { "machineNetwork": [{ "cidr": "10.0.0.0/16" }] },
                "platform": { "type": "AWS", "aws": aws },
                "etcd": { "managementType": "Managed", "managed": { "storage": { "type": "PersistentVolume" } } },
                "services": (["APIServer", "OAuthServer", "Konnectivity", "Ignition"].map(route)),
            },
        });
        merge(&mut object, patch);
        self.create(kinds::CONTROL_PLANE, &object);
    }

    fn role(&self, name: &str) -> String {
        format!("arn:aws:iam::{}:role/{name}", self.account.id)
    }

    fn start(&self) -> Operator {
        self.start_with(|command| {
            command
                .env("AWS_ACCESS_KEY_ID", "own")
                .env("AWS_SECRET_ACCESS_KEY", "hush")
        })
    }

    fn start_with(&self, credentials: impl FnOnce(&mut Command) -> &mut Command) -> Operator {
        // A killed operator would keep it for a minute.
        let lease = self.path(kinds::LEASE, "control-plane-operator-leader-elect");
        let _ = self.api.send(Method::DELETE, &lease, &Value::Null);
        let mut command = self.operator_command();
        command
            .env("AWS_EC2_METADATA_DISABLED", "true")
            .env("AWS_ENDPOINT_URL", &self.gate.url);
        // Reading the system's authorities is most of a start's work.
        command.env("SSL_CERT_DIR", "/nonexistent");
        Operator::start(credentials(&mut command)).started()
    }

    /// Without it there are no tokens, so the operator leaves the identity and the workers' group alone.
    fn run_api_server(&self) {
        let labels = json!({ "app": "kube-apiserver" });
        let pod = json!({ "metadata": { "labels": labels }, "spec": { "containers": [{ "name": "a", "image": "a" }] } });
        let spec = json!({ "selector": { "matchLabels": labels }, "template": pod });
        self.create(
            kinds::DEPLOYMENT,
            &json!({ "metadata": { "name": "kube-apiserver" }, "spec": spec }),
        );
        self.report_ready(kinds::DEPLOYMENT, "kube-apiserver");
    }

    /// As the parent operator leaves it.
    fn offer(&self, name: &str, subnets: &[&str]) {
        let spec = json!({ "networkLoadBalancerName": "balancer", "subnetIDs": subnets });
        let object = json!({ "apiVersion": LINK.api_version(), "kind": LINK.name, "metadata": { "name": name }, "spec": spec });
        self.create(LINK, &object);
        let condition = json!({
            "type": "AWSEndpointServiceAvailable",
            "status": "True",
            "reason": "AWSSuccess",
            "message": "",
            "lastTransitionTime": "2026-01-01T00:00:00Z",
        });
        self.patch_status(
            LINK,
            name,
            &json!({ "endpointServiceName": service(name), "conditions": [condition] }),
        );
    }

    #[track_caller]
    fn expect_link(&self, name: &str, state: &str, text: &str) -> Value {
        self.expect_condition_of(LINK, name, "AWSEndpointAvailable", state, text);
        self.expect(LINK, name)["status"].take()
    }

    fn is_true(&self, kind: &Kind, name: &str, condition: &str) -> bool {
        self.expect(kind, name)
            .condition(condition)
            .is_some_and(|it| it["status"] == "True")
    }

    /// After the guest has given back what it had.
    fn delete_control_plane(&self) {
        self.put_condition("CloudResourcesDestroyed", "True", "CloudResourcesDestroyed");
        self.delete(kinds::CONTROL_PLANE, "example");
    }

    /// One that is long in its state.
    fn put_condition(&self, name: &str, status: &str, reason: &str) {
        let time = "2020-01-01T00:00:00Z";
        let condition = json!({ "type": name, "status": status, "reason": reason, "message": "", "lastTransitionTime": time });
        wait_until("a write without a conflict", || {
            let live = self.control_plane();
            let others = live["status"]["conditions"]
                .items()
                .iter()
                .filter(|it| it["type"] != name);
            let patch = json!({
                "metadata": { "resourceVersion": live["metadata"]["resourceVersion"] },
                "status": { "conditions": others.chain([&condition]).collect::<Vec<_>>() },
            });
            self.api
                .send(
                    Method::PATCH,
                    &self.path(kinds::CONTROL_PLANE, "example/status"),
                    &patch,
                )
                .is_ok()
        });
    }

    #[track_caller]
    fn expect_gone(&self, kind: &Kind, name: &str) {
        wait_until(&format!("{name} to go"), || self.get(kind, name).is_none());
    }

    /// How many groups, endpoints and records there are.
    fn count(&self, zone: &str) -> [usize; 3] {
        [
            self.account.groups().len(),
            self.account.endpoints().len(),
            self.account.records(zone).len(),
        ]
    }
}

fn service(link: &str) -> String {
    format!("com.amazonaws.vpce.{REGION}.vpce-svc-{link}")
}

fn with_aws(fields: Value) -> Value {
    json!({ "spec": { "platform": { "aws": fields } } })
}

impl Deref for Cluster {
    type Target = Hosted;

    fn deref(&self) -> &Hosted {
        &self.hosted
    }
}

#[test]
fn without_credentials_an_unused_endpoint_service_is_let_go_after_the_control_plane() {
    let cluster = Cluster::new(&json!({}));
    let _operator = cluster.start_with(|command| command);
    let finalizers = ["hypershift.openshift.io/control-plane-operator-finalizer"];
    for name in ["used", "unused"] {
        let metadata = json!({ "name": name, "finalizers": finalizers });
        let spec = json!({ "networkLoadBalancerName": name });
        let object = json!({ "apiVersion": LINK.api_version(), "kind": LINK.name, "metadata": metadata, "spec": spec });
        cluster.create(LINK, &object);
    }
    cluster.patch_status(LINK, "used", &json!({ "endpointID": "vpce-1" }));
    cluster.annotate("hypershift.openshift.io/cleanup-cloud-resources", None);
    cluster.delete(kinds::CONTROL_PLANE, "example");
    wait_until("the control plane to go", || {
        cluster.get(kinds::CONTROL_PLANE, "example").is_none()
    });
    cluster.delete(LINK, "used");
    cluster.delete(LINK, "unused");
    wait_until("the unused one to go", || {
        cluster.get(LINK, "unused").is_none()
    });
    assert!(cluster.get(LINK, "used").is_some());
}
