//! For each platform, a pool with the least and one with all of its fields.

use hostplane_api::hypershift;
use hostplane_api::node_pool::CURRENT_TEMPLATE;

use super::openshift::{CORE, put_core_config};
use super::*;
use crate::support::registry::REGISTRY;
use crate::support::server::with_our_crds;

const CREATES_GROUP: (&str, &str) = (
    "io.openshift.hypershift.control-plane-operator-creates-aws-sg",
    "true",
);

struct Site {
    scene: Scene,
    release: Value,
    template: &'static Kind,
}

impl Site {
    /// `architectures` are the release's boot images.
    fn new(fleet: Fleet, template: &'static Kind, platform: &Value, architectures: &Value) -> Self {
        let stream = json!({ "architectures": architectures });
        let release =
            json!({ "image": REGISTRY.release("4.21.0", &[CREATES_GROUP], &stream).image });
        let scene = Scene::of(
            fleet,
            &json!({ "spec": { "release": release, "platform": platform } }),
        );
        scene.fleet.patch_status(
            kinds::HOSTED_CLUSTER,
            NAME,
            &json!({ "payloadArch": "Multi" }),
        );
        CORE.iter()
            .for_each(|name| put_core_config(&scene, name, "one"));
        Self {
            scene,
            release,
            template,
        }
    }

    /// Deletes the pool before it, which must leave no template.
    fn create_pool(&self, patch: &Value) {
        let Scene { fleet, plane, .. } = &self.scene;
        if fleet.get(kinds::NODE_POOL, NAME).is_some() {
            fleet.delete(kinds::NODE_POOL, NAME);
            wait_until("the pool to go", || {
                fleet.get(kinds::NODE_POOL, NAME).is_none()
            });
            assert_eq!(plane.list(self.template), [Value::Null; 0]);
        }
        let mut pool = json!({ "spec": { "release": self.release, "replicas": 1 } });
        merge(&mut pool, patch);
        self.scene.create_pool(&pool);
    }

    /// The spec of a machine in the MachineDeployment's template, once nothing is written any more.
    #[track_caller]
    fn settled_machine(&self) -> Value {
        self.scene.expect("ReconciliationSucceeded", "True", "");
        self.scene.expect("ValidPlatformConfig", "True", "");
        self.scene.assert_settled();
        let reference = self.member()["infrastructureRef"].take();
        assert_eq!(
            (reference["kind"].text(), reference["apiGroup"].text()),
            (self.template.name, self.template.group)
        );
        self.scene
            .plane
            .expect(self.template, reference["name"].text())["spec"]["template"]["spec"]
            .take()
    }

    #[track_caller]
    fn machine_of(&self, spec: &Value) -> Value {
        self.create_pool(&json!({ "spec": spec }));
        self.settled_machine()
    }

    fn member(&self) -> Value {
        self.scene.plane.expect(kinds::MACHINE_DEPLOYMENT, NAME)["spec"]["template"]["spec"].take()
    }
}

/// A real schema adds its defaults, so `found` may have more. A null stands for an absent field.
#[track_caller]
fn assert_has(found: &Value, expected: &Value) {
    let mut merged = found.clone();
    merge(&mut merged, expected);
    assert_eq!(*found, merged);
}

/// What HyperShift's CRD demands and no pool reads.
fn filled(fields: &str, value: &Value) -> Value {
    fields
        .split(' ')
        .map(|field| (field, value.clone()))
        .collect()
}

fn other_platform() -> Value {
    json!({ "type": "None" })
}

#[test]
fn aws() {
    let roles = "controlPlaneOperatorARN imageRegistryARN ingressARN kubeCloudControllerARN networkARN nodePoolManagementARN storageARN";
    let tags = json!([{ "key": "team", "value": "cluster" }]);
    let cluster = json!({ "region": "eu-west-1", "resourceTags": tags, "rolesRef": filled(roles, &json!("arn")) });
    let images = json!({ "aarch64": { "images": { "aws": { "regions": { "eu-west-1": { "image": "ami-release" } } } } } });
    let site = Site::new(
        Fleet::new(),
        kinds::AWS_MACHINE_TEMPLATE,
        &json!({ "type": "AWS", "aws": cluster }),
        &images,
    );
    let Scene { fleet, plane, .. } = &site.scene;

    let aws = json!({ "instanceType": "m7g.large", "subnet": { "id": "subnet-1" } });
    site.create_pool(
        &json!({ "spec": { "arch": "arm64", "platform": { "type": "AWS", "aws": aws } } }),
    );
    site.scene
        .expect("AWSSecurityGroupAvailable", "False/DefaultSGNotReady", "");
    assert_eq!(plane.get(kinds::MACHINE_DEPLOYMENT, NAME), None);
    let group = json!({ "platform": { "aws": { "defaultWorkerSecurityGroupID": "sg-default" } } });
    fleet.patch_status(kinds::HOSTED_CLUSTER, NAME, &group);
    let metadata = |tokens| json!({ "httpEndpoint": "enabled", "httpPutResponseHopLimit": 2, "httpTokens": tokens, "instanceMetadataTags": "disabled" });
    assert_eq!(
        site.settled_machine(),
        json!({
            "instanceType": "m7g.large",
            "ami": { "id": "ami-release" },
            "subnet": { "id": "subnet-1" },
            "iamInstanceProfile": "infra-worker-profile",
            "additionalSecurityGroups": [{ "id": "sg-default" }],
            "additionalTags": { "team": "cluster", "kubernetes.io/cluster/infra": "owned" },
            "rootVolume": { "size": 16 },
            "uncompressedUserData": true,
            "cloudInit": { "insecureSkipSecretsManager": true },
            "instanceMetadataOptions": metadata("optional"),
        })
    );
    site.scene
        .expect("ValidPlatformImage", "True", "ami-release");

    let filtered = json!({ "filters": [{ "name": "tag:role", "values": ["node"] }] });
    let volume = json!({ "size": 120, "type": "io2", "iops": 3000, "encrypted": true, "encryptionKey": "key" });
    let reservation = json!({ "id": "cr-0123456789abcdef0", "marketType": "CapacityBlocks", "preference": "CapacityReservationsOnly" });
    let aws = json!({
        "instanceType": "p5.48xlarge",
        "ami": "ami-own",
        "imageType": "Linux",
        "instanceProfile": "own",
        "subnet": filtered,
        "securityGroups": [{ "id": "sg-own" }, filtered],
        "rootVolume": volume,
        "placement": { "tenancy": "dedicated", "capacityReservation": reservation },
        "resourceTags": [{ "key": "cost", "value": "1" }],
    });
    let public =
        json!({ "metadata": { "annotations": { hypershift!("aws-machine-public-ips"): "true" } } });
    fleet.patch(kinds::HOSTED_CLUSTER, NAME, &public);
    site.create_pool(&json!({
        "metadata": { "annotations": { hypershift!("ec2-instance-metadata-http-tokens"): "required" } },
        "spec": { "platform": { "type": "AWS", "aws": aws } },
    }));
    assert_has(
        &site.settled_machine(),
        &json!({
            "ami": { "id": "ami-own" },
            "iamInstanceProfile": "own",
            "subnet": filtered,
            "publicIP": true,
            "additionalSecurityGroups": [{ "id": "sg-own" }, filtered, { "id": "sg-default" }],
            "additionalTags": { "cost": "1" },
            "rootVolume": volume,
            "tenancy": "dedicated",
            "marketType": "CapacityBlock",
            "capacityReservationId": "cr-0123456789abcdef0",
            "capacityReservationPreference": "CapacityReservationsOnly",
            "instanceMetadataOptions": metadata("required"),
        }),
    );
    assert_eq!(site.scene.pool().condition("ValidPlatformImage"), None);

    // Tags reach the running machines, and replace nothing.
    let before = site.member();
    site.scene
        .create_machine("one", &plane.expect(kinds::MACHINE_DEPLOYMENT, NAME));
    let spec = json!({ "instanceType": "p5.48xlarge", "additionalTags": { "cost": "1" } });
    create(
        plane,
        kinds::AWS_MACHINE,
        json!({ "metadata": { "name": "one" }, "spec": spec }),
    );
    site.scene.change(
        &json!({ "platform": { "aws": { "resourceTags": [{ "key": "site", "value": "2" }] } } }),
    );
    let tags = json!({ "site": "2", "team": "cluster", "kubernetes.io/cluster/infra": "owned" });
    site.scene
        .expect_at(kinds::AWS_MACHINE, "one", &["spec", "additionalTags"], tags);
    assert_eq!(
        (
            &site.settled_machine()["additionalTags"]["cost"],
            site.member()
        ),
        (&json!("1"), before)
    );
}

#[test]
fn azure() {
    const GROUP: &str =
        "/subscriptions/00000000-0000-0000-0000-000000000000/resourceGroups/group/providers";
    let listing = json!({ "publisher": "someone", "offer": "os", "sku": "v2", "version": "9.6.1" });
    let plans =
        json!({ "marketplace": { "azure": { "no-purchase-plan": { "hyperVGen2": listing } } } });
    let images = json!({ "x86_64": { "rhel-coreos-extensions": plans } });
    let site = Site::new(
        Fleet::new(),
        kinds::AZURE_MACHINE_TEMPLATE,
        &other_platform(),
        &images,
    );
    let spec = |azure: &Value| json!({ "platform": { "type": "Azure", "azure": azure } });

    let subnet = format!("{GROUP}/Microsoft.Network/virtualNetworks/network/subnets/nodes");
    let mut azure = json!({ "vmSize": "Standard_D4s_v5", "subnetID": subnet, "image": { "type": "AzureMarketplace" }, "osDisk": { "persistence": "Persistent" } });
    assert_has(
        &site.machine_of(&spec(&azure)),
        &json!({
            "vmSize": "Standard_D4s_v5",
            "image": { "marketplace": listing },
            "networkInterfaces": [{ "subnetName": "nodes" }],
            "osDisk": { "osType": "Linux", "diskSizeGB": null, "managedDisk": null },
            "securityProfile": { "encryptionAtHost": true },
        }),
    );

    let set = format!("{GROUP}/Microsoft.Compute/diskEncryptionSets/keys");
    let diagnostics = json!({ "storageAccountType": "UserManaged", "userManaged": { "storageAccountURI": "https://logs.example/" } });
    merge(
        &mut azure,
        &json!({
            "image": { "type": "ImageID", "imageID": "/images/own" },
            "osDisk": { "sizeGiB": 64, "diskStorageAccountType": "Premium_LRS", "encryptionSetID": set, "persistence": "Ephemeral" },
            "availabilityZone": "2",
            "encryptionAtHost": "Disabled",
            "diagnostics": diagnostics,
        }),
    );
    assert_has(
        &site.machine_of(&spec(&azure)),
        &json!({
            "image": { "id": "/images/own", "marketplace": null },
            "osDisk": {
                "diskSizeGB": 64,
                "managedDisk": { "storageAccountType": "Premium_LRS", "diskEncryptionSet": { "id": set } },
                "cachingType": "ReadOnly",
                "diffDiskSettings": { "option": "Local" },
            },
            "failureDomain": "2",
            "securityProfile": null,
            "diagnostics": { "boot": diagnostics },
        }),
    );
}

#[test]
fn kubevirt() {
    let images = |digest| json!({ "x86_64": { "images": { "kubevirt": { "digest-ref": format!("images.example/os@sha256:{digest}") } } } });
    let site = Site::new(
        Fleet::new(),
        kinds::KUBEVIRT_MACHINE_TEMPLATE,
        &other_platform(),
        &images("aa"),
    );
    let (scene, plane) = (&site.scene, &site.scene.plane);
    let source = json!({ "registry": { "url": "docker://images.example/os@sha256:aa", "pullMethod": "node" } });
    let parts = |machine: Value| {
        let spec = &machine["virtualMachineTemplate"]["spec"];
        (
            spec["dataVolumeTemplates"][0]["spec"].clone(),
            spec["template"]["spec"].clone(),
        )
    };

    let (volume, instance) =
        parts(site.machine_of(&json!({ "platform": { "type": "KubeVirt", "kubevirt": {} } })));
    assert_eq!(
        volume,
        json!({ "source": source, "storage": { "resources": { "requests": { "storage": "32Gi" } } } })
    );
    let devices = json!({ "interfaces": [{ "name": "default", "bridge": {} }], "networkInterfaceMultiqueue": true });
    assert_has(
        &instance,
        &json!({
            "domain": { "cpu": { "cores": 2 }, "memory": { "guest": "8Gi" }, "devices": devices },
            "networks": [{ "name": "default", "pod": {} }],
            "affinity": null,
        }),
    );
    // The pool keeps its way of spreading once it is no longer new.
    let before = replace::roll_out(scene)["spec"].take();
    scene.expect("UpdatingVersion", "False", "");
    assert_eq!(
        parts(site.settled_machine()).1["topologySpreadConstraints"][0]["maxSkew"],
        1
    );
    assert_eq!(site.member(), before["template"]["spec"]);

    let storage = json!({ "size": "64Gi", "storageClass": "fast", "accessModes": ["ReadWriteMany"], "volumeMode": "Block" });
    let kubevirt = json!({
        "rootVolume": { "type": "Persistent", "persistent": storage, "cacheStrategy": { "type": "PVC" } },
        "compute": { "cores": 4, "memory": "16Gi", "qosClass": "Guaranteed" },
        "attachDefaultNetwork": false,
        "additionalNetworks": [{ "name": "nets/one" }],
        "networkInterfaceMultiqueue": "Disable",
        "hostDevices": [{ "deviceName": "gpu", "count": 2 }],
        "nodeSelector": { "rack": "1" },
    });
    let patched = |op| {
        let patch = json!([{ "op": op, "path": "/spec/template/spec/domain/machine/type", "value": "q35" }]);
        json!({ "annotations": { hypershift!("kubevirt-vm-jsonpatch"): patch.to_string() } })
    };
    site.create_pool(&json!({ "metadata": patched("replace"), "spec": { "platform": { "type": "KubeVirt", "kubevirt": kubevirt } } }));
    scene.expect(
        "ValidMachineTemplate",
        "False/InvalidKubevirtMachineTemplate",
        "domain/machine/type",
    );
    scene.fleet.patch(
        kinds::NODE_POOL,
        NAME,
        &json!({ "metadata": patched("add") }),
    );
    let (volume, instance) = parts(site.settled_machine());
    let amounts = json!({ "cpu": "4", "memory": "16Gi" });
    assert_has(
        &instance,
        &json!({
            "domain": {
                "machine": { "type": "q35" },
                "resources": { "requests": amounts, "limits": amounts },
                "devices": {
                    "interfaces": [{ "name": "iface1_nets-one", "bridge": {} }],
                    "networkInterfaceMultiqueue": null,
                    "hostDevices": [{ "name": "hostdevice-1", "deviceName": "gpu" }, { "name": "hostdevice-2", "deviceName": "gpu" }],
                },
            },
            "networks": [{ "name": "iface1_nets-one", "multus": { "networkName": "nets/one" } }],
            "nodeSelector": { "rack": "1" },
        }),
    );
    let cache_name = || {
        scene.pool()["status"]["platform"]["kubeVirt"]["cacheName"]
            .text()
            .to_owned()
    };
    let first = cache_name();
    let storage = json!({
        "resources": { "requests": { "storage": "64Gi" } },
        "storageClassName": "fast",
        "accessModes": ["ReadWriteMany"],
        "volumeMode": "Block",
    });
    assert_eq!(
        volume,
        json!({ "source": { "pvc": { "namespace": plane.namespace, "name": first } }, "storage": storage })
    );
    assert_has(
        &plane.expect(kinds::DATA_VOLUME, &first)["spec"],
        &json!({ "source": source, "storage": storage }),
    );

    // The old cache stays until no machine is made from it.
    replace::roll_out(scene);
    let next = REGISTRY
        .release("4.21.1", &[], &json!({ "architectures": images("bb") }))
        .image;
    scene.generate_payload();
    scene.change(&json!({ "release": { "image": next } }));
    scene.generate_payload();
    wait_until("another cache", || cache_name() != first);
    scene.assert_settled();
    assert_eq!(plane.list(kinds::DATA_VOLUME).len(), 2);
    let group = replace::roll_out(scene);
    scene.expect_gone(kinds::DATA_VOLUME, &first);
    assert_eq!(
        scene.pool().annotation(CURRENT_TEMPLATE),
        site.member()["infrastructureRef"]["name"].as_str()
    );

    scene.create_machine("one", &group);
    for name in ["one", "of-another-pool"] {
        create(
            plane,
            kinds::KUBEVIRT_MACHINE,
            json!({ "metadata": { "name": name } }),
        );
        let stuck = condition("VMLiveMigratable", "False", "HostDevice", "it has a GPU");
        plane.patch_status(
            kinds::KUBEVIRT_MACHINE,
            name,
            &json!({ "conditions": [stuck] }),
        );
    }
    scene.pass();
    scene.expect(
        "KubeVirtNodesLiveMigratable",
        "False/HostDevice",
        "1 of 1 machines",
    );
    plane.delete(kinds::MACHINE, "one");
    scene.fleet.delete(kinds::NODE_POOL, NAME);
    wait_until("the cache to go with the pool", || {
        plane.list(kinds::DATA_VOLUME).is_empty()
    });
}

#[test]
fn agent() {
    let site = Site::new(
        Fleet::new(),
        kinds::AGENT_MACHINE_TEMPLATE,
        &other_platform(),
        &json!({}),
    );
    let confined = |mut machine: Value| {
        let label =
            &mut machine["agentLabelSelector"]["matchLabels"]["hostplane.dev/agent-namespace"];
        *label = site.scene.fleet.namespace.as_str().into();
        machine
    };
    assert_eq!(
        site.machine_of(&json!({ "platform": { "type": "Agent" } })),
        confined(json!({}))
    );
    let expressions = json!([{ "key": "zone", "operator": "In", "values": ["a"] }]);
    let agent = json!({ "agentLabelSelector": { "matchLabels": { "rack": "1" }, "matchExpressions": expressions } });
    assert_eq!(
        site.machine_of(&json!({ "platform": { "type": "Agent", "agent": agent } })),
        confined(agent)
    );
    assert_eq!(site.scene.pool().condition("ValidPlatformImage"), None);
}

#[test]
fn openstack() {
    let cluster = json!({ "type": "OpenStack", "openstack": { "identityRef": { "name": "clouds", "cloudName": "one" } } });
    let disk = json!({ "location": "https://images.example/os.qcow2.gz", "sha256": "aa" });
    let artifact = json!({ "release": "9.6.1", "formats": { "qcow2.gz": { "disk": disk } } });
    let images = json!({ "x86_64": { "artifacts": { "openstack": artifact } } });
    let site = Site::new(
        Fleet::on(with_our_crds()),
        kinds::OPENSTACK_MACHINE_TEMPLATE,
        &cluster,
        &images,
    );
    let spec =
        |openstack: Value| json!({ "platform": { "type": "OpenStack", "openstack": openstack } });

    let machine = site.machine_of(&spec(json!({ "flavor": "small" })));
    assert_eq!(
        machine,
        json!({ "flavor": "small", "image": { "imageRef": { "name": "rhcos-9.6.1" } } })
    );
    assert_has(
        &site
            .scene
            .plane
            .expect(kinds::OPENSTACK_IMAGE, "rhcos-9.6.1")["spec"],
        &json!({
            "cloudCredentialsRef": { "secretName": "clouds", "cloudName": "one" },
            "resource": { "name": "example-rhcos-9.6.1", "content": { "download": { "url": disk["location"] } } },
        }),
    );

    let mut filter = filled("tags tagsAny notTags notTagsAny", &json!(["tag"]));
    merge(
        &mut filter,
        &filled("name description projectID", &json!("text")),
    );
    let by_id = json!({ "id": "00000000-0000-0000-0000-000000000000" });
    let pairs = json!([{ "ipAddress": "192.0.2.1" }, { "ipAddress": "192.0.2.2" }]);
    let ports = json!([
        { "network": { "filter": filter }, "description": "fast", "vnicType": "direct", "portSecurityPolicy": "Disabled" },
        { "network": by_id, "allowedAddressPairs": pairs, "portSecurityPolicy": "Enabled" },
    ]);
    let openstack = json!({ "flavor": "large", "imageName": "own", "availabilityZone": "east", "additionalPorts": ports });
    let description = "Additional port of node pool example";
    assert_eq!(
        site.machine_of(&spec(openstack)),
        json!({
            "flavor": "large",
            "image": { "filter": { "name": "own" } },
            "ports": [
                {},
                { "network": { "filter": filter }, "description": "fast", "vnicType": "direct", "disablePortSecurity": true },
                { "network": by_id, "description": description, "allowedAddressPairs": pairs, "disablePortSecurity": false },
            ],
        })
    );
    assert_eq!(site.member()["failureDomain"], "east");
}

#[test]
fn powervs() {
    let secrets = "imageRegistryOperatorCloudCreds ingressOperatorCloudCreds kubeCloudControllerCreds nodePoolManagementCreds storageOperatorCloudCreds";
    let mut cluster = filled(secrets, &json!({ "name": "secret" }));
    merge(
        &mut cluster,
        &filled(
            "accountID cisInstanceCRN resourceGroup zone",
            &json!("crn:unused"),
        ),
    );
    let vpc = json!({ "name": "vpc", "region": "jp-tok" });
    merge(
        &mut cluster,
        &json!({ "region": "tok", "serviceInstanceID": "instance", "subnet": { "id": "net" }, "vpc": vpc }),
    );
    let stored = json!({ "release": "9.6.1", "bucket": "images", "object": "os.ova.gz" });
    let images =
        json!({ "ppc64le": { "images": { "powervs": { "regions": { "jp-tok": stored } } } } });
    let cluster = json!({ "type": "PowerVS", "powervs": cluster });
    let site = Site::new(
        Fleet::new(),
        kinds::POWERVS_MACHINE_TEMPLATE,
        &cluster,
        &images,
    );
    let spec = |powervs: Value| json!({ "arch": "ppc64le", "platform": { "type": "PowerVS", "powervs": powervs } });

    let import = json!({ "storageType": "tier3", "imageDeletePolicy": "retain" });
    assert_eq!(
        site.machine_of(&spec(import)),
        json!({
            "serviceInstanceID": "instance",
            "network": { "id": "net" },
            "imageRef": { "name": "9-6-1" },
            "systemType": "s922",
            "processorType": "Shared",
            "processors": "0.5",
            "memoryGiB": 32,
        })
    );
    let image = site.scene.plane.expect(kinds::POWERVS_IMAGE, "9-6-1");
    assert_eq!(
        image["spec"],
        json!({
            "clusterName": NAME,
            "serviceInstanceID": "instance",
            "region": "jp-tok",
            "bucket": "images",
            "object": "os.ova.gz",
            "storageType": "tier3",
            "deletePolicy": "retain",
        })
    );
    // Pools share the import, so a later one leaves it as it is.
    assert_eq!(
        site.machine_of(&spec(json!({})))["imageRef"]["name"],
        "9-6-1"
    );
    assert_eq!(
        site.scene.plane.expect(kinds::POWERVS_IMAGE, "9-6-1"),
        image
    );

    let own = json!({ "image": { "name": "own" }, "systemType": "e980", "processorType": "dedicated", "processors": 2, "memoryGiB": 64 });
    let mut expected = own.clone();
    merge(
        &mut expected,
        &json!({ "processorType": "Dedicated", "imageRef": null }),
    );
    assert_has(&site.machine_of(&spec(own)), &expected);
}

#[test]
fn a_kubernetes_pool_brings_its_own_boot_image() {
    let scene = Scene::new(&json!({}));
    scene.create_pool(&json!({ "spec": { "platform": { "type": "KubeVirt", "kubevirt": {} } } }));
    scene.expect(
        "ValidPlatformImage",
        "False/ValidationFailed",
        "containerDiskImage: is required",
    );
    let volume = json!({ "diskImage": { "containerDiskImage": "images.example/flatcar" } });
    scene.change(&json!({ "platform": { "kubevirt": { "rootVolume": volume } } }));
    scene.expect("ValidPlatformImage", "True", "images.example/flatcar");
    scene.generate_payload();
    scene.plane.expect(kinds::MACHINE_DEPLOYMENT, NAME);
    scene.assert_settled();
}
