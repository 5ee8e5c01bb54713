//! What an OpenShift release image says of itself.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use crate::registry::error::parse_json;
use crate::registry::{Cause, Image, Selection};

pub const IMAGE_REFERENCES: &str = "release-manifests/image-references";
const BOOT_IMAGES: &str = "release-manifests/0000_50_installer_coreos-bootimages.yaml";
const VERSIONS: &str = "io.openshift.build.versions";
const MAX_MIB: u64 = 4;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Payload {
    pub version: String,
    /// From a tag's name to its image, with no mirror or override applied.
    pub images: BTreeMap<String, String>,
    /// Such as `kubernetes`. `release` is the version.
    pub component_versions: BTreeMap<String, String>,
    /// The CoreOS stream.
    pub boot_images: Value,
    /// Sorted, as Go names them. More than one makes a multi-architecture release.
    pub architectures: Vec<String>,
}

impl Payload {
    pub(crate) async fn read(image: Image) -> Result<Self, Cause> {
        let files = vec![IMAGE_REFERENCES.into(), BOOT_IMAGES.into()];
        let selection = Selection {
            files,
            trees: Vec::new(),
            max_mib: MAX_MIB,
        };
        let files = image
            .unpack(selection, BTreeMap::<String, Vec<u8>>::new())
            .await?;
        let file = |path| {
            files.get(path).ok_or_else(|| {
                Cause::Invalid(format!("it is no OpenShift release: it lacks {path}"))
            })
        };
        let ImageReferences {
            version,
            images,
            component_versions,
        } = ImageReferences::parse(file(IMAGE_REFERENCES)?)?;
        let boot_images = stream(file(BOOT_IMAGES)?)?;
        Ok(Self {
            version,
            images,
            component_versions,
            boot_images,
            architectures: image.architectures().await?,
        })
    }
}

/// The content of [`IMAGE_REFERENCES`].
pub struct ImageReferences {
    pub version: String,
    pub images: BTreeMap<String, String>,
    pub component_versions: BTreeMap<String, String>,
}

#[derive(Deserialize)]
struct ImageStream {
    metadata: Named,
    spec: Spec,
}

#[derive(Deserialize)]
struct Spec {
    tags: Option<Vec<Tag>>,
}

#[derive(Deserialize)]
struct Tag {
    name: String,
    annotations: Option<BTreeMap<String, String>>,
    from: Option<Named>,
}

#[derive(Deserialize)]
struct Named {
    name: String,
}

impl ImageReferences {
    pub fn parse(json: &[u8]) -> Result<Self, Cause> {
        let stream: ImageStream = parse_json(json, IMAGE_REFERENCES)?;
        let (mut images, mut component_versions) =
            (BTreeMap::new(), BTreeMap::<String, String>::new());
        for Tag {
            name,
            annotations,
            from,
        } in stream.spec.tags.unwrap_or_default()
        {
            let versions = annotations
                .and_then(|mut all| all.remove(VERSIONS))
                .unwrap_or_default();
            for (component, version) in versions
                .split(',')
                .filter_map(|pair| pair.trim().split_once('='))
            {
                // Images built on the client's inherit its label, which may then be out of date.
                if component == "kubectl" && !matches!(&*name, "cli" | "cli-artifacts") {
                    continue;
                }
                // A release may have two of `machine-os`. HyperShift reports the first in order of text.
                if component_versions
                    .get(component)
                    .is_none_or(|known| version < known.as_str())
                {
                    component_versions.insert(component.into(), version.into());
                }
            }
            images.extend(from.map(|from| (name, from.name)));
        }
        let version = stream.metadata.name;
        component_versions
            .entry("release".into())
            .or_insert_with(|| version.clone());
        Ok(Self {
            version,
            images,
            component_versions,
        })
    }
}

#[derive(Deserialize)]
struct BootImages<'a> {
    #[serde(borrow)]
    data: BootImagesData<'a>,
}

#[derive(Deserialize)]
struct BootImagesData<'a> {
    stream: &'a str,
}

fn stream(config_map: &[u8]) -> Result<Value, Cause> {
    let documents = hostplane_runtime::yaml::documents(&String::from_utf8_lossy(config_map))
        .unwrap_or_default();
    let json = documents
        .iter()
        .find_map(|document| Some(BootImages::deserialize(document).ok()?.data.stream));
    let json = json
        .ok_or_else(|| Cause::Invalid(format!("{BOOT_IMAGES} is no ConfigMap with a `stream`")))?;
    let stream = hostplane_runtime::json::object(json)
        .ok()
        .filter(|(_, is_cut)| !is_cut);
    stream.map(|(stream, _)| stream).ok_or_else(|| {
        Cause::Invalid("the stream of boot images is malformed, or too large".into())
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn versions_come_from_the_annotations_of_tags() {
        let tag = |name, versions| json!({ "name": name, "annotations": { VERSIONS: versions } });
        let tags = [
            tag("cli", "kubectl=1.34.1"),
            tag("tools", "kubectl=1.29.0"),
            tag("os", "machine-os=9.6.2, kubernetes=1.34.2"),
            tag("next-os", "machine-os=9.8.0"),
            json!({ "name": "pod", "annotations": null, "from": { "name": "a.io/pod:1" } }),
        ];
        let json =
            json!({ "metadata": { "name": "4.21.0" }, "spec": { "tags": tags } }).to_string();
        let parsed = ImageReferences::parse(json.as_bytes()).unwrap();
        let expected = json!({ "kubectl": "1.34.1", "kubernetes": "1.34.2", "machine-os": "9.6.2", "release": "4.21.0" });
        assert_eq!(json!(parsed.component_versions), expected);
        assert_eq!(json!(parsed.images), json!({ "pod": "a.io/pod:1" }));
    }
}
