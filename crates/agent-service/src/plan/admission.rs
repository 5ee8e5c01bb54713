//! The server that checks the installer's custom resources. The API server reaches it as an aggregated API.

use hostplane_api::{TlsProfile, agent_service};
use hostplane_engine::{Kind, Manifest, ObjectId, kinds};
use hostplane_objects::{Container, Probe, Volume, Workload, rbac};
use k8s_openapi::api::admissionregistration::v1::{
    RuleWithOperations, ServiceReference, WebhookClientConfig,
};
use k8s_openapi::kube_aggregator::pkg::apis::apiregistration::v1 as aggregator;
use serde::Serialize;

use super::image_service::INJECT_SERVICE_AUTHORITY;
use super::pod::pod;
use super::{Plan, network};
use crate::context::Context;
use crate::names::{ADMISSION, ADMISSION_PORT};
use crate::reason::Reason;
use crate::settings::Settings;

const GROUP: &str = "admission.agentinstall.openshift.io";
pub const API_SERVICE: &str = "v1.admission.agentinstall.openshift.io";
pub const ROLE: &str = "system:openshift:assisted-installer:agentinstalladmission";
pub const BINDING: &str = "agentinstalladmission-agentinstall-agentinstalladmission";

struct Webhook {
    kind: &'static Kind,
    name: &'static str,
    /// The group and plural of what it checks.
    subject: (&'static str, &'static str),
    operations: &'static [&'static str],
}

const INSTALLS: (&str, &str) = ("extensions.hive.openshift.io", "agentclusterinstalls");
const WRITES: &[&str] = &["UPDATE", "CREATE"];
const WEBHOOKS: [Webhook; 4] = [
    Webhook {
        kind: kinds::VALIDATING_WEBHOOKS,
        name: "agentclusterinstallvalidators",
        subject: INSTALLS,
        operations: WRITES,
    },
    Webhook {
        kind: kinds::VALIDATING_WEBHOOKS,
        name: "infraenvvalidators",
        subject: (agent_service::GROUP, "infraenvs"),
        operations: WRITES,
    },
    Webhook {
        kind: kinds::VALIDATING_WEBHOOKS,
        name: "agentvalidators",
        subject: (agent_service::GROUP, "agents"),
        operations: &["UPDATE"],
    },
    Webhook {
        kind: kinds::MUTATING_WEBHOOKS,
        name: "agentclusterinstallmutators",
        subject: INSTALLS,
        operations: WRITES,
    },
];

/// Validating and mutating configurations are the same in these fields.
#[derive(Serialize)]
struct Configuration<'a> {
    webhooks: [Registration<'a>; 1],
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Registration<'a> {
    name: &'a str,
    client_config: WebhookClientConfig,
    rules: [RuleWithOperations; 1],
    failure_policy: &'a str,
    side_effects: &'a str,
    admission_review_versions: [&'a str; 1],
}

impl Webhook {
    fn id(&self) -> ObjectId {
        self.kind.named(format!("{}.{GROUP}", self.name))
    }

    fn configuration(&self) -> Manifest {
        let (name, (group, plural)) = (self.id().name, self.subject);
        let service = ServiceReference {
            namespace: "default".into(),
            name: "kubernetes".into(),
            path: Some(format!("/apis/{GROUP}/v1/{}", self.name)),
            port: None,
        };
        let list = |words: &[&str]| Some(words.iter().map(|&word| word.into()).collect());
        let webhooks = [Registration {
            name: &name,
            client_config: WebhookClientConfig {
                service: Some(service),
                ..Default::default()
            },
            rules: [RuleWithOperations {
                operations: list(self.operations),
                api_groups: list(&[group]),
                api_versions: list(&["v1beta1"]),
                resources: list(&[plural]),
                scope: None,
            }],
            failure_policy: "Fail",
            side_effects: "None",
            admission_review_versions: ["v1"],
        }];
        Manifest::of(self.kind, &name, &Configuration { webhooks })
            .shared()
            .ownerless()
    }
}

/// What garbage collection would leave behind. The webhooks come first: without their server they refuse every write.
pub fn ownerless() -> impl Iterator<Item = ObjectId> {
    let rights = [
        kinds::CLUSTER_ROLE_BINDING.named(BINDING),
        kinds::CLUSTER_ROLE.named(ROLE),
        kinds::SERVICE_ACCOUNT.named(ADMISSION),
    ];
    WEBHOOKS.iter().map(Webhook::id).chain(rights)
}

pub fn plan(context: &Context, tls: Option<&TlsProfile>, plan: &mut Plan) {
    let settings = context.settings;
    for (name, reason, kind) in [
        (
            "validating-webhooks",
            Reason::VALIDATING_WEBHOOK,
            kinds::VALIDATING_WEBHOOKS,
        ),
        (
            "mutating-webhook",
            Reason::MUTATING_WEBHOOK,
            kinds::MUTATING_WEBHOOKS,
        ),
    ] {
        let webhooks = WEBHOOKS.iter().filter(|webhook| webhook.kind == kind);
        plan.component(name, reason)
            .objects
            .extend(webhooks.map(|webhook| webhook.configuration().into()));
    }
    let service =
        network::service(context, ADMISSION, ADMISSION).port(ADMISSION, 443, ADMISSION_PORT);
    plan.add("admission-service", Reason::ADMISSION_SERVICE, service);
    let account = Manifest::empty(kinds::SERVICE_ACCOUNT, ADMISSION)
        .shared()
        .ownerless();
    let account = plan
        .add("admission-account", Reason::ADMISSION_ACCOUNT, account)
        .name;
    let role = plan
        .add("admission-role", Reason::ADMISSION_ROLE, role())
        .name;
    // Only a role that exists can be bound.
    plan.add(
        "admission-binding",
        Reason::ADMISSION_BINDING,
        binding(settings),
    )
    .needs
    .push(role);
    plan.add(
        "admission-pods",
        Reason::ADMISSION_DEPLOYMENT,
        deployment(settings, tls),
    )
    .needs
    .push(account);
    plan.add(
        "admission-api",
        Reason::ADMISSION_API,
        api_service(settings),
    );
}

fn role() -> Manifest {
    let (read, webhooks) = ("get list watch", kinds::VALIDATING_WEBHOOKS);
    let rules = rbac::rules(&[
        ("", "configmaps", read),
        ("", "namespaces", read),
        (webhooks.group, webhooks.plural, read),
        ("authorization.k8s.io", "subjectaccessreviews", "create"),
        ("hive.openshift.io", "clusterdeployments", "get"),
    ]);
    rbac::cluster_role(ROLE, &rules).ownerless()
}

fn binding(settings: &Settings) -> Manifest {
    let account = rbac::account(settings.namespace.as_str(), ADMISSION);
    rbac::cluster_role_binding(BINDING, ROLE, account).ownerless()
}

fn deployment(settings: &Settings, tls: Option<&TlsProfile>) -> Manifest {
    let folder = "/var/serving-cert";
    let container = Container::new(ADMISSION, &settings.images.service)
        .command("/assisted-service-admission")
        .command_word(&format!("--secure-port={ADMISSION_PORT}"))
        .command("--audit-log-path=-")
        .command_word(&format!("--tls-cert-file={folder}/tls.crt"))
        .command_word(&format!("--tls-private-key-file={folder}/tls.key"))
        .command_list(tls.into_iter().flat_map(TlsProfile::flags))
        .port("", ADMISSION_PORT)
        .readiness(Probe::https(ADMISSION_PORT, "/healthz"))
        .mount(Volume::secret(ADMISSION).named("serving-cert"), folder);
    Workload::deployment(ADMISSION, pod(container, ADMISSION, settings))
        .select("app", ADMISSION)
        .select(ADMISSION, "true")
        .replicas(2)
        .recreate()
        .finish()
}

fn api_service(settings: &Settings) -> Manifest {
    let namespace = &settings.namespace;
    let spec = aggregator::APIServiceSpec {
        group: Some(GROUP.into()),
        version: Some("v1".into()),
        group_priority_minimum: 1000,
        version_priority: 15,
        service: Some(aggregator::ServiceReference {
            namespace: Some(namespace.clone()),
            name: Some(ADMISSION.into()),
            port: None,
        }),
        ..Default::default()
    };
    // The injector writes `caBundle`.
    let manifest = Manifest::with_spec(kinds::API_SERVICE, API_SERVICE, &spec).shared();
    match settings.is_openshift {
        true => manifest.annotation(INJECT_SERVICE_AUTHORITY, "true"),
        false => manifest.annotation(
            "cert-manager.io/inject-ca-from",
            &format!("{namespace}/{ADMISSION}"),
        ),
    }
}
