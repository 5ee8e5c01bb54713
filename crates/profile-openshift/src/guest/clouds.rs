//! What the guest's operators and pods need to use their cloud.

use anyhow::{Context as _, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use hostplane_api::control_plane::PlatformKind;
use hostplane_engine::object::{Fields, data};
use serde_json::{Value, json};

use super::access::{CSI_DRIVERS, READ, account, grant};
use super::tunnel::on_every_node;
use super::{CONFIG_NAMESPACE, Guest, MANAGED_NAMESPACE, Plan, SYSTEM_NAMESPACE, Want, kinds};
use crate::azure::{self, Azure, Identity};
use crate::component::Planned;
use crate::config::Capability;
use crate::objects::rules;
use crate::workload::{CLOUD_TOKEN_FOLDER, Container, Volume};

const PROVIDER_CONFIG: &str = "cloud-provider-config";

/// An operator, the Secret from which it reads its credentials, and the capability that it belongs to.
struct Reader(&'static str, &'static str, Option<Capability>);

const INGRESS: Reader = Reader(
    "openshift-ingress-operator",
    "cloud-credentials",
    Some(Capability::Ingress),
);
const REGISTRY: Reader = Reader(
    "openshift-image-registry",
    "installer-cloud-credentials",
    Some(Capability::ImageRegistry),
);

const fn driver(secret: &'static str) -> Reader {
    Reader(CSI_DRIVERS, secret, None)
}

impl Reader {
    fn runs(&self, guest: &Guest) -> bool {
        self.2.is_none_or(|capability| guest.has(capability))
    }

    fn secret(&self, entries: &[(&str, &[u8])]) -> Want {
        Want::files(kinds::SECRET, self.0, self.1, entries)
    }
}

pub fn credentials(guest: &Guest, plan: &mut Plan) -> Planned {
    match guest.platform {
        PlatformKind::Aws => of_aws(guest, plan),
        PlatformKind::Azure => of_azure(guest, plan),
        PlatformKind::OpenStack => of_openstack(guest, plan),
        PlatformKind::PowerVs => of_powervs(guest, plan),
        _ => Ok(()),
    }
}

fn of_aws(guest: &Guest, plan: &mut Plan) -> Planned {
    let word = |path: &str| {
        let text = guest.field(path).text();
        ensure!(
            !text.is_empty() && !text.contains(char::is_whitespace),
            "spec.{path}: expected one word"
        );
        Ok(text)
    };
    let readers = [
        (INGRESS, "ingressARN"),
        (REGISTRY, "imageRegistryARN"),
        (driver("ebs-cloud-credentials"), "storageARN"),
    ];
    for (reader, role) in readers.into_iter().filter(|(reader, _)| reader.runs(guest)) {
        let (role, region) = (
            word(&format!("platform.aws.rolesRef.{role}"))?,
            word("platform.aws.region")?,
        );
        let file = format!(
            "[default]\nrole_arn = {role}\nweb_identity_token_file = {CLOUD_TOKEN_FOLDER}/token\n\
             sts_regional_endpoints = regional\nregion = {region}\n"
        );
        plan.add(reader.secret(&[("credentials", file.as_bytes())]));
    }
    Ok(())
}

fn of_azure(guest: &Guest, plan: &mut Plan) -> Planned {
    let cloud = Azure::new(guest)?;
    let on_nodes =
        guest.field("platform.azure.azureAuthenticationConfig.managedIdentities.dataPlane");
    let (token, prefix) = (
        format!("{CLOUD_TOKEN_FOLDER}/token"),
        format!("{}-{}", guest.name, guest.spec.infra_id),
    );
    let readers = [
        // On managed Azure it has its identity from a file, and needs only some text here.
        (INGRESS, Identity::Ingress, Some("fakeClientID")),
        (
            REGISTRY,
            Identity::ImageRegistry,
            on_nodes["imageRegistryMSIClientID"].as_str(),
        ),
        (
            driver("azure-disk-credentials"),
            Identity::Disk,
            on_nodes["diskMSIClientID"].as_str(),
        ),
        (
            driver("azure-file-credentials"),
            Identity::File,
            on_nodes["fileMSIClientID"].as_str(),
        ),
    ];
    for (reader, identity, managed) in readers
        .into_iter()
        .filter(|(reader, ..)| reader.runs(guest))
    {
        let client = match guest.is_managed_azure() {
            true => managed
                .context("spec.platform.azure: the identities of the data plane are not set")?,
            false => identity.client_id(guest)?,
        };
        let entries = [
            ("azure_client_id", client),
            ("azure_federated_token_file", &token),
            ("azure_region", &cloud.location),
            ("azure_resource_prefix", &prefix),
            ("azure_resourcegroup", &cloud.resource_group),
            ("azure_subscription_id", &cloud.subscription_id),
            ("azure_tenant_id", &cloud.tenant_id),
        ];
        plan.add(reader.secret(&entries.map(|(key, text)| (key, text.as_bytes()))));
    }
    let file =
        &guest.source(&kinds::CONFIG_MAP.named("azure-cloud-config"))?["data"][azure::CONFIG_ENTRY];
    plan.add(
        Want::new(kinds::CONFIG_MAP, CONFIG_NAMESPACE, PROVIDER_CONFIG)
            .holding(json!({ "data": { "config": file } })),
    );
    Ok(())
}

fn of_openstack(guest: &Guest, plan: &mut Plan) -> Planned {
    let config = guest.source(&kinds::CONFIG_MAP.named("openstack-cloud-config"))?;
    for (namespace, name) in [
        (CONFIG_NAMESPACE, PROVIDER_CONFIG),
        (MANAGED_NAMESPACE, "kube-cloud-config"),
    ] {
        plan.add(
            Want::new(kinds::CONFIG_MAP, namespace, name)
                .holding(json!({ "data": config["data"] })),
        );
    }
    let users = guest
        .source(&kinds::SECRET.named(guest.field("platform.openstack.identityRef.name").text()))?;
    let mut entries = data(kinds::SECRET, &users);
    entries.append(&mut data(kinds::CONFIG_MAP, &config));
    let entries: Vec<_> = entries
        .iter()
        .map(|(key, bytes)| (key.as_str(), &bytes[..]))
        .collect();
    let readers = [
        REGISTRY,
        driver("openstack-cloud-credentials"),
        driver("manila-cloud-credentials"),
        Reader(
            "openshift-manila-csi-driver",
            "manila-cloud-credentials",
            None,
        ),
        Reader(
            "openshift-cloud-network-config-controller",
            "cloud-credentials",
            None,
        ),
    ];
    plan.wants.extend(
        readers
            .iter()
            .filter(|reader| reader.runs(guest))
            .map(|reader| reader.secret(&entries)),
    );
    Ok(())
}

fn of_powervs(guest: &Guest, plan: &mut Plan) -> Planned {
    const KEY: &str = "ibmcloud_api_key";
    let readers = [
        (INGRESS, "ingress"),
        (REGISTRY, "imageRegistry"),
        (driver("ibm-powervs-cloud-credentials"), "storage"),
    ];
    for (reader, operator) in readers.into_iter().filter(|(reader, _)| reader.runs(guest)) {
        let source = guest
            .field(&format!(
                "platform.powervs.{operator}OperatorCloudCreds.name"
            ))
            .text();
        plan.add(reader.secret(&[(KEY, &guest.live.entry(&kinds::SECRET.named(source), KEY)?)]));
    }
    Ok(())
}

/// The webhooks that give pods a cloud identity run beside the API server.
pub fn helpers(guest: &Guest, plan: &mut Plan) -> Planned {
    if guest.is(PlatformKind::Aws) {
        let hook = json!({ "name": "pod-identity-webhook.amazonaws.com", "admissionReviewVersions": ["v1beta1"], "failurePolicy": "Ignore" });
        plan.wants
            .extend(webhook(guest, "aws-pod-identity", "4443/mutate", hook));
    } else if guest.is(PlatformKind::Azure) {
        let hook = json!({
            "name": "pod-identity-webhook.azure.mutate.io",
            "admissionReviewVersions": ["v1", "v1beta1"],
            "failurePolicy": "Fail",
            "reinvocationPolicy": "IfNeeded",
            "objectSelector": { "matchLabels": { "azure.workload.identity/use": "true" } },
        });
        plan.wants.extend(webhook(
            guest,
            "azure-workload-identity-webhook",
            "9443/mutate-v1-pod",
            hook,
        ));
        node_manager(guest, plan)?;
    }
    Ok(())
}

fn webhook(guest: &Guest, name: &str, port_and_path: &str, mut hook: Value) -> [Want; 3] {
    let trusted = BASE64_STANDARD.encode(&guest.facts.root_ca);
    hook["clientConfig"] =
        json!({ "url": format!("https://127.0.0.1:{port_and_path}"), "caBundle": trusted });
    hook["rules"] = json!([{ "operations": ["CREATE"], "apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"] }]);
    hook["sideEffects"] = "None".into();
    let program = format!("{}-webhook", name.trim_end_matches("-webhook"));
    let [role, binding] = grant(
        "",
        &program,
        account("openshift-authentication", &program),
        rules(&[("", "serviceaccounts", READ)]),
    );
    [
        role,
        binding,
        Want::global(kinds::MUTATING_WEBHOOKS, name).holding(json!({ "webhooks": [hook] })),
    ]
}

/// It initializes each node from Azure's metadata, before the pod network is there.
fn node_manager(guest: &Guest, plan: &mut Plan) -> Planned {
    const NAME: &str = "azure-cloud-node-manager";
    let rights = rules(&[
        ("", "nodes", "get list patch update watch"),
        ("", "nodes/status", "patch"),
    ]);
    let settings = Volume::of_kind(
        "host-etc-kube",
        "hostPath",
        json!({ "path": "/etc/kubernetes" }),
    );
    let manager = Container::new(NAME, guest.image(NAME)?)
        .script(include_str!("scripts/node-manager.sh"))
        .args("node-manager /etc/kubernetes/apiserver-url.env /bin/azure-cloud-node-manager")
        .args(
            "--node-name=$(NODE_NAME) --enable-deprecated-beta-topology-labels --wait-routes=false",
        )
        .env_field("NODE_NAME", "spec.nodeName")
        .mount_read_only(settings, "/etc/kubernetes")
        .requests("50m", "50Mi");
    let staying = ["unreachable", "not-ready"]
        .map(|state| json!({ "key": format!("node.kubernetes.io/{state}"), "operator": "Exists", "effect": "NoExecute" }));
    let tolerations: Value =
        std::iter::once(json!({ "operator": "Exists", "effect": "NoSchedule" }))
            .chain(staying)
            .collect();
    let template = json!({
        "metadata": { "annotations": { "cluster-autoscaler.kubernetes.io/daemonset-pod": "true" } },
        "spec": { "serviceAccountName": NAME, "hostNetwork": true, "tolerations": tolerations },
    });
    let own = [
        Want::new(kinds::SERVICE_ACCOUNT, SYSTEM_NAMESPACE, NAME),
        on_every_node(
            SYSTEM_NAMESPACE,
            NAME,
            &json!({ "k8s-app": NAME }),
            &[manager],
            template,
        ),
    ];
    let all = grant("", NAME, account(SYSTEM_NAMESPACE, NAME), rights)
        .into_iter()
        .chain(own);
    plan.wants
        .extend(all.map(|want| want.label("k8s-app", NAME)));
    Ok(())
}
