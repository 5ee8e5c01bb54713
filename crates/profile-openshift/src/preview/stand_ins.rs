//! What a cluster and a registry would supply.

use std::collections::{BTreeMap, BTreeSet};

use hostplane_api::views::Service;
use hostplane_control_plane::Settings;
use hostplane_control_plane::certificates::{CA, KUBELET_BUNDLE, ROOT};
use hostplane_engine::{Kind, Lister, Manifest, Object, ObjectId, Patch, hash, kinds};
use serde_json::{Value, json};

use crate::Environment;
use crate::config::{PULL_SECRET, feature_gate_config_map};
use crate::controller::watched_kinds;
use crate::plan::Plan;

pub const PLACEHOLDER: &str = "PLACEHOLDER";
const NO_GATES: &str = "status: {}";

/// The namespace of a control plane, and the tags of its release.
pub struct StandIns {
    pub objects: BTreeMap<ObjectId, Value>,
    /// Those that the management cluster has.
    pub kinds: Vec<&'static Kind>,
    pub tags: BTreeSet<String>,
}

impl Lister for StandIns {
    fn json_of(&self, id: &ObjectId) -> Option<Value> {
        self.objects.json_of(id)
    }

    fn json_of_all(&self, kind: &Kind) -> Vec<Value> {
        self.objects.json_of_all(kind)
    }

    fn serves(&self, kind: &Kind) -> bool {
        self.kinds.contains(&kind)
    }
}

impl StandIns {
    pub fn new(settings: &Settings, environment: &Environment) -> Self {
        let mut served = watched_kinds(settings, environment);
        // Only OpenShift has either.
        served.retain(|kind| *kind != kinds::IMAGE_STREAM || settings.has_routes);
        let mut stand_ins = Self {
            objects: BTreeMap::new(),
            kinds: served,
            // Every release has it, although a plan does not insist.
            tags: ["cluster-version-operator".into()].into(),
        };
        let users_bundle = kinds::CONFIG_MAP.named("trusted-ca-bundle-managed");
        let pull_secret = kinds::SECRET.named(PULL_SECRET);
        for (id, entry, text) in [
            (feature_gate_config_map(), "feature-gate.yaml", NO_GATES),
            (pull_secret, hostplane_api::PULL_SECRET_ENTRY, "{}"),
            (ROOT.id(), CA.certificate, PLACEHOLDER),
            (KUBELET_BUNDLE.id(), CA.certificate, PLACEHOLDER),
            (users_bundle, "ca-bundle.crt", PLACEHOLDER),
        ] {
            let data = [(entry.into(), text.into())].into();
            stand_ins.add(Manifest::with_data(id.kind, &id.name, &data));
        }
        stand_ins
    }

    /// Adds the images, addresses and generated objects that a plan asks for. Returns whether any was new.
    pub fn supply(&mut self, plan: &Plan) -> bool {
        let before = self.objects.len() + self.tags.len();
        self.tags.extend(plan.missing_images.iter().cloned());
        for object in plan
            .components
            .iter()
            .flat_map(|component| &component.objects)
        {
            let id = object.id();
            match object {
                Object::Manifest(planned) if id.kind == kinds::SERVICE => {
                    self.add(service(planned))
                }
                Object::Manifest(planned) if id.kind == kinds::ROUTE => self.add(route(planned)),
                Object::Manifest(_) => {}
                Object::Derived(_) | Object::Key(_) => self.add(Manifest::empty(id.kind, &id.name)),
            }
        }
        self.objects.len() + self.tags.len() > before
    }

    /// One that is there already stays.
    pub fn add(&mut self, object: Manifest) {
        self.objects.entry(object.id).or_insert(object.body);
    }
}

/// With an address of every sort. Each follows from the name, so no other Service moves it.
fn service(planned: &Manifest) -> Manifest {
    let name = &planned.id.name;
    let number = u32::from_str_radix(&hash::of_text(name), 16).unwrap_or_default();
    let ports = planned.view::<Service>().spec.ports;
    let port = ports.first().and_then(|port| port.node_port);
    let port = port.map_or(30_000 + number % 2_000, Into::into);
    let addresses = json!({
        "spec": { "clusterIP": format!("192.0.2.{}", 1 + number % 254), "ports": [{ "nodePort": port }] },
        "status": { "loadBalancer": { "ingress": [{ "hostname": format!("{name}.balancer.invalid") }] } },
    });
    Manifest::of(kinds::SERVICE, name, &planned.body).set(Patch::of(&addresses))
}

fn route(planned: &Manifest) -> Manifest {
    let name = &planned.id.name;
    let host = json!({ "host": format!("{name}.router.invalid") });
    Manifest::with_spec(kinds::ROUTE, name, &host).set(Patch::of(&planned.body))
}
