use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use hostplane_api::views::{self, ControlPlane};
use hostplane_control_plane::Settings;
use hostplane_engine::{Blocked, Component, Kind, Live, Manifest, Object, Patch, kinds};
use hostplane_profile_kubernetes::{Config, Observed, plan};
use hostplane_release::{Overrides, Profile, Reference};
use hostplane_runtime::flags::Pairs;
use hostplane_runtime::{print, text, yaml};
use serde::{Deserialize, Serialize};
use serde_json::Value;

const MAX_FILE_KIB: u64 = 16 << 10;
const KINDS: [&Kind; 3] = [
    kinds::CONTROL_PLANE,
    kinds::HOSTED_CLUSTER,
    kinds::AGENT_SERVICE_CONFIG,
];
const PLACEHOLDERS: &str = "\
# This is OpenShift. The images of its release, the addresses that the management cluster assigns, and what
# comes from other objects are placeholders, because no registry and no cluster was asked.
";

/// Print the objects for a HostedCluster, a HostedControlPlane or an AgentServiceConfig, without Secrets and without a cluster
#[derive(clap::Args)]
pub struct Flags {
    /// YAML or JSON with one or more of them; - for stdin
    file: PathBuf,
    /// The namespace of a cluster that names none, and of the assisted installer
    #[arg(long, short, default_value = "default")]
    namespace: String,
    /// Hostplane's own image
    #[arg(long, default_value = "hostplane:latest")]
    image: Reference,
    /// Replace the start of image references
    #[arg(long, value_name = "SOURCE=REPLACEMENT,...")]
    registry_overrides: Vec<Pairs>,
    /// Replace the images of components
    #[arg(long, value_name = "NAME=IMAGE,...")]
    image_overrides: Vec<Pairs>,
    /// For an AgentServiceConfig: the management cluster is OpenShift
    #[arg(long)]
    openshift: bool,
}

pub fn run(flags: Flags) -> anyhow::Result<()> {
    let output = render_file(&flags).with_context(|| flags.file.display().to_string())?;
    print(output.as_bytes())
}

fn render_file(flags: &Flags) -> anyhow::Result<String> {
    let mut objects = Vec::new();
    collect(yaml::documents(&read(&flags.file)?)?, &mut objects);
    ensure!(
        !objects.is_empty(),
        "it holds no object of kind {}, {} or {}",
        KINDS[0].name,
        KINDS[1].name,
        KINDS[2].name
    );

    let rendered = objects.iter().map(|object| {
        let expected = object.kind().api_version();
        ensure!(
            object.view::<Document>().api_version == expected,
            "{}: apiVersion: expected {expected}",
            object.id()
        );
        ensure!(!object.name().is_empty(), "metadata.name: expected a name");
        let text = match object.kind() {
            kinds::CONTROL_PLANE => control_plane(&with_namespace(object, flags), flags),
            kinds::HOSTED_CLUSTER => hosted_cluster(&with_namespace(object, flags), flags),
            _ => installer(object, flags),
        };
        text.with_context(|| object.id().to_string())
    });
    rendered.collect()
}

fn with_namespace(object: &Live, flags: &Flags) -> Live {
    let named = object.view::<Document>().metadata.namespace;
    let namespace = in_namespace(named.as_ref().unwrap_or(&flags.namespace));
    Live::new(
        object.kind(),
        Patch::of(object.json()).and(namespace).json().clone(),
    )
}

fn in_namespace(name: &str) -> Patch {
    let metadata = Metadata {
        namespace: Some(name.into()),
    };
    Patch::of(&Document {
        metadata,
        ..Document::default()
    })
}

fn hosted_cluster(object: &Live, flags: &Flags) -> anyhow::Result<String> {
    let derived = hostplane_hosted_cluster::preview(object.json())?;
    control_plane(&Live::new(kinds::CONTROL_PLANE, derived), flags)
}

fn control_plane(object: &Live, flags: &Flags) -> anyhow::Result<String> {
    let images = Pairs::merge(&flags.image_overrides);
    let overrides = Overrides {
        images,
        registries: Pairs::merge(&flags.registry_overrides),
    };
    let settings = Settings {
        overrides,
        has_routes: true,
        ..Settings::new(flags.image.to_string())
    };
    match Profile::of(object.view::<ControlPlane>().release_image()) {
        Profile::Kubernetes => kubernetes(object, &settings),
        Profile::OpenShift => openshift(object, &settings).map_err(|error| {
anyhow::anyhow!("{error:#} (the release is taken for OpenShift, since it is not REPOSITORY/kube-apiserver:vX.Y.Z)")
}),
    }
}

fn kubernetes(object: &Live, settings: &Settings) -> anyhow::Result<String> {
    let config = Config::new(object, settings)?;
    Blocked::unless_empty(config.unused_settings(object))?;
    render(
        plan(&config, &Observed::default())?,
        object.namespace(),
        |_| true,
    )
}

fn openshift(object: &Live, settings: &Settings) -> anyhow::Result<String> {
    let mut components = hostplane_profile_openshift::preview(object, settings)?;
    if let Some(blocked) = components.iter().find_map(|one| one.blocked.clone()) {
        return Err(blocked.into());
    }
    components.retain(|component| !component.objects.is_empty());
    // One of its Secrets would hold a made-up encryption key, which nobody must apply.
    let is_shown = |manifest: &Manifest| manifest.id.kind != kinds::SECRET;
    Ok(PLACEHOLDERS.to_owned() + &render(components, object.namespace(), is_shown)?)
}

fn installer(object: &Live, flags: &Flags) -> anyhow::Result<String> {
    let mut settings =
        hostplane_agent_service::Settings::from_environment(flags.namespace.clone())?;
    settings.is_openshift = flags.openshift;
    render(
        hostplane_agent_service::preview(object.json(), &settings)?,
        &flags.namespace,
        |_| true,
    )
}

fn read(path: &Path) -> anyhow::Result<String> {
    let source: Box<dyn Read> = if path == "-" {
        Box::new(std::io::stdin())
    } else {
        Box::new(File::open(path)?)
    };
    text::read(source, MAX_FILE_KIB)
}

/// An object in a file, or a list of them.
#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
struct Document {
    #[serde(skip_serializing)]
    api_version: String,
    #[serde(skip_serializing)]
    kind: String,
    #[serde(skip_serializing)]
    items: Value,
    metadata: Metadata,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
struct Metadata {
    namespace: Option<String>,
}

fn collect(documents: Vec<Value>, found: &mut Vec<Live>) {
    for document in documents {
        let Document {
            api_version,
            kind,
            items,
            ..
        } = views::read(&document);
        match if kind.ends_with("List") {
            items
        } else {
            document
        } {
            Value::Array(items) => collect(items, found),
            object => {
                let known = KINDS.into_iter().find(|known| known.name == kind);
                let is_misspelt = known.is_none()
                    && kind != kinds::NODE_POOL.name
                    && api_version == kinds::NODE_POOL.api_version();
                if is_misspelt {
                    eprintln!(
                        "Skipped an object of kind {kind:?}, which this command does not know"
                    );
                }
                found.extend(known.map(|kind| Live::new(kind, object)));
            }
        }
    }
}

/// An object that is not shown gets a comment, as those do that the operator generates.
fn render(
    components: Vec<Component>,
    namespace: &str,
    is_shown: fn(&Manifest) -> bool,
) -> anyhow::Result<String> {
    let mut output = String::new();
    for component in components {
        let needs: Vec<_> = component.needs.iter().map(|name| name.0).collect();
        let after = if needs.is_empty() {
            String::new()
        } else {
            format!(", after {}", needs.join(" and "))
        };
        output += &format!("# Component {}{after}\n", component.name);
        let mut bodies = Vec::new();
        for object in component.objects {
            match object {
                Object::Manifest(manifest) if !is_shown(&manifest) => {
                    output += &format!("#   not shown: {}\n", manifest.id)
                }
                Object::Manifest(mut manifest) => {
                    if manifest.id.kind.is_namespaced {
                        manifest.merge(in_namespace(namespace));
                    }
                    bodies.push(manifest.body);
                }
                Object::Key(key) => output += &format!("#   generated once: {}\n", key.id),
                Object::Derived(derived) => output += &format!("#   generated: {}\n", derived.id),
            }
        }
        output += &yaml::to_stream(&bodies)?;
    }
    Ok(output)
}
