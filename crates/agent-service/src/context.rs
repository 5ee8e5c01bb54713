//! All that validation and the plan may read.

use std::collections::BTreeMap;

use anyhow::{anyhow, ensure};
use hostplane_api::TlsProfile;
use hostplane_api::agent_service::NAME;
use hostplane_api::views::{self, Labels};
use hostplane_engine::{Blocked, Component, Data, Live, Manifest, ObjectId, kinds};
use hostplane_objects::Route;
use serde::Deserialize;
use serde_json::Value;

use crate::config::Config;
use crate::mirror::REGISTRIES_ENTRY;
use crate::names::{
    API_SERVER, BUNDLE_ENTRY, CLUSTER_BUNDLE, IMAGES, INGRESS_AUTHORITY, SERVICE, Server,
};
use crate::reason::Reason;
use crate::settings::{Distribution, Settings};
use crate::{plan, validation};

/// The text entries of a ConfigMap, or those of a Secret in base64.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Entries {
    pub data: Option<Labels>,
}

/// OpenShift's APIServer.
#[derive(Default, Deserialize)]
#[serde(default)]
struct ApiServer {
    spec: ApiServerSpec,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ApiServerSpec {
    /// It is parsed by itself, so that a fault in it is named.
    tls_security_profile: Value,
}

pub struct Context<'a> {
    pub config: Config<'a>,
    pub settings: &'a Settings,
    pub observed: Observed,
}

#[derive(Default)]
pub struct Observed {
    /// Those of [`Observed::wanted`] that exist.
    pub objects: BTreeMap<ObjectId, Live>,
    /// On OpenShift, the ConfigMap with the authority of the Routes' certificate.
    pub ingress_authority: Option<Live>,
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
        let live = |manifest: Manifest| {
            (
                manifest.id.clone(),
                Live::new(manifest.id.kind, manifest.body),
            )
        };
        let holding = |ObjectId { kind, name }, key: &str| {
            let text = if kind == kinds::SECRET {
                ""
            } else {
                "# placeholder"
            };
            live(Manifest::with_data(
                kind,
                &name,
                &[(key.into(), text.into())].into(),
            ))
        };
        let bundles = config
            .references()
            .chain([kinds::CONFIG_MAP.named(CLUSTER_BUNDLE)]);
        let mut objects: BTreeMap<_, _> = bundles.map(|id| holding(id, BUNDLE_ENTRY)).collect();
        objects.extend(config.mirror().map(|id| holding(id, REGISTRIES_ENTRY)));
        objects.extend(config.servers().iter().map(|Server { name, .. }| {
            let host = format!("{name}-{namespace}.apps.example");
            live(Route::new(name, name).host(&host).finish())
        }));
        let (_, authority) = holding(kinds::CONFIG_MAP.named(INGRESS_AUTHORITY), BUNDLE_ENTRY);
        Self {
            objects,
            ingress_authority: Some(authority),
            has_cert_manager: true,
            distribution: None,
        }
    }
}

impl Context<'_> {
    pub fn live(&self, id: &ObjectId) -> Option<&Live> {
        self.observed.objects.get(id)
    }

    /// The entries of a ConfigMap or Secret. Like assisted-service's hash, they leave out `binaryData`.
    pub fn entries(&self, id: &ObjectId) -> Option<Data> {
        let live = self.live(id)?;
        let (listed, mut entries) = (live.view::<Entries>().data.unwrap_or_default(), live.data());
        entries.retain(|key, _| listed.contains_key(key));
        Some(entries)
    }

    /// An entry of a ConfigMap. An empty one counts as absent.
    pub fn text(&self, id: &ObjectId, entry: &str) -> Option<String> {
        let text = self.live(id)?.view::<Entries>().data?.remove(entry)?;
        Some(text).filter(|text| !text.trim().is_empty())
    }

    /// The name under which machines reach `server`, once there is one.
    pub fn host(&self, server: Server) -> Option<String> {
        let host = if self.settings.is_openshift {
            let route: views::Route = self.live(&kinds::ROUTE.named(server.name))?.view();
            route.spec.host?
        } else if server == SERVICE {
            self.config
                .spec
                .ingress
                .as_ref()?
                .assisted_service_hostname
                .clone()
        } else {
            self.config
                .spec
                .ingress
                .as_ref()?
                .image_service_hostname
                .clone()
        };
        Some(host).filter(|host| !host.is_empty())
    }

    /// `None` on plain Kubernetes.
    pub fn tls_profile(&self) -> Result<Option<TlsProfile>, Blocked> {
        let id = kinds::API_SERVER.named(API_SERVER);
        let server: ApiServer = self.live(&id).map(Live::view).unwrap_or_default();
        let profile = &server.spec.tls_security_profile;
        let profile = self.settings.is_openshift.then(|| {
            let field = "spec.tlsSecurityProfile";
            TlsProfile::new(&hostplane_api::parse_at(profile, field)?, field)
        });
        profile
            .transpose()
            .map_err(|error| Reason::CONFIG.invalid(format!("{id}: {error}")))
    }
}

/// The components of an AgentServiceConfig, without a cluster.
pub fn preview(object: &Value, settings: &Settings) -> anyhow::Result<Vec<Component>> {
    let object: &Live = &Live::new(kinds::AGENT_SERVICE_CONFIG, object.clone());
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
        .map_err(|invalid| anyhow!("{invalid} ({})", invalid.reason.unwrap_or_default()))?
        .components)
}
