//! All that validation and the plan may read.

use std::collections::BTreeMap;

use anyhow::{anyhow, ensure};
use hostplane_api::TlsProfile;
use hostplane_api::agent_service::NAME;
use hostplane_engine::object::{self, Fields};
use hostplane_engine::{Component, Data, ObjectId, kinds};
use serde_json::{Value, json};

use crate::config::Config;
use crate::mirror::REGISTRIES_ENTRY;
use crate::names::{API_SERVER, BUNDLE_ENTRY, CLUSTER_BUNDLE, IMAGES, SERVICE, Server};
use crate::problem::{Problem, Reason};
use crate::settings::{Distribution, Settings};
use crate::{plan, validation};

pub struct Context<'a> {
    pub config: Config<'a>,
    pub settings: &'a Settings,
    pub observed: Observed,
}

#[derive(Default)]
pub struct Observed {
    /// Those of [`Observed::wanted`] that exist.
    pub objects: BTreeMap<ObjectId, Value>,
    /// On OpenShift, the ConfigMap with the authority of the Routes' certificate.
    pub ingress_authority: Option<Value>,
    pub has_cert_manager: bool,
    pub distribution: Option<Distribution>,
}

impl Observed {
    pub fn wanted(config: &Config) -> impl Iterator<Item = ObjectId> {
        config.references().chain([
            config.filesystem_claim(),
            config.database_claim(),
            config.key_pair(),
            kinds::ROUTE.named(SERVICE.name),
            kinds::ROUTE.named(IMAGES.name),
            kinds::NETWORK_INGRESS.named(SERVICE.name),
            kinds::NETWORK_INGRESS.named(IMAGES.name),
            kinds::DEPLOYMENT.named(SERVICE.name),
            kinds::STATEFUL_SET.named(IMAGES.name),
            kinds::CONFIG_MAP.named(CLUSTER_BUNDLE),
            kinds::API_SERVER.named(API_SERVER),
        ])
    }

    /// Placeholders for what only a cluster can tell.
    pub fn assumed(config: &Config, namespace: &str) -> Self {
        let entries = |key: &str| json!({ "data": { key: "# placeholder" } });
        let mut objects: BTreeMap<_, _> = config
            .references()
            .map(|id| (id, entries(BUNDLE_ENTRY)))
            .collect();
        objects.extend(config.mirror().map(|id| (id, entries(REGISTRIES_ENTRY))));
        objects.insert(
            kinds::CONFIG_MAP.named(CLUSTER_BUNDLE),
            entries(BUNDLE_ENTRY),
        );
        for server in config.servers() {
            let host = format!("{}-{namespace}.apps.example", server.name);
            objects.insert(
                kinds::ROUTE.named(server.name),
                json!({ "spec": { "host": host } }),
            );
        }
        Self {
            objects,
            ingress_authority: Some(entries(BUNDLE_ENTRY)),
            has_cert_manager: true,
            distribution: None,
        }
    }
}

impl Context<'_> {
    pub fn live(&self, id: &ObjectId) -> Option<&Value> {
        self.observed.objects.get(id)
    }

    /// The entries of a ConfigMap or Secret. Like assisted-service's hash, they leave out `binaryData`.
    pub fn entries(&self, id: &ObjectId) -> Option<Data> {
        self.live(id)
            .map(|live| object::data(id.kind, &json!({ "data": live["data"] })))
    }

    /// An empty one counts as absent.
    pub fn text(&self, id: &ObjectId, entry: &str) -> Option<&str> {
        Some(self.live(id)?["data"][entry].text()).filter(|text| !text.trim().is_empty())
    }

    /// The name under which machines reach `server`, once there is one.
    pub fn host(&self, server: Server) -> Option<&str> {
        let host = if self.settings.is_openshift {
            self.live(&kinds::ROUTE.named(server.name))?["spec"]["host"].text()
        } else {
            let ingress = self.config.spec.ingress.as_ref()?;
            if server == SERVICE {
                &ingress.assisted_service_hostname
            } else {
                &ingress.image_service_hostname
            }
        };
        Some(host).filter(|host| !host.is_empty())
    }

    /// `None` on plain Kubernetes.
    pub fn tls_profile(&self) -> Result<Option<TlsProfile>, Problem> {
        let id = kinds::API_SERVER.named(API_SERVER);
        let profile = self
            .live(&id)
            .map_or(&Value::Null, |live| &live["spec"]["tlsSecurityProfile"]);
        let profile = self.settings.is_openshift.then(|| {
            let field = "spec.tlsSecurityProfile";
            TlsProfile::new(&hostplane_api::parse_at(profile, field)?, field)
        });
        profile
            .transpose()
            .map_err(|error| Reason::CONFIG.because(format!("{id}: {error}")))
    }
}

/// The components of an AgentServiceConfig, without a cluster.
pub fn preview(object: &Value, settings: &Settings) -> anyhow::Result<Vec<Component>> {
    ensure!(
        object.name() == NAME,
        "metadata.name: only the name {NAME} is handled"
    );
    let planned = Config::new(object).and_then(|config| {
        let observed = Observed::assumed(&config, &settings.namespace);
        let context = Context {
            config,
            settings,
            observed,
        };
        validation::check_spec(&context)?;
        plan::plan(&context)
    });
    Ok(planned
        .map_err(|Problem { reason, message }| anyhow!("{message} ({})", reason.0))?
        .components)
}
