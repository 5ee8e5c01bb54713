//! Pools on the user's own infrastructure.

use super::*;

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
