use hostplane_engine::kinds::{self, CAPI_CLUSTER, CONTROL_PLANE, HOSTED_CLUSTER};
use hostplane_engine::object::Fields;
use serde_json::{Value, json};

use super::{expect_gone, expect_settled};
use crate::support::fleet::Fleet;
use crate::support::server::{PLAIN, with_our_crds};
use crate::support::wait_until;

/// What HyperShift's CRD demands of each platform.
pub fn platform(name: &str) -> Value {
    let credentials = json!({ "name": "cloud" });
    let (field, block) = match name {
        "AWS" => {
            let others = [
                "imageRegistry",
                "ingress",
                "kubeCloudController",
                "network",
                "nodePoolManagement",
                "storage",
            ];
            let mut roles: Value = others
                .iter()
                .map(|role| (format!("{role}ARN"), "arn:aws:iam::1:role/other"))
                .collect();
            roles["controlPlaneOperatorARN"] = "arn:aws:iam::1:role/operator".into();
            let tags = json!([{ "key": "team", "value": "a" }]);
            (
                "aws",
                json!({ "region": "eu-west-1", "rolesRef": roles, "cloudProviderConfig": { "vpc": "vpc-1" }, "resourceTags": tags }),
            )
        }
        "Agent" => ("agent", json!({ "agentNamespace": "agents" })),
        "KubeVirt" => {
            let secret = json!({ "name": "cloud", "key": "kubeconfig" });
            (
                "kubevirt",
                json!({ "credentials": { "infraNamespace": "vms", "infraKubeConfigSecret": secret } }),
            )
        }
        "OpenStack" => {
            let network = json!({ "filter": { "name": "public" } });
            (
                "openstack",
                json!({ "identityRef": { "name": "cloud", "cloudName": "a" }, "externalNetwork": network, "tags": ["a"] }),
            )
        }
        "PowerVS" => {
            let mut block = json!({
                "accountID": "1", "cisInstanceCRN": "crn:v1", "region": "a", "zone": "a", "resourceGroup": "a",
                "serviceInstanceID": "instance", "subnet": { "id": "a" }, "vpc": { "name": "a", "region": "a" },
            });
            for user in [
                "imageRegistryOperatorCloud",
                "ingressOperatorCloud",
                "kubeCloudController",
                "nodePoolManagement",
                "storageOperatorCloud",
            ] {
                block[format!("{user}Creds")] = credentials.clone();
            }
            ("powervs", block)
        }
        _ => {
            let id = "00000000-0000-0000-0000-000000000001";
            let group =
                format!("/subscriptions/{id}/resourceGroups/networks/providers/Microsoft.Network");
            let users = [
                "cloudProvider",
                "disk",
                "file",
                "imageRegistry",
                "ingress",
                "network",
                "nodePoolManagement",
            ];
            let identities: Value = users
                .iter()
                .map(|user| (*user, json!({ "clientID": id })))
                .collect();
            let block = json!({
                "location": "westeurope", "resourceGroup": "workers", "subscriptionID": id, "tenantID": id,
                "vnetID": format!("{group}/virtualNetworks/net"), "subnetID": format!("{group}/virtualNetworks/net/subnets/a"),
                "securityGroupID": format!("{group}/networkSecurityGroups/a"),
                "azureAuthenticationConfig": { "azureAuthenticationConfigType": "WorkloadIdentities", "workloadIdentities": identities },
            });
            ("azure", block)
        }
    };
    json!({ "type": name, field: block })
}

#[test]
fn each_platform_gets_a_cluster_that_leads_to_its_providers_object() {
    // HyperShift's default CRDs lack OpenStack.
    let fleet = Fleet::on(with_our_crds());
    let operator = fleet.start_operator();
    fleet.put_secret("cloud", &[("kubeconfig", b"{}")]);
    let cases = [
        ("AWS", kinds::AWS_CLUSTER, "/spec/network/vpc/id", "vpc-1"),
        (
            "Azure",
            kinds::AZURE_CLUSTER,
            "/spec/networkSpec/vnet/resourceGroup",
            "networks",
        ),
        (
            "KubeVirt",
            kinds::KUBEVIRT_CLUSTER,
            "/spec/infraClusterSecretRef/name",
            "kubevirt-infra-credentials",
        ),
        (
            "OpenStack",
            kinds::OPENSTACK_CLUSTER,
            "/spec/externalNetwork/filter/name",
            "public",
        ),
        (
            "PowerVS",
            kinds::POWERVS_CLUSTER,
            "/spec/serviceInstanceID",
            "instance",
        ),
        (
            "Agent",
            kinds::AGENT_CLUSTER,
            "/spec/ignitionEndpoint/caCertificateReference/name",
            "ignition-server-ca-cert",
        ),
    ];
    for (name, ..) in cases {
        let mut spec = json!({ "infraID": "infra", "platform": platform(name) });
        if name == "Azure" {
            let routed = ["OAuthServer", "Konnectivity", "Ignition"].map(
                |name| json!({ "service": name, "servicePublishingStrategy": { "type": "Route" } }),
            );
            let strategy = json!({ "type": "NodePort", "nodePort": { "address": "127.0.0.1" } });
            spec["services"] = [
                &routed[..],
                &[json!({ "service": "APIServer", "servicePublishingStrategy": strategy })],
            ]
            .concat()
            .into();
        }
        fleet.create_cluster(&name.to_lowercase(), &json!({ "spec": spec }));
    }
    for (name, kind, path, expected) in cases {
        let name = name.to_lowercase();
        fleet.expect_condition_of(HOSTED_CLUSTER, &name, "ClusterAPIReady", "True", "");
        let inside = fleet.inside(&name);
        let cluster = inside.expect(CAPI_CLUSTER, "infra")["spec"].take();
        assert_eq!(
            (
                cluster["controlPlaneRef"]["name"].text(),
                cluster["infrastructureRef"]["kind"].text()
            ),
            (&*name, kind.name)
        );
        let infrastructure = inside.expect(kind, cluster["infrastructureRef"]["name"].text());
        assert_eq!(infrastructure.pointer(path).unwrap(), expected);
        assert_eq!(
            infrastructure["spec"]["controlPlaneEndpoint"]["host"],
            "127.0.0.1"
        );
        assert_eq!(
            infrastructure["status"]["ready"] == true,
            infrastructure
                .annotation("cluster.x-k8s.io/managed-by")
                .is_some()
        );
        expect_settled(&fleet, &operator, &name);
    }

    // Its webhook would refuse to change the endpoint back.
    let (aws, earlier) = (fleet.inside("aws"), json!({ "host": "earlier.example" }));
    let fields = json!({ "spec": { "controlPlaneEndpoint": earlier, "additionalTags": null } });
    aws.patch(kinds::AWS_CLUSTER, "aws", &fields);
    wait_until("the tags alone to come back", || {
        let spec = aws.expect(kinds::AWS_CLUSTER, "aws")["spec"].take();
        spec["additionalTags"]["team"] == "a"
            && spec["controlPlaneEndpoint"]["host"] == earlier["host"]
    });

    fleet.put_secret(
        "cloud",
        &[(
            "kubeconfig",
            b"users: [{ name: a, user: { tokenFile: /token } }]",
        )],
    );
    super::expect_refusal(&fleet, "kubevirt", "has a user with \"tokenFile\"");

    let inside = fleet.inside("agent");
    assert_eq!(
        inside.expect(CONTROL_PLANE, "agent")["spec"]["platform"]["type"],
        "None"
    );
    for paused in [true, false, true] {
        fleet.patch(
            HOSTED_CLUSTER,
            "agent",
            &json!({ "spec": { "pausedUntil": paused.to_string() } }),
        );
        wait_until("the pause to follow", || {
            (inside.expect(CAPI_CLUSTER, "infra")["spec"]["paused"] == true) == paused
        });
    }
    inside.patch(
        CAPI_CLUSTER,
        "infra",
        &json!({ "metadata": { "finalizers": ["test.example/hold"] } }),
    );
    fleet.delete_cluster("agent");
    fleet.expect_condition_of(
        HOSTED_CLUSTER,
        "agent",
        "Available",
        "False/Deleting",
        "Cluster infra",
    );
    assert!(!inside.expect(CONTROL_PLANE, "agent").is_being_deleted());
    assert_eq!(
        inside.expect(CAPI_CLUSTER, "infra")["spec"]["paused"],
        false
    );
    inside.patch(
        CAPI_CLUSTER,
        "infra",
        &json!({ "metadata": { "finalizers": null } }),
    );
    expect_gone(&fleet, HOSTED_CLUSTER, "agent");
}

#[test]
fn without_cluster_api_the_control_plane_runs_and_a_condition_says_what_is_missing() {
    let fleet = Fleet::on(&PLAIN);
    let _operator = fleet.start_operator();
    fleet.create_cluster("a", &json!({ "spec": { "platform": platform("Agent") } }));
    fleet.roll_out("a");
    fleet.expect_condition_of(
        HOSTED_CLUSTER,
        "a",
        "ClusterAPIReady",
        "False/ClusterAPIMissing",
        "clusters.cluster.x-k8s.io",
    );
}
