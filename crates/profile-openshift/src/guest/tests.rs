use std::collections::BTreeMap;
use std::sync::Arc;

use hostplane_engine::object::{Fields, data};
use hostplane_release::registry::{Payload, Pinned};
use serde_json::json;

use super::*;
use crate::objects::{config_map, secret};
use crate::testing::{Example, script};

impl Inside for BTreeMap<ObjectId, Value> {
    fn get(&self, _: &str, id: &ObjectId) -> Option<Value> {
        BTreeMap::get(self, id).cloned()
    }

    fn list(&self, _: &str, kind: &Kind) -> Vec<Value> {
        self.iter()
            .filter(|(id, _)| id.kind == kind)
            .map(|(_, object)| object.clone())
            .collect()
    }
}

fn planned(example: &Example, inside: &[(&'static Kind, Value)]) -> Plan {
    let tags = "apiserver-network-proxy azure-cloud-node-manager kubevirt-csi-driver csi-node-driver-registrar csi-livenessprobe";
    let payload = Payload {
        images: tags
            .split(' ')
            .map(|tag| (tag.into(), format!("i.test/{tag}")))
            .collect(),
        ..Default::default()
    };
    let pinned = Arc::new(Pinned {
        name: String::new(),
        digest: String::new(),
    });
    let inside: BTreeMap<_, _> = inside
        .iter()
        .map(|(kind, object)| (kind.named(object.name()), object.clone()))
        .collect();
    let ports = json!({ "spec": { "ports": [{ "port": 80, "nodePort": 30080 }, { "port": 443, "nodePort": 30443 }] } });
    let oauth = Endpoint {
        host: "fd00::7".into(),
        port: 443,
    };
    let facts = Facts {
        kubernetes_version: "1.34.2".into(),
        router_service: Some(ports),
        oauth,
        ..Default::default()
    };
    let config = Config::unchecked(
        &example.object,
        &example.settings,
        &example.environment,
        example,
    )
    .unwrap();
    let release = Ok(Found {
        payload: Arc::new(payload),
        pinned,
    });
    Guest {
        config: &config,
        facts: &facts,
        inside: &inside,
        release,
        catalogs: Vec::new(),
    }
    .plan()
}

impl Plan {
    #[track_caller]
    fn want(&self, kind: &'static Kind, name: &str) -> &Want {
        let found = self.wants.iter().rfind(|want| want.id == kind.named(name));
        found
            .ok_or_else(|| format!("no {name} among {:?} {:?}", self.faults, self.waits))
            .unwrap()
    }

    fn entry(&self, secret: &str, key: &str) -> String {
        String::from_utf8(
            data(
                kinds::SECRET,
                &self.want(kinds::SECRET, secret).new_object(""),
            )[key]
                .clone(),
        )
        .unwrap()
    }
}

fn cluster(spec: Value) -> Value {
    json!({ "metadata": { "name": "cluster", "labels": { "hypershift.openshift.io/managed": "true" } }, "spec": spec })
}

#[test]
fn what_is_the_administrators_stays_and_what_left_the_spec_goes() {
    let plan = planned(
        &Example::new(
            json!({ "configuration": { "image": { "externalRegistryHostnames": ["a"] } } }),
        ),
        &[],
    );
    let registry = plan.want(kinds::REGISTRY_CONFIG, "cluster");
    assert_eq!(registry.new_object("made")["spec"]["httpSecret"], "made");
    assert_eq!(
        registry.change(
            &cluster(json!({ "replicas": 5, "httpSecret": "old", "managementState": "Removed" })),
            "new"
        ),
        None
    );
    assert_eq!(
        registry.change(&cluster(json!({ "managementState": "Removed" })), "new"),
        Some(json!({ "spec": { "httpSecret": "new" } }))
    );
    assert_eq!(
        plan.want(kinds::INGRESS_CONTROLLER, "default")
            .change(&cluster(json!({ "replicas": 9 })), ""),
        None
    );
    assert_eq!(
        plan.want(kinds::PROXY, "cluster")
            .change(&cluster(json!({ "httpProxy": "theirs" })), ""),
        None
    );
    let image = plan.want(kinds::IMAGE, "cluster").change(
        &cluster(json!({ "externalRegistryHostnames": ["a"], "old": 1 })),
        "",
    );
    assert_eq!(
        image,
        Some(json!({ "spec": { "externalRegistryHostnames": ["a"], "old": null } }))
    );

    let mut proxy = cluster(json!({ "httpProxy": "ours" }));
    proxy["metadata"]["annotations"]["hypershift.io/hosted-cluster-proxy-config"] = "true".into();
    let change = planned(&Example::new(json!({})), &[(kinds::PROXY, proxy.clone())])
        .want(kinds::PROXY, "cluster")
        .change(&proxy, "");
    assert_eq!(change.unwrap()["spec"], json!({ "httpProxy": null }));
}

#[test]
fn oauth_clients_bracket_an_ipv6_host_and_the_alerts_name_the_next_versions() {
    let plan = planned(&Example::new(json!({})), &[]);
    let browser = plan
        .want(kinds::OAUTH_CLIENT, "openshift-browser-client")
        .new_object("made");
    assert_eq!(
        (&browser["redirectURIs"][0], &browser["secret"]),
        (
            &json!("https://[fd00::7]:443/oauth/token/display"),
            &json!("made")
        )
    );
    assert!(
        plan.want(kinds::OAUTH_CLIENT, "openshift-cli-client")
            .new_object("made")["secret"]
            .is_null()
    );
    assert!(plan.want(kinds::SECRET, "kubeadmin").is_unwanted);
    assert!(
        plan.want(kinds::PROMETHEUS_RULE, "api-usage")
            .new_object("")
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
        &example.with(config_map("azure-cloud-config", &[("cloud.conf", "{}")])),
        &[],
    );
    assert_eq!(
        plan.entry("azure-file-credentials", "azure_client_id"),
        "of-file"
    );
    assert_eq!(
        plan.want(kinds::CONFIG_MAP, "cloud-provider-config")
            .new_object("")["data"]["config"],
        "{}"
    );
    let pod = plan
        .want(kinds::DAEMON_SET, "azure-cloud-node-manager")
        .new_object("")["spec"]["template"]["spec"]
        .take();
    let sandbox = script(&[("manager", r#"echo "$HOST $1""#)]);
    sandbox.write("node.env", "HOST=api.test");
    let run = format!(
        "set -- node.env manager --flag\n{}",
        pod["containers"][0]["args"][1].text()
    );
    assert_eq!(sandbox.run(&run, &[]).stdout, b"api.test --flag\n");

    let openstack = json!({ "type": "OpenStack", "openstack": { "identityRef": { "name": "own", "cloudName": "c" } } });
    let example = Example::new(json!({ "platform": openstack })).with(secret(
        "own",
        &[("clouds.yaml", "clouds"), ("cloud.conf", "theirs")],
    ));
    let plan = planned(
        &example.with(config_map(
            "openstack-cloud-config",
            &[("cloud.conf", "whole")],
        )),
        &[],
    );
    assert_eq!(
        ["clouds.yaml", "cloud.conf"].map(|key| plan.entry("openstack-cloud-credentials", key)),
        ["clouds", "whole"]
    );
    assert!(
        plan.wants
            .iter()
            .all(|want| want.id.kind != kinds::REGISTRY_CONFIG)
    );

    let powervs =
        json!({ "type": "PowerVS", "powervs": { "storageOperatorCloudCreds": { "name": "own" } } });
    let example = Example::new(
        json!({ "platform": powervs, "capabilities": { "disabled": ["Ingress", "ImageRegistry"] } }),
    );
    let plan = planned(
        &example.with(secret("own", &[("ibmcloud_api_key", "key")])),
        &[],
    );
    assert_eq!(
        plan.entry("ibm-powervs-cloud-credentials", "ibmcloud_api_key"),
        "key"
    );

    let aws = json!({ "type": "AWS", "aws": { "region": "r", "rolesRef": { "ingressARN": "a\n[other]" } } });
    let faults = planned(&Example::new(json!({ "platform": aws })), &[]).faults;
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
    let plan = planned(&example, &[(kinds::NETWORK_OPERATOR, network.clone())]);
    assert_eq!(
        plan.want(kinds::STORAGE_CLASS, "fast").new_object("")["parameters"]["infraStorageClassName"],
        "ssd"
    );
    let pod = plan
        .want(kinds::DAEMON_SET, "kubevirt-csi-node")
        .new_object("")["spec"]["template"]["spec"]
        .take();
    assert_eq!(
        (
            pod["containers"].items().len(),
            pod["volumes"].items().len()
        ),
        (3, 5)
    );
    let service = plan.want(kinds::SERVICE, "default-ingress-passthrough-service-x");
    assert_eq!(
        (
            service.place,
            &service.new_object("")["spec"]["ports"][0]["targetPort"]
        ),
        (Place::Infrastructure, &json!(30443))
    );
    let change = plan
        .want(kinds::NETWORK_OPERATOR, "cluster")
        .change(&network, "")
        .unwrap();
    assert_eq!(
        change["spec"]["defaultNetwork"]["ovnKubernetesConfig"],
        json!({ "v4InternalSubnet": "100.66.0.0/16" })
    );
    assert_eq!(plan.findings[0].1.reason, "KubeVirtSuboptimalMTUDetected");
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
        &example,
        &[(kinds::NETWORK, network.clone()), (kinds::PROXY, former)],
    );
    let change = plan
        .want(kinds::NETWORK, "cluster")
        .change(&network, "")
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
        plan.want(kinds::INGRESS, "cluster")
            .change(&cluster(json!({ "domain": "own.test" })), ""),
        None
    );
    assert!(plan.want(kinds::CONFIG_MAP, "former").is_unwanted);
    assert!(
        plan.waits
            .iter()
            .any(|wait| wait.contains("waiting for ConfigMap absent")),
        "{:?}",
        plan.waits
    );
}

#[test]
fn ibms_registry_is_reset_when_its_storage_is_blank() {
    let live = cluster(json!({ "replicas": 2, "httpSecret": "s", "storage": { "ibmcos": {} } }));
    let example = Example::new(json!({ "platform": { "type": "IBMCloud" } }));
    let plan = planned(&example, &[(kinds::REGISTRY_CONFIG, live.clone())]);
    let spec = plan
        .want(kinds::REGISTRY_CONFIG, "cluster")
        .change(&live, "")
        .unwrap()["spec"]
        .take();
    assert_eq!(spec["storage"], json!({ "ibmcos": null, "emptyDir": {} }));
    assert_eq!(
        (&spec["replicas"], spec["httpSecret"].text()),
        (&json!(1), "s")
    );
}
