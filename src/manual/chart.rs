//! Keeps the Helm chart's copy of `deploy/` current. A chart can read no file outside its folder,
//! and Flux drops symbolic links.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use hostplane_runtime::yaml;

use super::{UPDATE, files_below, is_updating, root};

const CHART: &str = "deploy/helm/hostplane";

fn document(path: &Path) -> serde_json::Value {
    let text = fs::read_to_string(path).unwrap();
    yaml::documents(&text).unwrap().remove(0)
}

/// The files that Kustomize reads as the resources of `folder`.
fn resources(folder: &Path) -> Vec<PathBuf> {
    let kustomization = document(&folder.join("kustomization.yaml"));
    let names = kustomization["resources"].as_array().unwrap().iter();
    let paths = names.map(|name| folder.join(name.as_str().unwrap()).canonicalize().unwrap());
    let files = |path: PathBuf| match path.is_dir() {
        true => resources(&path),
        false => vec![path],
    };
    paths.flat_map(files).collect()
}

/// The content of each file that the chart must have, by its path.
fn copies(files: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let deploy = root().join("deploy").canonicalize().unwrap();
    let mut monitoring = resources(&deploy.join("monitoring"));
    monitoring.push(deploy.join("monitoring/dashboard.json"));
    let installed = resources(&deploy).into_iter().map(|path| ("install", path));
    let copy = |(folder, source): (&str, PathBuf)| {
        let name = source.strip_prefix(&deploy).unwrap();
        (files.join(folder).join(name), fs::read(&source).unwrap())
    };
    let monitoring = monitoring.into_iter().map(|path| ("", path));
    installed.chain(monitoring).map(copy).collect()
}

#[test]
fn the_chart_has_a_copy_of_every_manifest_and_no_other() {
    let files = root().join(CHART).join("files");
    let wanted = copies(&files);
    if is_updating() {
        let _ = fs::remove_dir_all(&files);
        for (path, content) in &wanted {
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, content).unwrap();
        }
    }
    let stored = ["yaml", "json"].map(|ending| files_below(&files, ending));
    let stored = (stored.into_iter().flatten()).map(|path| (path.clone(), fs::read(path).unwrap()));
    assert!(
        BTreeMap::from_iter(stored) == wanted,
        "{CHART}/files is out of date; run `{UPDATE}`"
    );
}

#[test]
fn the_chart_has_the_version_of_the_binary() {
    let chart = document(&root().join(CHART).join("Chart.yaml"));
    assert_eq!(chart["version"], env!("CARGO_PKG_VERSION"));
    assert_eq!(chart["appVersion"], env!("CARGO_PKG_VERSION"));
}
