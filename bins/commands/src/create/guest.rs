//! What a new Kubernetes cluster gets inside: add-ons, and the user's manifests.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use flate2::write::GzEncoder;
use hostplane_api::annotations::items;
use hostplane_api::guest::{ADD_ONS, FLANNEL, MANIFESTS, METRICS_SERVER};
use hostplane_engine::given::{MAX_MIB, Reader};
use hostplane_engine::object::Fields;
use hostplane_engine::{Data, Manifest, kinds};
use hostplane_release::Profile;
use hostplane_runtime::text;
use serde::Serialize;

use super::secrets::Referenced;
use crate::management::in_namespace;

/// A ConfigMap holds 1 MiB.
const MAX_BYTES: usize = 1_000_000;

#[derive(clap::Args)]
pub struct Guest {
    /// The pod network; with none, you bring your own [default: flannel]
    #[arg(long, value_name = "NAME")]
    cni: Option<Cni>,
    /// Run metrics-server, for `kubectl top` and the autoscaling of pods
    #[arg(long)]
    metrics_server: bool,
    /// Objects to keep applied in the cluster, as YAML or JSON; may be repeated
    #[arg(long, value_name = "FILE")]
    manifests: Vec<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Cni {
    Flannel,
    None,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Packed {
    binary_data: BTreeMap<String, String>,
}

impl Guest {
    /// The flags add to what `--annotation` has listed, and flannel is the default only without a list.
    pub fn annotated(
        &self,
        cluster: Manifest,
        release_image: &str,
        manifests: Option<&Referenced>,
    ) -> anyhow::Result<Manifest> {
        if Profile::of(release_image) == Profile::OpenShift {
            ensure!(
                self.cni.is_none() && !self.metrics_server && manifests.is_none(),
                "--cni, --metrics-server and --manifests are for Kubernetes, and not for OpenShift"
            );
            return Ok(cluster);
        }
        let has_list = cluster.body.annotation(ADD_ONS).is_some();
        let has_flannel = self.cni.map_or(!has_list, |cni| cni == Cni::Flannel);
        let additions = [
            (ADD_ONS, has_flannel.then_some(FLANNEL)),
            (ADD_ONS, self.metrics_server.then_some(METRICS_SERVER)),
            (
                MANIFESTS,
                manifests.map(|object| object.manifest.id.name.as_str()),
            ),
        ];
        Ok(additions.into_iter().fold(cluster, |cluster, (key, item)| {
            let Some(item) = item else { return cluster };
            let others = items(cluster.body.annotation(key).unwrap_or_default());
            let list =
                Vec::from_iter(others.filter(|other| *other != item).chain([item])).join(",");
            cluster.annotation(key, &list)
        }))
    }

    /// It has an entry for each file. They stay text, which can be edited, unless they do not fit.
    pub fn config_map(&self, namespace: &str, cluster: &str) -> anyhow::Result<Option<Referenced>> {
        if self.manifests.is_empty() {
            return Ok(None);
        }
        let (mut reader, mut data) = (Reader::default(), Data::new());
        for path in &self.manifests {
            add_file(&mut reader, &mut data, path)
                .with_context(|| format!("--manifests {}", path.display()))?;
        }
        let name = format!("{cluster}-manifests");
        let manifest = if fits(&data) {
            Manifest::with_data(kinds::CONFIG_MAP, &name, &data)
        } else {
            let packed =
                |(entry, file): (String, Vec<u8>)| Ok((format!("{entry}.gz"), gzip(&file)?));
            data = data
                .into_iter()
                .map(packed)
                .collect::<anyhow::Result<_>>()?;
            ensure!(
                fits(&data),
                "--manifests: even compressed, the files exceed a ConfigMap; name several in the annotation {MANIFESTS}"
            );
            let encoded =
                |(entry, file): (&String, _)| (entry.clone(), BASE64_STANDARD.encode(file));
            let binary_data = data.iter().map(encoded).collect();
            Manifest::of(kinds::CONFIG_MAP, &name, &Packed { binary_data })
        };
        Ok(Some(Referenced::new(
            in_namespace(manifest, namespace),
            data,
        )))
    }
}

fn add_file(reader: &mut Reader, data: &mut Data, path: &Path) -> anyhow::Result<()> {
    let text = text::read(File::open(path)?, MAX_MIB << 10)?;
    ensure!(
        !reader.objects(text.as_bytes())?.is_empty(),
        "it holds no object"
    );
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let entry = name.replace(
        |c: char| !c.is_ascii_alphanumeric() && !"-_.".contains(c),
        "-",
    );
    ensure!(
        data.insert(entry, text.into()).is_none(),
        "another file has the same name"
    );
    Ok(())
}

fn fits(data: &Data) -> bool {
    data.values().map(Vec::len).sum::<usize>() <= MAX_BYTES
}

fn gzip(file: &[u8]) -> std::io::Result<Vec<u8>> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::best());
    encoder.write_all(file)?;
    encoder.finish()
}
