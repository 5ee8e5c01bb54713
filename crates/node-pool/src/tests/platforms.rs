//! Each platform's machine template, whose name is a hash of it.

use hostplane_api::hypershift;
use hostplane_engine::kinds;
use serde_json::{Value, json};

use super::{KUBERNETES, OPENSHIFT, Server};

pub fn boot_images() -> Value {
    let disk = json!({"location": "https://images.example/disk.gz", "sha256": "abc"});
    let listing = json!({"publisher": "p", "offer": "o", "sku": "s", "version": "1"});
    json!({"architectures": {
        "x86_64": {
            "images": {"aws": {"regions": {"eu-west-1": {"image": "ami-linux"}}}, "kubevirt": {"digest-ref": "images.example/os@sha256:aa"}},
            "artifacts": {"openstack": {"release": "9.6", "formats": {"qcow2.gz": {"disk": disk}}}},
            "rhel-coreos-extensions": {"marketplace": {"azure": {"no-purchase-plan": {"hyperVGen2": listing}}}},
        },
        "ppc64le": {"images": {"powervs": {"regions": {"eu-gb": {"release": "9.6.1", "bucket": "b", "object": "o"}}}}},
    }})
}

/// An OpenShift pool with the `least` settings, which then gets `more`, and a Kubernetes pool with both.
fn journal(platform: &str, cluster: Value, least: Value, more: Value) -> String {
    let block = |fields: &Value| json!({"type": platform, platform.to_lowercase(): fields});
    let [openshift, kubernetes] =
        [OPENSHIFT, KUBERNETES].map(|image| Server::with(image, block(&cluster), block(&least)));
    openshift.pass("OpenShift");
    openshift.finish_rollout(0);
    openshift.pass("complete");
    let spreading = hypershift!("nodepool-supports-kubevirt-topology-spread-constraints");
    openshift.change(
        kinds::NODE_POOL,
        "",
        json!({"metadata": {"annotations": {spreading: null}}}),
    );
    for (server, title) in [(&openshift, "more settings"), (&kubernetes, "Kubernetes")] {
        server.edit_pool(json!({"platform": block(&more)}));
        server.pass(title);
    }
    openshift.journal() + &kubernetes.journal()
}

#[test]
fn agent() {
    let more = json!({"agentLabelSelector": {"matchLabels": {"rack": ""}, "matchExpressions": [{"key": "gpu", "operator": "Exists"}]}});
    insta::assert_snapshot!(journal(
        "Agent",
        json!({"agentNamespace": "own"}),
        json!({}),
        more
    ));
}

#[test]
fn aws() {
    let cluster = json!({"region": "eu-west-1", "resourceTags": [{"key": "team", "value": "a"}]});
    let more = json!({
        "ami": "ami-own", "instanceProfile": "own", "securityGroups": [{"filters": [{"name": "n", "values": ["v"]}]}],
        "rootVolume": {"size": 99, "iops": 3000, "encrypted": false, "encryptionKey": "key"},
        "placement": {"tenancy": "dedicated", "capacityReservation": {"id": "cr-1", "preference": "Open"}},
    });
    insta::assert_snapshot!(journal(
        "AWS",
        cluster,
        json!({"instanceType": "m5.large", "subnet": {"id": "s"}}),
        more
    ));
}

#[test]
fn azure() {
    let least = json!({"vmSize": "D4", "subnetID": "/virtualNetworks/n/subnets/nodes", "image": {"type": "AzureMarketplace"}});
    let more = json!({
        "image": {"type": "ImageID", "imageID": "own"}, "availabilityZone": "1", "encryptionAtHost": "Disabled",
        "osDisk": {"sizeGiB": 64, "diskStorageAccountType": "Premium_LRS", "encryptionSetID": "set", "persistence": "Ephemeral"},
        "diagnostics": {"storageAccountType": "UserManaged", "userManaged": {"storageAccountURI": "https://logs.example/"}},
    });
    insta::assert_snapshot!(journal("Azure", json!({}), least, more));
}

#[test]
fn kubevirt() {
    let more = json!({
        "compute": {"cores": 4, "memory": "16Gi", "qosClass": "Guaranteed"}, "networkInterfaceMultiqueue": "Disable",
        "additionalNetworks": [{"name": "ns/net"}], "nodeSelector": {"a": "b"}, "hostDevices": [{"deviceName": "gpu", "count": 2}],
        "rootVolume": {"diskImage": {"containerDiskImage": "own"}, "persistent": {"size": "64Gi", "storageClass": "fast", "accessModes": ["ReadWriteMany"], "volumeMode": "Block"}},
    });
    insta::assert_snapshot!(journal(
        "KubeVirt",
        json!({}),
        json!({"rootVolume": {"cacheStrategy": {"type": "PVC"}}}),
        more
    ));
}

#[test]
fn openstack() {
    let port = json!({"network": {"filter": {"name": "n"}}, "vnicType": "direct", "portSecurityPolicy": "Enabled", "allowedAddressPairs": [{"ipAddress": "192.0.2.1"}]});
    let more = json!({"imageName": "own", "availabilityZone": "z", "additionalPorts": [port, {}]});
    let cluster = json!({"identityRef": {"name": "clouds", "cloudName": "one"}});
    insta::assert_snapshot!(journal("OpenStack", cluster, json!({"flavor": "m1"}), more));
}

#[test]
fn powervs() {
    let cluster = json!({"region": "lon", "serviceInstanceID": "si", "subnet": {"id": "net"}});
    let more = json!({"image": {"name": "own"}, "processors": 2, "processorType": "capped", "memoryGiB": 64, "systemType": "e980"});
    insta::assert_snapshot!(journal("PowerVS", cluster, json!({}), more));
}
