use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use hostplane_control_plane::Settings;
use hostplane_engine::Blocked;
use hostplane_engine::object::Fields;
use hostplane_engine::{Component, Kind, Object, kinds};
use hostplane_profile_kubernetes::Config;
use hostplane_profile_kubernetes::Observed;
use hostplane_profile_kubernetes::plan;
use hostplane_release::{Overrides, Reference};
use hostplane_runtime::flags::Pairs;
use hostplane_runtime::{print, text, yaml};
use serde_json::Value;

const MAX_FILE_KIB: u64 = 16 << 10;
const KINDS: [&Kind; 2] = [kinds::CONTROL_PLANE, kinds::AGENT_SERVICE_CONFIG];

/// Print the objects for a HostedControlPlane or an AgentServiceConfig, without its secrets and without a cluster
#[derive(clap::Args)]
pub struct Flags {
    /// YAML or JSON with one or more of them; - for stdin
    file: PathBuf,
    /// The namespace of a HostedControlPlane that names none, and of the assisted installer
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
        "it holds no object of kind {} or {}",
        KINDS[0].name,
        KINDS[1].name
    );

    let rendered = objects.into_iter().map(|(kind, object)| {
        let expected = kind.api_version();
        ensure!(
            object["apiVersion"] == expected,
            "apiVersion: expected {expected}"
        );
        ensure!(!object.name().is_empty(), "metadata.name: expected a name");
        let id = kind.named(object.name());
        let text = if kind == kinds::CONTROL_PLANE {
            control_plane(object, flags)
        } else {
            installer(&object, flags)
        };
        text.with_context(|| id.to_string())
    });
    rendered.collect()
}

fn control_plane(mut object: Value, flags: &Flags) -> anyhow::Result<String> {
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
    if object["metadata"]["namespace"].is_null() {
        object["metadata"]["namespace"] = flags.namespace.as_str().into();
    }
    let config = Config::new(&object, &settings)?;
    let unused = config.unused_settings(&object);
    ensure!(unused.is_empty(), Blocked::from(unused));
    render(plan(&config, &Observed::default())?, &config.namespace)
}

fn installer(object: &Value, flags: &Flags) -> anyhow::Result<String> {
    let mut settings =
        hostplane_agent_service::Settings::from_environment(flags.namespace.clone())?;
    settings.is_openshift = flags.openshift;
    render(
        hostplane_agent_service::preview(object, &settings)?,
        &flags.namespace,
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

fn collect(documents: Vec<Value>, found: &mut Vec<(&'static Kind, Value)>) {
    for mut document in documents {
        if document["kind"].text().ends_with("List") {
            document = document["items"].take();
        }
        match document {
            Value::Array(items) => collect(items, found),
            object => found.extend(
                KINDS
                    .into_iter()
                    .find(|kind| object["kind"] == kind.name)
                    .zip(Some(object)),
            ),
        }
    }
}

fn render(components: Vec<Component>, namespace: &str) -> anyhow::Result<String> {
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
                Object::Manifest(mut manifest) => {
                    if manifest.id.kind.is_namespaced {
                        manifest.body["metadata"]["namespace"] = namespace.into();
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
