//! The four default catalogs of operators, where they run in the control plane.

pub mod indexes;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use anyhow::{bail, ensure};
use hostplane_api::control_plane::LocalReference;
use hostplane_api::hypershift;
use hostplane_api::views;
use hostplane_control_plane::annotations::field;
use hostplane_engine::{Manifest, kinds};
use hostplane_objects::{Container, Probe, Service, Volume};
use serde::Deserialize;
use serde_json::{Value, json};

use self::indexes::Index;
use super::RESOLVE_NAMES;
use crate::component::{Declaration, Parts, Planned, waiting};
use crate::components::guest_operators::API_SERVERS;
use crate::config::Config;
use crate::context::Context;
use crate::workload::Workload;

const STREAM: &str = "catalogs";
const SERVER: &str = "registry";
const UNPACKER: &str = "extract-content";
const SOURCE_LABEL: &str = "olm.catalogSource";
pub const PORT: u16 = 50051;

pub struct Catalog {
    /// That of its Service, and of its CatalogSource in the guest.
    pub name: &'static str,
    pub repository: &'static str,
    memory: &'static str,
}

pub static ALL: [Catalog; 4] = [
    Catalog {
        name: "certified-operators",
        repository: "certified-operator-index",
        memory: "160Mi",
    },
    Catalog {
        name: "community-operators",
        repository: "community-operator-index",
        memory: "160Mi",
    },
    Catalog {
        name: "redhat-operators",
        repository: "redhat-operator-index",
        memory: "420Mi",
    },
    Catalog {
        name: "redhat-marketplace",
        repository: "redhat-marketplace-index",
        memory: "340Mi",
    },
];

pub const CERTIFIED: Declaration = declare("certified-operators-catalog", |cx, parts| {
    plan(0, cx, parts)
});
pub const COMMUNITY: Declaration = declare("community-operators-catalog", |cx, parts| {
    plan(1, cx, parts)
});
/// The ImageStream of all four counts as a part of this one.
pub const RED_HAT: Declaration =
    declare("redhat-operators-catalog", |cx, parts| plan(2, cx, parts));
pub const MARKETPLACE: Declaration =
    declare("redhat-marketplace-catalog", |cx, parts| plan(3, cx, parts));

const fn declare(name: &'static str, plan: fn(&Context, &mut Parts) -> Planned) -> Declaration {
    Declaration::new(name, plan)
        .after(API_SERVERS)
        .only_if(are_hosted)
}

pub fn are_placed_here(config: &Config) -> bool {
    config.spec.olm_catalog_placement.as_deref() != Some("guest")
}

pub fn are_hosted(config: &Config) -> bool {
    let hub = config.spec.configuration.operatorhub.as_ref();
    are_placed_here(config) && hub.is_none_or(|hub| hub.disable_all_default_sources != Some(true))
}

fn plan(position: usize, cx: &Context, parts: &mut Parts) -> Planned {
    let catalog = &ALL[position];
    let live = cx
        .live
        .get::<views::Workload>(&kinds::DEPLOYMENT.named(parts.name.0))
        .unwrap_or_default();
    let server = live.spec.template.spec.container(SERVER);
    let running = server.map(|server| server.image.as_str());
    let workload = if indexes::are_named(cx) {
        catalog.workload(cx, named_images(cx)?[position])
    } else if cx.live.serves(kinds::IMAGE_STREAM) {
        if parts.name == RED_HAT.name {
            parts.add(image_stream(cx)?);
        }
        // OpenShift writes each new image of the tag into the Deployment, and that must stand.
        let tag = format!("{STREAM}:{}", catalog.name);
        let workload = catalog.workload(cx, running.unwrap_or(&tag));
        workload.annotate_object("image.openshift.io/triggers", &triggers(&tag).to_string())
    } else {
        catalog.workload(cx, &found_image(cx, position, Naming::ByDigest, running)?)
    };
    let resolves_names = parts.name != MARKETPLACE.name;
    let workload = workload.when(resolves_names, |workload| {
        workload.annotate(RESOLVE_NAMES, "*")
    });
    parts.workload(workload.label("app", parts.name.0));
    parts.add(
        Service::cluster_ip(catalog.name)
            .select(SOURCE_LABEL, catalog.name)
            .port("grpc", PORT, PORT),
    );
    Ok(())
}

impl Catalog {
    pub fn annotation(&self) -> String {
        format!("{}{}-catalog-image", hypershift!(""), self.name)
    }

    /// The root is read-only, so the content is served from a copy, which a tool of the release makes.
    fn workload<'a>(&self, cx: &'a Context, image: &str) -> Workload<'a> {
        let (tools, content) = (Volume::empty("utilities"), Volume::empty("catalog-content"));
        let bring_tool = Container::new("extract-utilities", cx.image(super::IMAGE))
            .command("cp")
            .args("/bin/copy-content /utilities/copy-content")
            .mount(tools.clone(), "/utilities");
        let unpack = Container::new(UNPACKER, image)
            .command("/utilities/copy-content")
            .args("--catalog.from=/configs --catalog.to=/extracted-catalog/catalog")
            .args("--cache.from=/tmp/cache --cache.to=/extracted-catalog/cache")
            .mount(tools, "/utilities")
            .mount(content.clone(), "/extracted-catalog");
        let health = Probe::exec(&["grpc_health_probe", &format!("-addr=:{PORT}")]);
        let server = Container::new(SERVER, image)
            .command("/bin/opm")
            .args("serve /extracted-catalog/catalog --cache-dir=/extracted-catalog/cache")
            .port("grpc", PORT)
            .requests("10m", self.memory)
            .startup(health.clone().failures(15))
            .readiness(health.clone().after(5).timeout(5))
            .liveness(health.after(10))
            .mount(content, "/extracted-catalog");
        Workload::single(cx, server)
            .select_by(SOURCE_LABEL, self.name)
            .init(bring_tool)
            .init(unpack)
            .change_pod(|pod| pod.on_nodes_with("kubernetes.io/os", "linux"))
    }
}

/// A fault in one annotation holds up all four, so that they never come from two sources.
fn named_images<'a>(config: &Config<'a>) -> anyhow::Result<Vec<&'a str>> {
    let named = |catalog: &Catalog| {
        let key = catalog.annotation();
        let image = config.annotation(&key).unwrap_or_default();
        ensure!(
            !image.is_empty(),
            "{}: it is needed once another catalog's image is named",
            field(&key)
        );
        ensure!(
            image.contains("@sha256:"),
            "{}: {image:?} does not name an image by its digest",
            field(&key)
        );
        Ok(image)
    };
    ALL.iter().map(named).collect()
}

enum Naming {
    ByTag,
    ByDigest,
}

/// While the registry gives no answer, the `current` image stays.
fn found_image(
    cx: &Context,
    position: usize,
    naming: Naming,
    current: Option<&str>,
) -> anyhow::Result<String> {
    Ok(
        match (
            cx.lookups.catalogs.get(position).unwrap_or(&Index::Pending),
            current,
        ) {
            (
                Index::Found {
                    repository,
                    tag,
                    digest,
                },
                _,
            ) => match naming {
                Naming::ByTag => format!("{repository}:{tag}"),
                Naming::ByDigest => format!("{repository}@{digest}"),
            },
            (Index::Pending | Index::Unreachable(_), Some(current)) => current.into(),
            (Index::Pending, None) => {
                return Err(waiting(format!(
                    "the registry of {}",
                    ALL[position].repository
                )));
            }
            (Index::Unreachable(why) | Index::Absent(why), _) => bail!("{why}"),
        },
    )
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ImageStream {
    spec: Tags,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Tags {
    tags: Vec<Tag>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Tag {
    name: String,
    from: LocalReference,
}

/// OpenShift imports these tags again from time to time.
fn image_stream(cx: &Context) -> anyhow::Result<Manifest> {
    let live = cx
        .live
        .get::<ImageStream>(&kinds::IMAGE_STREAM.named(STREAM))
        .unwrap_or_default();
    // The API server returns the tags in the order of their names.
    let mut images = BTreeMap::new();
    for (position, Catalog { name, .. }) in ALL.iter().enumerate() {
        let current = live.spec.tags.iter().find(|tag| tag.name == *name);
        let current = current.and_then(|tag| tag.from.get());
        images.insert(name, found_image(cx, position, Naming::ByTag, current)?);
    }
    let tag = |(name, image)| {
        json!({
            "name": name,
            "from": { "kind": "DockerImage", "name": image },
            "referencePolicy": { "type": "Local" },
            "importPolicy": { "scheduled": true, "importMode": "PreserveOriginal" },
        })
    };
    let tags: Vec<_> = images.into_iter().map(tag).collect();
    let spec = json!({ "lookupPolicy": { "local": true }, "tags": tags });
    Ok(Manifest::with_spec(kinds::IMAGE_STREAM, STREAM, &spec))
}

fn triggers(tag: &str) -> Value {
    let trigger = |(list, container)| {
        let path = format!(r#"spec.template.spec.{list}[?(@.name=="{container}")].image"#);
        json!({ "from": { "kind": "ImageStreamTag", "name": tag }, "fieldPath": path })
    };
    [("initContainers", UNPACKER), ("containers", SERVER)]
        .into_iter()
        .map(trigger)
        .collect()
}
