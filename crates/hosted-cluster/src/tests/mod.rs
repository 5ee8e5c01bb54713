//! What a HostedCluster leads to. A change in a snapshot changes running clusters at an upgrade.

#[path = "../../../../tests/shared/page.rs"]
mod page;
mod preview;

use std::collections::BTreeMap;

use hostplane_api::hosted_cluster::Spec;
use hostplane_control_plane::Settings;
use hostplane_engine::object::encode_data;
use hostplane_engine::patch::merge;
use hostplane_engine::{Kind, Live, ObjectId, kinds};
use hostplane_release::Profile;
use serde_json::{Value, json};

use self::page::Page;
use crate::backups::{self, Schedule};
use crate::cluster_api::infrastructure;
use crate::{control_plane, copies, network_policies, openshift, views};

fn cluster(change: Value) -> Value {
    let mut cluster = json!({
        "apiVersion": "hypershift.openshift.io/v1beta1",
        "kind": "HostedCluster",
        "metadata": { "namespace": "clusters", "name": "demo" },
        "spec": {
            "release": { "image": "registry.k8s.io/kube-apiserver:v1.34.1" },
            "pullSecret": { "name": "pull" },
            "infraID": "demo-12345",
            "platform": { "type": "None" },
            "services": [{ "service": "APIServer", "servicePublishingStrategy": { "type": "LoadBalancer" } }],
        },
        "status": { "controlPlaneEndpoint": { "host": "api.example", "port": 6443 }, "ignitionEndpoint": "boot.example" },
    });
    merge(&mut cluster, change);
    cluster
}

fn on(platform: Value) -> Value {
    cluster(json!({ "spec": { "platform": platform } }))
}

fn live(cluster: &Value) -> Live {
    Live::new(kinds::HOSTED_CLUSTER, cluster.clone())
}

fn spec_of(cluster: &Value) -> Spec {
    hostplane_api::parse(cluster, "spec").unwrap()
}

fn elaborate() -> Value {
    let annotations = json!({
        "hostplane.dev/aws-identity": "tenant",
        "hostplane.dev/keys": "root-ca",
        "hostplane.dev/memory-limits": "etcd-backup=1Gi,control-plane-operator=64Mi,cloud-token-minter=none",
        "hostplane.dev/hibernate": "true",
        "hypershift.openshift.io/certificate-validity": "24h",
        "hypershift.openshift.io/certificate-renewal": "",
        "hypershift.openshift.io/debug-deployments": "a, control-plane-operator",
        "hypershift.openshift.io/image-overrides": "a=b",
        "hypershift.openshift.io/scope": "blue",
        "other.example/note": "stays",
    });
    let roles = json!({ "controlPlaneOperatorARN": "arn:a\n", "kubeCloudControllerARN": "arn:b", "networkARN": "arn:c", "storageARN": "arn:d", "nodePoolManagementARN": "arn:e" });
    let aws = json!({ "region": "eu-west-1", "rolesRef": roles, "cloudProviderConfig": { "vpc": "vpc-1" }, "resourceTags": [{ "key": "a", "value": "b" }, { "key": "c", "value": "" }] });
    cluster(json!({
        "metadata": { "annotations": annotations, "labels": { "api.openshift.com/id": "1", "team": "a" } },
        "spec": {
            "controlPlaneRelease": { "image": "registry.k8s.io/kube-apiserver:v1.34.2" },
            "platform": { "type": "AWS", "aws": aws },
            "dns": { "baseDomain": "example" },
            "sshKey": { "name": "ssh" },
            "serviceAccountSigningKey": { "name": "signer" },
            "additionalTrustBundle": { "name": "trust" },
            "auditWebhook": { "name": "audit" },
            "secretEncryption": { "type": "kms", "kms": { "provider": "AWS", "aws": { "auth": { "awsKms": "arn:f" } } } },
            "configuration": { "proxy": { "noProxy": "", "trustedCA": { "name": "trust" } } },
            "nodeSelector": { "role": "control" },
            "tolerations": [{ "key": "a", "value": "", "tolerationSeconds": 0 }],
            "channel": "",
            "unknown": 1,
        },
    }))
}

fn with_empty_fields() -> Value {
    cluster(
        json!({ "spec": { "nodeSelector": {}, "tolerations": [], "pullSecret": { "name": "" }, "additionalTrustBundle": { "name": "" } } }),
    )
}

fn elsewhere() -> Value {
    let credentials = json!({ "infraNamespace": "vms", "infraKubeConfigSecret": { "name": "infra", "key": "kubeconfig" } });
    on(json!({ "type": "KubeVirt", "kubevirt": { "credentials": credentials } }))
}

fn settings(is_usual: bool) -> Settings {
    let mut settings = Settings::new("hostplane:1".into());
    if !is_usual {
        settings.run_as_user = None;
        settings.overrides.registries = [("a.example".into(), "b.example".into())].into();
        settings.inherited_variables = vec![("HTTP_PROXY", "http://proxy.example/$x".into())];
    }
    settings
}

#[test]
fn the_control_plane_is_as_before() {
    let mut page = Page::default();
    for (name, hosted) in [
        ("plain", cluster(json!({}))),
        ("elaborate", elaborate()),
        ("empty fields", with_empty_fields()),
        (
            "agents",
            on(json!({ "type": "Agent", "agent": { "agentNamespace": "agents" } })),
        ),
        ("machines elsewhere", elsewhere()),
    ] {
        page.line(format!("# {name}"));
        let planned = control_plane::project(&live(&hosted), &spec_of(&hosted));
        for one in &planned.references {
            page.line(format!("{}: {} to {}", one.field, one.source, one.copy));
        }
        page.manifest(&planned.manifest());
    }
    insta::assert_snapshot!("control-plane", page.text);
}

fn holding(kind: &'static Kind, name: &str, key: &str, text: &str) -> (ObjectId, Value) {
    let data = encode_data(kind, &[(key.into(), text.into())].into());
    (kind.named(name), json!({ "data": data }))
}

#[test]
fn the_copies_are_as_before() {
    let secret = |name, key, text| holding(kinds::SECRET, name, key, text);
    let sound = BTreeMap::from([
        secret("pull", ".dockerconfigjson", "{}"),
        secret("ssh", "id_rsa.pub", "public"),
        secret("signer", "key", "private"),
        secret("audit", "webhook-kubeconfig", "users: [{user: {token: a}}]"),
        secret("infra", "kubeconfig", "users: [{user: {token: a}}]"),
        (
            kinds::CONFIG_MAP.named("trust"),
            json!({ "data": { "ca-bundle.crt": "pem" }, "binaryData": { "b": "/w==" } }),
        ),
    ]);
    let faulty = BTreeMap::from([
        secret("pull", "other", "{}"),
        secret(
            "audit",
            "webhook-kubeconfig",
            "users: [7, {user: {exec: {}}}]",
        ),
        secret(
            "infra",
            "kubeconfig",
            "clusters: [{cluster: {certificate-authority: null}}]",
        ),
    ]);
    let none = BTreeMap::new();
    let opaque = BTreeMap::from([(
        kinds::SECRET.named("pull-secret"),
        json!({ "type": "Opaque" }),
    )]);
    let taken = BTreeMap::from([secret("audit", "other", "a")]);
    let mut page = Page::default();
    for (name, hosted, from, to) in [
        ("elaborate", elaborate(), &sound, &none),
        ("machines elsewhere", elsewhere(), &sound, &opaque),
        ("a name is taken", elaborate(), &sound, &taken),
        ("faulty", elaborate(), &faulty, &none),
        (
            "faulty, with machines elsewhere",
            elsewhere(),
            &faulty,
            &none,
        ),
    ] {
        page.line(format!("# {name}"));
        let planned = control_plane::project(&live(&hosted), &spec_of(&hosted));
        let inward = copies::Inward {
            home: "clusters",
            from,
            to,
            reserved: &Default::default(),
            is_trusted: false,
        };
        match inward.plan(&planned.references) {
            Ok(component) => page.component(&component),
            Err(errors) => errors.iter().for_each(|error| page.line(error.to_string())),
        }
    }
    insta::assert_snapshot!("copies", page.text);
}

#[test]
fn the_network_policies_are_as_before() {
    let strategy = json!({ "type": "NodePort", "nodePort": { "address": "node.example" } });
    let restricted = cluster(json!({ "spec": {
        "services": [{ "service": "APIServer", "servicePublishingStrategy": strategy }],
        "networking": { "apiServer": { "port": 7443, "allowedCIDRBlocks": ["192.0.2.7/24"] } },
    } }));
    let pod_networks = ["10.244.0.0/16", "fd01::/48"].map(|range| range.parse().unwrap());
    let mut page = Page::default();
    for (name, hosted, profile) in [
        ("Kubernetes", cluster(json!({})), Profile::Kubernetes),
        (
            "a restricted node port",
            restricted.clone(),
            Profile::Kubernetes,
        ),
        ("OpenShift", restricted, Profile::OpenShift),
        (
            "KubeVirt",
            on(json!({ "type": "KubeVirt" })),
            Profile::Kubernetes,
        ),
        (
            "OpenShift on KubeVirt",
            on(json!({ "type": "KubeVirt" })),
            Profile::OpenShift,
        ),
    ] {
        page.line(format!("# {name}"));
        page.component(&network_policies::plan(
            &spec_of(&hosted),
            profile,
            &pod_networks,
            &[],
        ));
    }
    insta::assert_snapshot!("network-policies", page.text);
}

#[test]
fn each_provider_gets_what_it_did_before() {
    let azure = |vnet: &str| {
        let identities =
            json!({ "workloadIdentities": { "nodePoolManagement": { "clientID": "client" } } });
        on(json!({ "type": "Azure", "azure": {
            "location": "north", "resourceGroup": "group", "subscriptionID": "paid", "tenantID": "tenant", "vnetID": vnet, "azureAuthenticationConfig": identities,
        } }))
    };
    let openstack = |fields: Value| {
        let mut hosted = on(
            json!({ "type": "OpenStack", "openstack": { "identityRef": { "name": "cloud", "cloudName": "one" } } }),
        );
        merge(&mut hosted["spec"]["platform"]["openstack"], fields);
        hosted
    };
    let mut managed = openstack(json!({
        "tags": ["a"], "networkMTU": 1400, "disableExternalNetwork": false, "subnets": [],
        "externalNetwork": { "filter": { "name": "out", "tags": [] } },
        "managedSubnets": [{ "dnsNameservers": [], "allocationPools": [{ "start": "fd02::5", "end": "fd02::9" }] }],
    }));
    managed["spec"]["networking"] = json!({ "machineNetwork": [{ "cidr": "fd02::/64" }] });
    let mut cases = vec![
        ("AWS", elaborate()),
        (
            "AWS with only a region",
            on(json!({ "type": "AWS", "aws": { "region": "eu-west-1" } })),
        ),
        (
            "Azure",
            azure(
                "/subscriptions/paid/resourceGroups/nets/providers/Microsoft.Network/virtualNetworks/net",
            ),
        ),
        ("Azure with a bad network", azure("net")),
        ("KubeVirt elsewhere", elsewhere()),
        (
            "PowerVS",
            on(json!({ "type": "PowerVS", "powervs": { "serviceInstanceID": "instance" } })),
        ),
        ("OpenStack", openstack(json!({}))),
        ("OpenStack with a subnet to make", managed),
        (
            "OpenStack with a subnet",
            openstack(
                json!({ "subnets": [{ "id": "s" }], "network": { "id": "n" }, "router": { "id": "r" } }),
            ),
        ),
    ];
    let bare = [
        "None",
        "IBMCloud",
        "Agent",
        "KubeVirt",
        "AWS",
        "Azure",
        "OpenStack",
        "PowerVS",
    ];
    cases.extend(bare.map(|kind| (kind, on(json!({ "type": kind })))));
    let mut page = Page::default();
    for (name, hosted) in cases {
        page.line(format!("# {name}"));
        let (spec, hosted) = (spec_of(&hosted), live(&hosted));
        match infrastructure::plan(&hosted, &spec, &views::status(&hosted), "clusters-demo") {
            Ok(Some(one)) => {
                let body = json!({ "spec": one.spec, "external": one.is_external, "identity": one.identity });
                page.object(one.id.to_string(), &body);
            }
            Ok(None) => {}
            Err(error) => page.line(error.to_string()),
        }
    }
    insta::assert_snapshot!("providers", page.text);
}

#[test]
fn on_openstack_only_kubernetes_lets_all_traffic_between_workers_pass() {
    let groups = |image: &str| {
        let platform = json!({ "type": "OpenStack", "openstack": { "identityRef": { "name": "cloud", "cloudName": "one" } } });
        let hosted =
            cluster(json!({ "spec": { "platform": platform, "release": { "image": image } } }));
        let (spec, hosted) = (spec_of(&hosted), live(&hosted));
        let planned =
            infrastructure::plan(&hosted, &spec, &views::status(&hosted), "clusters-demo");
        planned.unwrap().unwrap().spec["managedSecurityGroups"].take()
    };
    let mut expected = groups("a.test/kube-apiserver:v1.34.1");
    assert_eq!(expected["allowAllInClusterTraffic"], true);
    expected["allowAllInClusterTraffic"] = false.into();
    assert_eq!(groups("a.test/ocp-release:4.21.0"), expected);
}

#[test]
fn the_operator_of_openshift_is_as_before() {
    let mut page = Page::default();
    for (name, hosted, is_usual) in [
        ("plain", cluster(json!({})), true),
        ("elaborate", elaborate(), false),
        ("empty fields", with_empty_fields(), true),
    ] {
        page.line(format!("# {name}"));

        let operator = openshift::Operator {
            settings: &settings(is_usual),
            image: "operator:1".into(),
            release: "release:1".into(),
            architecture: "AMD64",
        };
        for component in operator.plan(&live(&hosted), &spec_of(&hosted)) {
            page.component(&component);
        }
    }
    insta::assert_snapshot!("openshift-operator", page.text);
}

#[test]
fn scheduled_backups_are_as_before() {
    let served =
        cluster(json!({ "status": { "version": { "history": [{ "state": "Completed" }] } } }));
    let bucket = json!({ "hostplane.dev/backup-to": "s3://bucket/a", "hostplane.dev/backup-credentials": "keys" });
    let mut trusted = bucket.clone();
    trusted["hostplane.dev/trusted-secrets"] = "true".into();
    let claim = json!({ "hostplane.dev/backup-to": "pvc://claim", "hostplane.dev/backup-keep": "3", "hostplane.dev/backup-schedule": "@daily" });
    let mut page = Page::default();
    for (name, mut hosted, annotations, is_usual) in [
        ("a bucket", served, bucket, true),
        ("a claim", elaborate(), claim, false),
        (
            "trusted, with empty fields",
            with_empty_fields(),
            trusted,
            true,
        ),
    ] {
        page.line(format!("# {name}"));
        merge(
            &mut hosted,
            json!({ "metadata": { "annotations": annotations } }),
        );
        let (spec, hosted) = (spec_of(&hosted), live(&hosted));
        let schedule = Schedule::of(&hosted, &spec).unwrap().unwrap();
        let names = vec!["pull".into()];
        for one in backups::objects::beside_the_cluster(
            &hosted,
            names,
            &schedule,
            &settings(is_usual),
            crate::backups::continuous::Sharing::OnOneNode,
        ) {
            page.manifest(&one);
        }
        for one in backups::objects::in_the_control_plane(&hosted) {
            page.object(format!("inner {}", one.id), &one.body);
        }
    }
    insta::assert_snapshot!("backups", page.text);
}

#[test]
fn the_shared_fields_are_those_that_both_kinds_have() {
    let fields = |kind: &Kind| {
        let all = hostplane_api::crd::all();
        let crd = all
            .iter()
            .find(|crd| crd["spec"]["names"]["kind"] == kind.name);
        let schema = &crd.unwrap()["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
        let fields = schema["properties"]["spec"]["properties"].as_object();
        Vec::from_iter(fields.unwrap().keys().cloned())
    };
    let (mut both, theirs) = (fields(kinds::HOSTED_CLUSTER), fields(kinds::CONTROL_PLANE));
    both.retain(|field| theirs.contains(field));
    assert_eq!(
        both,
        Vec::from_iter(control_plane::SHARED_FIELDS.split_whitespace())
    );
}

#[test]
fn a_fault_in_a_release_is_told_in_the_clusters_field_names() {
    for (theirs, ours) in [
        ("spec.releaseImage", "spec.release.image"),
        (
            "spec.controlPlaneReleaseImage",
            "spec.controlPlaneRelease.image",
        ),
    ] {
        let fault = |field| {
            let error = hostplane_api::FieldError::new(field, "releaseImage is no image");
            hostplane_control_plane::validity::invalid_image(error)
        };
        assert_eq!(crate::plan::in_our_terms(fault(theirs)), fault(ours));
    }
}
