//! The guest's objects named `cluster`, and the two that are its administrator's to set.

use hostplane_api::control_plane::Empty;
use hostplane_engine::patch::{merge, replacing};
use hostplane_engine::{Blocked, Desired, Kind, Manifest, Patch, to_json};
use hostplane_profile_openshift::shared::global_config::{self, ROLE_LABEL};
use hostplane_runtime::yaml;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::desired::{DesiredExt, files, singleton};
use super::input::{Guest, fields_of};
use super::output::{Location, Plan};
use crate::kinds;
use crate::names::SYSTEM_NAMESPACE;
use crate::openshift::api::{ManagementState, OperatorSpec};
use crate::views::{WithSpec, WithStatus};

/// The Proxy's spec came from the HostedCluster, and goes when it goes from there.
const PROXY_IS_OURS: &str = "hypershift.io/hosted-cluster-proxy-config";

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Written {
    configuration: Sections,
}

/// Of `spec.configuration`. They go into the guest as the user wrote them.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Sections {
    api_server: Value,
    authentication: Value,
    image: Value,
    ingress: Value,
    proxy: Value,
    network: Option<NetworkLimits>,
}

/// The two fields of the Network's spec that the user's section sets.
#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
struct NetworkLimits {
    #[serde(rename = "externalIP")]
    external_ip: Value,
    service_node_port_range: Value,
}

/// An object that the profile builds for the control plane too.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Built {
    spec: Value,
    status: Value,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct AuthenticationSpec<'a> {
    service_account_issuer: &'a str,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct IngressSpec {
    domain: String,
    load_balancer: IngressLoadBalancer,
}

#[derive(Serialize)]
struct IngressLoadBalancer {
    platform: Empty,
}

pub fn plan(guest: &Guest, plan: &mut Plan) -> anyhow::Result<()> {
    let mut given = guest
        .control_plane
        .view::<WithSpec<Written>>()
        .spec
        .configuration;
    // Go writes it even when it is unset, and a guest knows it only behind a feature gate.
    if let Some(mode) = given
        .image
        .get_mut("imageStreamImportMode")
        .filter(|mode| *mode == "")
    {
        mode.take();
    }
    let installed = yaml::to_string(&to_json(&global_config::install_config(guest)))?;
    let issuer = AuthenticationSpec {
        service_account_issuer: &guest.spec.issuer_url,
    };
    let mirrors = global_config::mirror_set(guest).map(|set| fields_of::<Built>(&set).spec);
    let manual = OperatorSpec {
        credentials_mode: Some("Manual"),
        ..Default::default()
    };
    plan.extend([
        copied(kinds::API_SERVER, given.api_server, &Empty {}),
        copied(kinds::AUTHENTICATION, given.authentication, &issuer),
        copied(kinds::IMAGE, given.image, &Empty {}),
        ingress(guest, given.ingress),
        singleton(kinds::DNS).spec(&fields_of::<Built>(&global_config::dns(guest)).spec),
        network(guest, given.network),
        singleton(kinds::MIRROR_SET)
            .label(ROLE_LABEL, "worker")
            .exactly("spec", &mirrors.unwrap_or_else(|| to_json(&Empty {}))),
        singleton(kinds::CLOUD_CREDENTIAL)
            .spec(&manual)
            .default_spec(&OperatorSpec::in_state(ManagementState::Managed)),
    ]);
    let entries = [("install-config", installed.as_bytes())];
    plan.add_in(
        SYSTEM_NAMESPACE,
        files(kinds::CONFIG_MAP, "cluster-config-v1", &entries),
    );
    plan.add(proxy(guest, &given.proxy));

    if guest.addresses.api_server.host.is_empty() {
        return Err(Blocked::waiting("status.controlPlaneEndpoint").into());
    }
    let Built { spec, status } = fields_of(&global_config::infrastructure(guest));
    plan.add(singleton(kinds::INFRASTRUCTURE).spec(&spec).status(&status));
    Ok(())
}

/// The user's section with our own fields. What the HostedCluster leaves unset stays as it is.
fn copied(kind: &'static Kind, mut section: Value, own: &impl Serialize) -> Desired {
    if section.is_null() {
        return singleton(kind).spec(own);
    }
    merge(&mut section, to_json(own));
    singleton(kind).exactly("spec", &section)
}

fn ingress(guest: &Guest, section: Value) -> Desired {
    let named = guest
        .spec
        .configuration
        .ingress
        .as_ref()
        .map(|ingress| ingress.domain.clone());
    let own = IngressSpec {
        domain: named
            .filter(|domain| !domain.is_empty())
            .unwrap_or_else(|| guest.ingress_domain()),
        load_balancer: IngressLoadBalancer { platform: Empty {} },
    };
    // A domain cannot change under the routers, so it outlasts the section that named it.
    match section.is_null() {
        true => singleton(kinds::INGRESS).default_spec(&own),
        false => copied(kinds::INGRESS, section, &own),
    }
}

fn network(guest: &Guest, given: Option<NetworkLimits>) -> Desired {
    let Built { spec, status } = fields_of(&global_config::network(guest));
    // This kind's status is an ordinary field.
    let desired = singleton(kinds::NETWORK)
        .spec(&spec)
        .defaults(Patch::of(&WithStatus { status }));
    let Some(given) = given else { return desired };
    let live: NetworkLimits = guest.singleton_spec(kinds::NETWORK);
    desired.always(Patch::new().spec(&NetworkLimits {
        external_ip: replacing(&given.external_ip, &live.external_ip),
        service_node_port_range: given.service_node_port_range,
    }))
}

fn proxy(guest: &Guest, section: &Value) -> Desired {
    let (desired, live) = (singleton(kinds::PROXY), guest.singleton(kinds::PROXY));
    if !section.is_null() {
        desired
            .annotation(PROXY_IS_OURS, "true")
            .exactly("spec", section)
    } else if live.is_some_and(|live| live.annotation(PROXY_IS_OURS).is_some()) {
        desired
            .always(Patch::new().annotation(PROXY_IS_OURS, None))
            .exactly("spec", &Empty {})
    } else {
        desired
    }
}

/// The control plane's programs cannot read the guest's objects before they start, so they get copies.
pub fn observed(guest: &Guest, plan: &mut Plan) -> anyhow::Result<()> {
    for kind in [kinds::BUILD, kinds::PROJECT] {
        let name = format!("observed-config-{}", kind.name.to_lowercase());
        let desired = match guest.singleton(kind) {
            None => Desired::absent(kinds::CONFIG_MAP.named(name)),
            Some(live) => {
                let copy = Manifest::with_spec(kind, "cluster", &live.view::<Built>().spec);
                let text = yaml::to_string(&copy.body)?;
                files(kinds::CONFIG_MAP, &name, &[("config", text.as_bytes())])
                    .at_creation(Patch::new().owners(&[guest.control_plane.as_controller()]))
            }
        };
        plan.add_at(Location::Management, guest.namespace, desired);
    }
    Ok(())
}
