//! Pools on public clouds.

use super::*;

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
