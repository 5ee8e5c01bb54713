//! A guest for unit tests, planned without a cluster.

mod ownership;
mod snapshots;

use std::collections::BTreeMap;
use std::sync::Arc;

use hostplane_api::control_plane::Endpoint;
use hostplane_api::views;
use hostplane_control_plane::Settings;
use hostplane_engine::object::Fields;
use hostplane_engine::patch::merge;
use hostplane_engine::{Blocked, Kind, Live, ObjectId, Presence};
use hostplane_profile_openshift::Environment;
use hostplane_profile_openshift::shared::indexes::Index;
use hostplane_profile_openshift::shared::{Config, Found};
use hostplane_release::registry::{Payload, Pinned};
use serde_json::{Value, json};

use super::input::GuestLister;
use super::{Facts, Guest, Plan, PlannedObject};
use crate::kinds;
use crate::testing::without_kind;

type Objects = BTreeMap<ObjectId, Value>;

impl GuestLister for Objects {
    fn object(&self, _: &str, id: &ObjectId) -> Option<Live> {
        Some(Live::new(id.kind, self.get(id)?.clone()))
    }

    fn objects(&self, _: &str, kind: &'static Kind) -> Vec<Live> {
        let all = self.iter().filter(|(id, _)| id.kind == kind);
        all.map(|(_, object)| Live::new(kind, object.clone()))
            .collect()
    }
}

/// The usual cluster first, and then how each case differs from it.
fn cases() -> Vec<Value> {
    hostplane_runtime::yaml::documents(include_str!("cases.yaml")).unwrap()
}

fn by_id(objects: &Value) -> Objects {
    let known = || kinds::BUILT_IN.iter().chain(kinds::INSTALLED);
    let entry = |object: &Value| {
        let is_its = |kind: &&&Kind| {
            object["kind"] == kind.name
                && object["group"]
                    .as_str()
                    .is_none_or(|group| group == kind.group)
        };
        let kind = known().find(is_its).unwrap();
        (kind.named(object.name()), object.clone())
    };
    objects.items().iter().map(entry).collect()
}

struct Example {
    control_plane: Value,
    home: Objects,
    inside: Objects,
    is_managed_azure: bool,
    /// The API server's address, the release and the router are not known yet.
    is_early: bool,
    kubeadmin_hash: Option<String>,
}

impl Example {
    fn of_case(usual: &Value, case: &Value) -> Self {
        let (mut control_plane, is_early) = (usual["controlPlane"].clone(), case["early"] == true);
        if !case["controlPlane"].is_null() {
            merge(&mut control_plane, case["controlPlane"].clone());
        }
        let mut home = by_id(if is_early {
            &Value::Null
        } else {
            &usual["home"]
        });
        home.extend(by_id(&case["home"]));
        Self {
            control_plane,
            home,
            inside: by_id(&case["guest"]),
            is_managed_azure: case["managedAzure"] == true,
            is_early,
            kubeadmin_hash: (!is_early).then(|| "hash".into()),
        }
    }

    fn plan(&self) -> Plan {
        let control_plane: Live = Live::new(kinds::CONTROL_PLANE, self.control_plane.clone());
        let (settings, mut environment) = (Settings::new(String::new()), Environment::default());
        environment.is_managed_azure = self.is_managed_azure;
        let mut config =
            Config::unchecked(&control_plane, &settings, &environment, &self.home).unwrap();
        let at = |host: &str, port| Endpoint {
            host: host.into(),
            port,
        };
        if !self.is_early {
            config.addresses.api_server = at("api.test", 6443);
        }
        let ports = json!([{ "port": 80, "nodePort": 30080 }, { "port": 443, "nodePort": 30443 }]);
        let facts = Facts {
            root_ca: "root".into(),
            cluster_signer_ca: "signer".into(),
            tunnel: at("tunnel.test", 8091),
            oauth: at("fd00::7", 443),
            release_version: "4.21.3".into(),
            kubernetes_version: "1.34.2".into(),
            kubeadmin_hash: self.kubeadmin_hash.clone(),
            router_service: (!self.is_early)
                .then(|| views::read(&json!({ "spec": { "ports": ports } }))),
            new_client_secret: "random".into(),
            new_registry_secret: "random".into(),
            now: Default::default(),
        };
        let index = Index::Found {
            repository: "i.test/index".into(),
            tag: "v4.21".into(),
            digest: String::new(),
        };
        let (release, catalogs) = match self.is_early {
            true => (Err(Blocked::waiting("the registry")), Vec::new()),
            false => (Ok(release()), vec![index; 4]),
        };
        super::plan(&Guest {
            config: &config,
            control_plane: &control_plane,
            facts: &facts,
            inside: &self.inside,
            release,
            catalogs,
        })
    }
}

fn release() -> Found {
    let tags = [
        "apiserver-network-proxy",
        "azure-cloud-node-manager",
        "kubevirt-csi-driver",
        "csi-node-driver-registrar",
        "csi-livenessprobe",
    ];
    let images = tags.map(|tag| (tag.into(), format!("i.test/{tag}"))).into();
    Found {
        payload: Arc::new(Payload {
            images,
            ..Default::default()
        }),
        pinned: Arc::new(Pinned {
            name: String::new(),
            digest: String::new(),
        }),
    }
}

impl PlannedObject {
    fn is_unwanted(&self) -> bool {
        self.desired.presence == Presence::Absent
    }

    fn new_object(&self) -> Value {
        without_kind(self.desired.manifest())
    }

    fn change(&self, live: &Value) -> Option<Value> {
        self.desired
            .patch_for::<()>(&Live::new(self.desired.id.kind, live.clone()))
    }
}

impl Plan {
    /// The messages of what waits, or else of what has failed.
    fn messages(&self, is_waiting: bool) -> Vec<String> {
        let all = self.blocked.iter().zip(self.obstacles());
        let chosen = all.filter(|((_, why), _)| why.is_waiting() == is_waiting);
        chosen.map(|(_, part)| part.message).collect()
    }
}
