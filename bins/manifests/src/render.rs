use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, ensure};
use hostplane_control_plane::{Config, Observed, Settings, plan};
use hostplane_reconcile::object::Fields;
use hostplane_reconcile::{Object, kinds};
use hostplane_release::{Overrides, Reference};
use hostplane_runtime::flags::Pairs;
use hostplane_runtime::{print, yaml};
use serde_json::Value;

const MAX_FILE_MIB: u64 = 16;

/// Print the objects for a HostedControlPlane, without its secrets and without a cluster
#[derive(clap::Args)]
pub struct Flags {
    /// YAML or JSON with one or more HostedControlPlanes; - for stdin
    file: PathBuf,
    /// The namespace of a HostedControlPlane that names none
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
}

pub fn run(flags: Flags) -> anyhow::Result<()> {
    let output = render_file(&flags).with_context(|| flags.file.display().to_string())?;
    print(output.as_bytes())
}

fn render_file(flags: &Flags) -> anyhow::Result<String> {
    let images = Pairs::merge(&flags.image_overrides);
    let overrides = Overrides { images, registries: Pairs::merge(&flags.registry_overrides) };
    let settings = Settings { overrides, has_routes: true, ..Settings::new(flags.image.to_string()) };
    let mut control_planes = Vec::new();
    collect_control_planes(yaml::documents(&read(&flags.file)?)?, &mut control_planes);
    ensure!(!control_planes.is_empty(), "it holds no object of kind {}", kinds::CONTROL_PLANE.name);

    let rendered = control_planes.into_iter().map(|mut object| {
        let expected = kinds::CONTROL_PLANE.api_version();
        ensure!(object["apiVersion"] == expected, "apiVersion: expected {expected}");
        ensure!(!object.name().is_empty(), "metadata.name: expected a name");
        if object["metadata"]["namespace"].is_null() {
            object["metadata"]["namespace"] = flags.namespace.as_str().into();
        }
        render(&object, &settings).with_context(|| format!("{} {}", kinds::CONTROL_PLANE.name, object.name()))
    });
    rendered.collect()
}

fn read(path: &Path) -> anyhow::Result<String> {
    let source: Box<dyn Read> =
        if path == "-" { Box::new(std::io::stdin()) } else { Box::new(File::open(path)?) };
    let limit = MAX_FILE_MIB << 20;
    let mut bytes = Vec::new();
    let size = source.take(limit + 1).read_to_end(&mut bytes)?;
    ensure!(size as u64 <= limit, "it is larger than {MAX_FILE_MIB} MiB");
    decode(bytes)
}

/// UTF-8, or UTF-16 with a byte-order mark, which is how Windows PowerShell saves output.
fn decode(bytes: Vec<u8>) -> anyhow::Result<String> {
    let (unit, rest): (fn([u8; 2]) -> u16, _) = match &bytes[..] {
        [0xff, 0xfe, rest @ ..] => (u16::from_le_bytes, rest),
        [0xfe, 0xff, rest @ ..] => (u16::from_be_bytes, rest),
        _ => {
            return String::from_utf8(bytes)
                .map_err(|error| anyhow!("it is not UTF-8: {}", error.utf8_error()));
        }
    };
    let (pairs, odd_byte) = rest.as_chunks();
    let text = String::from_utf16(&pairs.iter().copied().map(unit).collect::<Vec<_>>());
    text.ok().filter(|_| odd_byte.is_empty()).context("it is not valid UTF-16")
}

fn collect_control_planes(documents: Vec<Value>, found: &mut Vec<Value>) {
    for mut document in documents {
        if document["kind"].text().ends_with("List") {
            document = document["items"].take();
        }
        match document {
            Value::Array(items) => collect_control_planes(items, found),
            object if object["kind"] == kinds::CONTROL_PLANE.name => found.push(object),
            _ => {}
        }
    }
}

fn render(object: &Value, settings: &Settings) -> anyhow::Result<String> {
    let config = Config::new(object, settings)?;
    let mut output = String::new();
    for component in plan(&config, &Observed::default())? {
        let needs: Vec<_> = component.needs.iter().map(|name| name.0).collect();
        let after = if needs.is_empty() { String::new() } else { format!(", after {}", needs.join(" and ")) };
        output += &format!("# Component {}{after}\n", component.name);
        let mut bodies = Vec::new();
        for object in component.objects {
            match object {
                Object::Plain(mut plain) => {
                    plain.body["metadata"]["namespace"] = config.namespace.as_str().into();
                    bodies.push(plain.body);
                }
                Object::Key(key) => output += &format!("#   generated once: {}\n", key.id),
                Object::Derived(derived) => output += &format!("#   generated: {}\n", derived.id),
            }
        }
        output += &yaml::to_stream(&bodies)?;
    }
    Ok(output)
}
