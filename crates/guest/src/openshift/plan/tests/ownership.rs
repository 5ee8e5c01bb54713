//! Which fields are ours, and what each platform gets.

use std::process::Command;

use hostplane_engine::object::Fields;
use hostplane_engine::{Data, Kind, Live, Manifest};
use serde_json::{Value, json};

use super::{Example, Plan, PlannedObject, cases};
use crate::kinds;
use crate::openshift::plan::Location;

impl Example {
    /// The usual cluster without a password, and with `spec` as a merge patch.
    fn new(spec: Value) -> Self {
        let case = json!({ "controlPlane": { "spec": spec } });
        Self {
            kubeadmin_hash: None,
            ..Self::of_case(&cases()[0], &case)
        }
    }

    fn with(mut self, kind: &'static Kind, name: &str, entries: &[(&str, &str)]) -> Self {
        let data: Data = entries
            .iter()
            .map(|&(key, text)| (key.into(), text.into()))
            .collect();
        self.home.insert(
            kind.named(name),
            Manifest::with_data(kind, name, &data).body,
        );
        self
    }
}

fn planned(mut example: Example, inside: &[(&'static Kind, Value)]) -> Plan {
    let objects = inside
        .iter()
        .map(|(kind, object)| (kind.named(object.name()), object.clone()));
    example.inside.extend(objects);
    example.plan()
}

impl Plan {
    #[track_caller]
    fn object(&self, kind: &'static Kind, name: &str) -> &PlannedObject {
        let found = self
            .objects
            .iter()
            .rfind(|object| object.desired.id == kind.named(name));
        found
            .ok_or_else(|| format!("no {name} among {:?}", self.blocked))
            .unwrap()
    }

    fn entry(&self, secret: &str, key: &str) -> String {
        let object = self.object(kinds::SECRET, secret).new_object();
        Live::<()>::new(kinds::SECRET, object)
            .entry_text(key)
            .unwrap()
    }
}

fn cluster(spec: Value) -> Value {
    json!({ "metadata": { "name": "cluster", "labels": { "hypershift.openshift.io/managed": "true" } }, "spec": spec })
}

#[test]
fn what_is_the_administrators_stays_and_what_left_the_spec_goes() {
    let plan = planned(
        Example::new(
            json!({ "configuration": { "image": { "externalRegistryHostnames": ["a"] } } }),
        ),
        &[],
    );
    let registry = plan.object(kinds::REGISTRY_CONFIG, "cluster");
    assert_eq!(registry.new_object()["spec"]["httpSecret"], "random");
    assert_eq!(
        registry.change(&cluster(
            json!({ "replicas": 5, "httpSecret": "old", "managementState": "Removed" })
        )),
        None
    );
    assert_eq!(
        registry.change(&cluster(json!({ "managementState": "Removed" }))),
        Some(json!({ "spec": { "httpSecret": "random" } }))
    );
    assert_eq!(
        plan.object(kinds::INGRESS_CONTROLLER, "default")
            .change(&cluster(json!({ "replicas": 9 }))),
        None
    );
    assert_eq!(
        plan.object(kinds::PROXY, "cluster")
            .change(&cluster(json!({ "httpProxy": "theirs" }))),
        None
    );
    let image = plan.object(kinds::IMAGE, "cluster").change(&cluster(
        json!({ "externalRegistryHostnames": ["a"], "old": 1 }),
    ));
    assert_eq!(
        image,
        Some(json!({ "spec": { "externalRegistryHostnames": ["a"], "old": null } }))
    );

    let mut proxy = cluster(json!({ "httpProxy": "ours" }));
    proxy["metadata"]["annotations"]["hypershift.io/hosted-cluster-proxy-config"] = "true".into();
    let change = planned(Example::new(json!({})), &[(kinds::PROXY, proxy.clone())])
        .object(kinds::PROXY, "cluster")
        .change(&proxy);
    assert_eq!(change.unwrap()["spec"], json!({ "httpProxy": null }));
}

#[test]
fn oauth_clients_bracket_an_ipv6_host_and_the_alerts_name_the_next_versions() {
    let plan = planned(Example::new(json!({})), &[]);
    let browser = plan
        .object(kinds::OAUTH_CLIENT, "openshift-browser-client")
        .new_object();
    assert_eq!(
        (&browser["redirectURIs"][0], &browser["secret"]),
        (
            &json!("https://[fd00::7]:443/oauth/token/display"),
            &json!("random")
        )
    );
    assert!(
        plan.object(kinds::OAUTH_CLIENT, "openshift-cli-client")
            .new_object()["secret"]
            .is_null()
    );
    assert!(plan.object(kinds::SECRET, "kubeadmin").is_unwanted());
    assert!(
        plan.object(kinds::PROMETHEUS_RULE, "api-usage")
            .new_object()
            .to_string()
            .contains("(35|36)")
    );
}

#[test]
fn each_cloud_gives_its_operators_their_credentials() {
    let identities = ["ingress", "imageRegistry", "disk", "file"]
        .map(|name| (name, json!({ "clientID": format!("of-{name}") })));
    let azure = json!({
        "location": "north", "resourceGroup": "group", "subscriptionID": "s", "tenantID": "t",
        "azureAuthenticationConfig": { "workloadIdentities": Value::from_iter(identities) },
    });
    let example = Example::new(json!({ "platform": { "type": "Azure", "azure": azure } }));
    let plan = planned(
        example.with(
            kinds::CONFIG_MAP,
            "azure-cloud-config",
            &[("cloud.conf", "{}")],
        ),
        &[],
    );
    assert_eq!(
        plan.entry("azure-file-credentials", "azure_client_id"),
        "of-file"
    );
    assert_eq!(
        plan.object(kinds::CONFIG_MAP, "cloud-provider-config")
            .new_object()["data"]["config"],
        "{}"
    );
    let pod = plan
        .object(kinds::DAEMON_SET, "azure-cloud-node-manager")
        .new_object()["spec"]["template"]["spec"]
        .take();
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("node.env"), "HOST=api.test").unwrap();
    let output = Command::new("bash")
        .args([
            "-c",
            pod["containers"][0]["args"][1].text(),
            "node-manager",
            "./node.env",
        ])
        .args(["bash", "-c", r#"echo "$HOST $1""#, "manager", "--flag"])
        .current_dir(folder.path())
        .output();
    assert_eq!(output.unwrap().stdout, b"api.test --flag\n");

    let openstack = json!({ "type": "OpenStack", "openstack": { "identityRef": { "name": "own", "cloudName": "c" } } });
    let example = Example::new(json!({ "platform": openstack })).with(
        kinds::SECRET,
        "own",
        &[("clouds.yaml", "clouds"), ("cloud.conf", "theirs")],
    );
    let plan = planned(
        example.with(
            kinds::CONFIG_MAP,
            "openstack-cloud-config",
            &[("cloud.conf", "whole")],
        ),
        &[],
    );
    assert_eq!(
        ["clouds.yaml", "cloud.conf"].map(|key| plan.entry("openstack-cloud-credentials", key)),
        ["clouds", "whole"]
    );
    assert!(
        plan.objects
            .iter()
            .all(|object| object.desired.id.kind != kinds::REGISTRY_CONFIG)
    );

    let powervs =
        json!({ "type": "PowerVS", "powervs": { "storageOperatorCloudCreds": { "name": "own" } } });
    let example = Example::new(
        json!({ "platform": powervs, "capabilities": { "disabled": ["Ingress", "ImageRegistry"] } }),
    );
    let plan = planned(
        example.with(kinds::SECRET, "own", &[("ibmcloud_api_key", "key")]),
        &[],
    );
    assert_eq!(
        plan.entry("ibm-powervs-cloud-credentials", "ibmcloud_api_key"),
        "key"
    );

    let aws = json!({ "type": "AWS", "aws": { "region": "r", "rolesRef": { "ingressARN": "a\n[other]" } } });
    let faults = planned(Example::new(json!({ "platform": aws })), &[]).messages(false);
    assert!(
        faults
            .iter()
            .any(|fault| fault.contains("spec.platform.aws.rolesRef.ingressARN")),
        "{faults:?}"
    );
}

#[test]
fn a_guest_on_kubevirt_gets_volumes_a_way_in_and_advice_on_its_mtu() {
    let manual = json!({ "storageClassMapping": [{ "guestStorageClassName": "fast", "infraStorageClassName": "ssd" }] });
    let kubevirt = json!({ "baseDomainPassthrough": true, "generateID": "x", "storageDriver": { "type": "Manual", "manual": manual } });
    let network = cluster(
        json!({ "defaultNetwork": { "ovnKubernetesConfig": { "mtu": 1300, "genevePort": 1 } } }),
    );
    let example = Example::new(json!({ "platform": { "type": "KubeVirt", "kubevirt": kubevirt } }));
    let plan = planned(example, &[(kinds::NETWORK_OPERATOR, network.clone())]);
    assert_eq!(
        plan.object(kinds::STORAGE_CLASS, "fast").new_object()["parameters"]["infraStorageClassName"],
        "ssd"
    );
    let pod = plan
        .object(kinds::DAEMON_SET, "kubevirt-csi-node")
        .new_object()["spec"]["template"]["spec"]
        .take();
    assert_eq!(
        (
            pod["containers"].items().len(),
            pod["volumes"].items().len()
        ),
        (3, 5)
    );
    let service = plan.object(kinds::SERVICE, "default-ingress-passthrough-service-x");
    assert_eq!(
        (
            service.location,
            &service.new_object()["spec"]["ports"][0]["targetPort"]
        ),
        (Location::Infrastructure, &json!(30443))
    );
    let change = plan
        .object(kinds::NETWORK_OPERATOR, "cluster")
        .change(&network)
        .unwrap();
    assert_eq!(
        change["spec"]["defaultNetwork"]["ovnKubernetesConfig"],
        json!({ "v4InternalSubnet": "100.66.0.0/16" })
    );
    assert_eq!(plan.conditions[0].1.reason, "KubeVirtSuboptimalMTUDetected");
}

#[test]
fn a_lifted_restriction_goes_and_a_former_domain_stays() {
    let proxy = json!({ "httpProxy": "http://p.test", "trustedCA": { "name": "absent" } });
    let example = Example::new(
        json!({ "configuration": { "network": { "externalIP": { "policy": {} } }, "proxy": proxy } }),
    );
    let policy = json!({ "policy": { "allowedCIDRs": ["10.0.0.0/8"] } });
    let network = cluster(json!({ "externalIP": policy, "serviceNodePortRange": "1-2" }));
    let former = cluster(json!({ "trustedCA": { "name": "former" } }));
    let plan = planned(
        example,
        &[(kinds::NETWORK, network.clone()), (kinds::PROXY, former)],
    );
    let change = plan
        .object(kinds::NETWORK, "cluster")
        .change(&network)
        .unwrap();
    assert_eq!(
        change["spec"]["externalIP"],
        json!({ "policy": { "allowedCIDRs": null } })
    );
    assert_eq!(
        change["spec"].get("serviceNodePortRange"),
        Some(&Value::Null)
    );
    assert_eq!(
        change["status"]["serviceNetwork"],
        change["spec"]["serviceNetwork"]
    );
    assert_eq!(
        plan.object(kinds::INGRESS, "cluster")
            .change(&cluster(json!({ "domain": "own.test" }))),
        None
    );
    assert!(plan.object(kinds::CONFIG_MAP, "former").is_unwanted());
    assert!(
        plan.messages(true)
            .iter()
            .any(|wait| wait.starts_with("waiting for ConfigMap absent")),
        "{:?}",
        plan.messages(true)
    );
}

#[test]
fn ibms_registry_is_reset_when_its_storage_is_blank() {
    let live = cluster(json!({ "replicas": 2, "httpSecret": "s", "storage": { "ibmcos": {} } }));
    let example = Example::new(json!({ "platform": { "type": "IBMCloud" } }));
    let plan = planned(example, &[(kinds::REGISTRY_CONFIG, live.clone())]);
    let spec = plan
        .object(kinds::REGISTRY_CONFIG, "cluster")
        .change(&live)
        .unwrap()["spec"]
        .take();
    assert_eq!(spec["storage"], json!({ "ibmcos": null, "emptyDir": {} }));
    assert_eq!(
        (&spec["replicas"], spec["httpSecret"].text()),
        (&json!(1), "s")
    );
}
