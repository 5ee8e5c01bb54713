//! The guest's objects named `cluster`, and the two that are its administrator's to set.

use hostplane_engine::Kind;
use hostplane_engine::object::{Fields, controller_reference};
use hostplane_runtime::yaml;
use serde_json::{Value, json};

use super::want::{merge, replacing};
use super::{Guest, Place, Plan, SYSTEM_NAMESPACE, Want, kinds};
use crate::component::{Planned, waiting};
use crate::global_config::{self, ROLE_LABEL};

/// The Proxy's spec came from the HostedCluster, and goes when it goes from there.
const PROXY_IS_OURS: &str = "hypershift.io/hosted-cluster-proxy-config";

pub fn plan(guest: &Guest, plan: &mut Plan) -> Planned {
    let given = |name: &str| &guest.field("configuration")[name];
    // What the HostedCluster leaves unset stays as it is.
    let copied = |kind: &'static Kind, name: &str, ours: Value| {
        let mut spec = given(name).clone();
        // Go writes it even when it is unset, and a guest knows it only behind a feature gate.
        if spec["imageStreamImportMode"] == "" {
            spec["imageStreamImportMode"] = Value::Null;
        }
        merge(&mut spec, ours);
        if given(name).is_null() {
            Want::singleton(kind).spec(spec)
        } else {
            Want::singleton(kind).exactly("spec", spec)
        }
    };
    let domain = Some(given("ingress")["domain"].text()).filter(|domain| !domain.is_empty());
    let ingress = json!({ "domain": domain.map_or_else(|| guest.ingress_domain(), Into::into), "loadBalancer": { "platform": {} } });
    // A domain cannot change under the routers, so it outlasts the section that named it.
    let ingress = match given("ingress").is_null() {
        true => Want::singleton(kinds::INGRESS).defaults(json!({ "spec": ingress })),
        false => copied(kinds::INGRESS, "ingress", ingress),
    };
    let mirrors = global_config::mirror_set(guest).map_or(json!({}), |mut set| set["spec"].take());
    let installed = yaml::to_string(&global_config::install_config(guest))?;
    plan.wants.extend([
        copied(kinds::API_SERVER, "apiServer", json!({})),
        copied(
            kinds::AUTHENTICATION,
            "authentication",
            json!({ "serviceAccountIssuer": guest.spec.issuer_url }),
        ),
        copied(kinds::IMAGE, "image", json!({})),
        ingress,
        Want::singleton(kinds::DNS).spec(global_config::dns(guest)["spec"].take()),
        network(guest, given("network")),
        Want::singleton(kinds::MIRROR_SET)
            .label(ROLE_LABEL, "worker")
            .exactly("spec", mirrors),
        Want::singleton(kinds::CLOUD_CREDENTIAL)
            .spec(json!({ "credentialsMode": "Manual" }))
            .defaults(json!({ "spec": { "managementState": "Managed" } })),
        Want::files(
            kinds::CONFIG_MAP,
            SYSTEM_NAMESPACE,
            "cluster-config-v1",
            &[("install-config", installed.as_bytes())],
        ),
        proxy(guest, given("proxy")),
    ]);

    if guest.addresses.api_server.host.is_empty() {
        return Err(waiting("status.controlPlaneEndpoint"));
    }
    let mut infrastructure = global_config::infrastructure(guest);
    plan.add(
        Want::singleton(kinds::INFRASTRUCTURE)
            .spec(infrastructure["spec"].take())
            .status(infrastructure["status"].take()),
    );
    Ok(())
}

fn network(guest: &Guest, given: &Value) -> Want {
    let (mut planned, live) = (
        global_config::network(guest),
        guest.singleton(kinds::NETWORK),
    );
    for field in ["externalIP", "serviceNodePortRange"]
        .into_iter()
        .filter(|_| !given.is_null())
    {
        planned["spec"][field] = replacing(&given[field], &live["spec"][field]);
    }
    // This kind's status is an ordinary field.
    Want::singleton(kinds::NETWORK)
        .spec(planned["spec"].take())
        .defaults(json!({ "status": planned["status"] }))
}

fn proxy(guest: &Guest, spec: &Value) -> Want {
    let want = Want::singleton(kinds::PROXY);
    if !spec.is_null() {
        want.annotate(PROXY_IS_OURS, "true")
            .exactly("spec", spec.clone())
    } else if guest
        .singleton(kinds::PROXY)
        .annotation(PROXY_IS_OURS)
        .is_some()
    {
        want.holding(json!({ "metadata": { "annotations": { PROXY_IS_OURS: null } } }))
            .exactly("spec", json!({}))
    } else {
        want
    }
}

/// The control plane's programs cannot read the guest's objects before they start, so they get copies.
pub fn observed(guest: &Guest, plan: &mut Plan) -> Planned {
    let owner = json!({ "metadata": { "ownerReferences": [controller_reference(kinds::CONTROL_PLANE, guest.object)] } });
    for kind in [kinds::BUILD, kinds::PROJECT] {
        let live = guest.singleton(kind);
        let copy = json!({ "apiVersion": kind.api_version(), "kind": kind.name, "metadata": { "name": "cluster" }, "spec": live["spec"] });
        let (name, text) = (
            format!("observed-config-{}", kind.name.to_lowercase()),
            yaml::to_string(&copy)?,
        );
        let want = Want::files(
            kinds::CONFIG_MAP,
            guest.namespace,
            &name,
            &[("config", text.as_bytes())],
        );
        plan.add(
            want.at(Place::Management)
                .first(owner.clone())
                .unwanted_if(live.is_null()),
        );
    }
    Ok(())
}
