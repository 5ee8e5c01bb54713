//! What gives the guest's pods a cloud identity, and Azure's nodes their own data.

use base64::prelude::{BASE64_STANDARD, Engine};
use hostplane_api::control_plane::PlatformKind;
use hostplane_engine::Patch;
use hostplane_objects::rbac::{account, rules};
use hostplane_objects::{Container, Pod, Volume, k8s};

use super::desired::{DesiredExt, ours};
use super::input::Guest;
use super::output::Plan;
use super::rbac::{READ, grant};
use super::workload::{label, on_every_node};
use crate::kinds;
use crate::names::{APP_LABEL, SYSTEM_NAMESPACE};
use crate::openshift::api::admission::{ClientConfig, Rule, Webhook, Webhooks};
use crate::openshift::api::{LabelSelector, set_fields};

pub fn plan(guest: &Guest, plan: &mut Plan) -> anyhow::Result<()> {
    if guest.is(PlatformKind::Aws) {
        let hook = Webhook {
            name: "pod-identity-webhook.amazonaws.com",
            admission_review_versions: &["v1beta1"],
            failure_policy: "Ignore",
            ..of_new_pods(guest, "4443/mutate")
        };
        add_webhook(plan, "aws-pod-identity", hook);
    } else if guest.is(PlatformKind::Azure) {
        let hook = Webhook {
            name: "pod-identity-webhook.azure.mutate.io",
            admission_review_versions: &["v1", "v1beta1"],
            failure_policy: "Fail",
            reinvocation_policy: Some("IfNeeded"),
            object_selector: Some(LabelSelector::of("azure.workload.identity/use", "true")),
            ..of_new_pods(guest, "9443/mutate-v1-pod")
        };
        add_webhook(plan, "azure-workload-identity-webhook", hook);
        node_manager(guest, plan)?;
    }
    Ok(())
}

/// These webhooks run beside the API server.
fn of_new_pods(guest: &Guest, port_and_path: &str) -> Webhook {
    Webhook {
        client_config: ClientConfig {
            url: Some(format!("https://127.0.0.1:{port_and_path}")),
            ca_bundle: Some(BASE64_STANDARD.encode(&guest.facts.root_ca)),
            service: None,
        },
        rules: vec![Rule::creation_of(&[kinds::POD])],
        side_effects: "None",
        ..Default::default()
    }
}

fn add_webhook(plan: &mut Plan, name: &str, hook: Webhook) {
    let program = format!("{}-webhook", name.trim_end_matches("-webhook"));
    let subject = account("openshift-authentication", &program);
    plan.extend(grant(
        "",
        &program,
        subject,
        rules(&[("", "serviceaccounts", READ)]),
    ));
    let fields = set_fields(&Webhooks { webhooks: [hook] });
    plan.add(ours(kinds::MUTATING_WEBHOOKS, name).always(Patch::of(&fields)));
}

/// It initializes each node from Azure's metadata, before the pod network is there.
fn node_manager(guest: &Guest, plan: &mut Plan) -> anyhow::Result<()> {
    const NAME: &str = "azure-cloud-node-manager";
    const SETTINGS: &str = "/etc/kubernetes";
    let manager = Container::new(NAME, guest.image(NAME)?)
        .script(include_str!("scripts/node-manager.sh"))
        .args("node-manager /etc/kubernetes/apiserver-url.env /bin/azure-cloud-node-manager")
        .args("--node-name=$(NODE_NAME) --enable-deprecated-beta-topology-labels")
        .args("--wait-routes=false")
        .env_field("NODE_NAME", "spec.nodeName")
        .mount_read_only(Volume::host_path("host-etc-kube", SETTINGS, ""), SETTINGS)
        .requests("50m", "50Mi");
    let toleration = |key: Option<&str>, effect: &str| k8s::Toleration {
        key: key.map(Into::into),
        operator: Some("Exists".into()),
        effect: Some(effect.into()),
        ..Default::default()
    };
    let pod = Pod::new(manager)
        .annotate("cluster-autoscaler.kubernetes.io/daemonset-pod", "true")
        .service_account(NAME)
        .host_network()
        .tolerate(toleration(None, "NoSchedule"))
        .tolerate(toleration(
            Some("node.kubernetes.io/unreachable"),
            "NoExecute",
        ))
        .tolerate(toleration(
            Some("node.kubernetes.io/not-ready"),
            "NoExecute",
        ));

    let rights = rules(&[
        ("", "nodes", "get list patch update watch"),
        ("", "nodes/status", "patch"),
    ]);
    for desired in grant("", NAME, account(SYSTEM_NAMESPACE, NAME), rights) {
        plan.add(desired.label(APP_LABEL, NAME));
    }
    for desired in [
        ours(kinds::SERVICE_ACCOUNT, NAME),
        on_every_node(NAME, label(APP_LABEL, NAME), pod),
    ] {
        plan.add_in(SYSTEM_NAMESPACE, desired.label(APP_LABEL, NAME));
    }
    Ok(())
}
