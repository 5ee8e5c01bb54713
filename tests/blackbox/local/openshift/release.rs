//! A release of the programs in a folder, with stand-ins for what it lacks, in a local cluster's registry.

use std::collections::BTreeMap;
use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;

use hostplane_runtime::{libraries, links};
use serde_json::{Value, json};

use crate::local::cluster::{Cluster, names_in};
use crate::support::openshift::{TAGS, VERSION};
use crate::support::process::{tool, tools_bin};
use crate::support::registry::Registry;
use crate::support::{HOSTPLANE, project_file, stdout_of};

/// A second way into the local registry, since HyperShift speaks only HTTPS.
pub const HOST: &str = "10.250.0.1:5443";
/// One for all images, so that they share their layers.
const REPOSITORY: &str = "openshift";
/// Beside those that our operator asks for.
const FURTHER_TAGS: &str = "baremetal-runtimecfg cluster-capi-controllers keepalived-ipfailover oauth-proxy \
    rhel-coreos rhel-coreos-extensions";
/// The manifests of the absent operators would bring these.
const NAMESPACES: &str = "cloud-network-config-controller config config-managed image-registry ingress-operator \
    kube-apiserver-operator marketplace monitoring operator-lifecycle-manager";
const TRUST_STORES: [&str; 3] = [
    "etc/ssl/certs/ca-certificates.crt",
    "etc/pki/tls/certs/ca-bundle.crt",
    "etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
];

pub struct Release {
    pub image: String,
    /// HyperShift's operators.
    pub original: String,
    /// The same with Hostplane on top, as the Containerfile's `overlay` makes it.
    pub overlay: String,
    /// For the components without a program.
    pub idle: String,
}

struct Builder {
    registry: Registry,
    /// Debian, which trusts the local cluster's authority.
    base: [Value; 2],
}

/// A layer in the making.
struct Root(tempfile::TempDir);

impl Release {
    pub fn push(local: &Cluster, folder: &Path) -> Self {
        let builder = Builder::new(local);
        let idle = builder.image("idle", &[], "true");
        let tags = TAGS
            .split_whitespace()
            .chain(FURTHER_TAGS.split_whitespace());
        let mut images = BTreeMap::from_iter(tags.map(|tag| (tag.to_owned(), idle.clone())));
        for (tag, root) in stand_ins() {
            images.insert(
                tag.into(),
                builder.image(tag, &[&builder.layer(root.path())], tag),
            );
        }
        let (payload, mut layers) = (Root::new(), BTreeMap::new());
        for tag in names_in(folder) {
            let (layer, manifests) = (
                builder.layer(&folder.join(&tag)),
                folder.join(&tag).join("manifests"),
            );
            let program = if tag == "hypershift" {
                links::CONTROL_PLANE_OPERATOR
            } else {
                &tag
            };
            images.insert(tag.clone(), builder.image(&tag, &[&layer], program));
            // A release is built on that operator's image, which has its manifests in place.
            if manifests.exists() && tag != "cluster-version-operator" {
                for name in names_in(&manifests) {
                    payload.copy(&format!("release-manifests/{name}"), &manifests.join(&name));
                }
            }
            layers.insert(tag, layer);
        }

        let ours = Root::new();
        ours.copy("usr/bin/hostplane", Path::new(HOSTPLANE));
        for name in links::NAMES {
            symlink("hostplane", ours.path().join("usr/bin").join(name)).unwrap();
        }
        let ours = [&layers["hypershift"], &builder.layer(ours.path())];
        let overlay = builder.image("overlay", &ours, links::CONTROL_PLANE_OPERATOR);
        let tunnel = "apiserver-network-proxy";
        images.insert(tunnel.into(), builder.image(tunnel, &ours, "proxy-server"));

        describe(&payload, &images);
        let top = [
            &layers["cluster-version-operator"],
            &builder.layer(payload.path()),
        ];
        builder.image(VERSION, &top, "cluster-version-operator");
        Self {
            image: format!("{HOST}/{REPOSITORY}:{VERSION}"),
            original: images["hypershift"].clone(),
            overlay,
            idle,
        }
    }
}

fn describe(payload: &Root, images: &BTreeMap<String, String>) {
    let annotations = json!({ "io.openshift.build.versions": "kubernetes=1.34.3" });
    let tag = |(name, image)| json!({ "name": name, "annotations": annotations, "from": { "kind": "DockerImage", "name": image } });
    let references = json!({
        "apiVersion": "image.openshift.io/v1",
        "kind": "ImageStream",
        "metadata": { "name": VERSION },
        "spec": { "tags": Vec::from_iter(images.iter().map(tag)) },
    });
    let boot_images = json!({
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": { "name": "coreos-bootimages", "namespace": "openshift-machine-config-operator" },
        "data": { "stream": "{}" },
    });
    for (name, content) in [
        ("image-references", references),
        (
            "release-metadata",
            json!({ "kind": "cincinnati-metadata-v0", "version": VERSION }),
        ),
        ("0000_50_installer_coreos-bootimages.yaml", boot_images),
    ] {
        payload.write(&format!("release-manifests/{name}"), &content.to_string());
    }
    for name in NAMESPACES.split_whitespace() {
        let annotations = json!({ "include.release.openshift.io/ibm-cloud-managed": "true" });
        let metadata = json!({ "name": format!("openshift-{name}"), "annotations": annotations });
        let namespace = json!({ "apiVersion": "v1", "kind": "Namespace", "metadata": metadata });
        let path = format!("release-manifests/0000_02_{name}_namespace.yaml");
        payload.write(&path, &namespace.to_string());
    }
}

fn stand_ins() -> [(&'static str, Root); 3] {
    let found = |name| PathBuf::from(tool(name).get_program());
    let [hyperkube, cli, router] = [(); 3].map(|()| Root::new());
    hyperkube.write("usr/bin/hyperkube", include_str!("hyperkube.py"));
    for name in [
        "kube-apiserver",
        "kube-controller-manager",
        "kube-scheduler",
    ] {
        hyperkube.copy(&format!("usr/bin/{name}"), &found(name));
    }
    cli.copy("usr/bin/oc", &found("kubectl"));
    cli.write("usr/bin/nslookup", "#!/bin/sh\nexec getent hosts \"$1\"\n");
    router.copy("usr/bin/haproxy", &found("haproxy"));
    let needs = libraries::needed_by(&found("haproxy")).unwrap().unwrap();
    for (name, library) in needs.libraries {
        router.copy(&format!("usr/lib/{name}"), &library);
    }
    [
        ("hyperkube", hyperkube),
        ("cli", cli),
        ("haproxy-router", router),
    ]
}

impl Builder {
    fn new(local: &Cluster) -> Self {
        let (registry, trust) = (Registry::over(local.dir.join("registry")), Root::new());
        for path in TRUST_STORES {
            trust.copy(path, &local.dir.join("pki/ca.crt"));
        }
        // HyperShift does not find it under Debian's name, which begins with `./`.
        trust.write("usr/lib/os-release", "ID=debian\nVERSION_ID=\"12\"\n");
        let base = [
            registry.push_layer(REPOSITORY, &tools_bin().with_file_name("machine.tar")),
            layer(&registry, trust.path()),
        ];
        Self { registry, base }
    }

    fn layer(&self, root: &Path) -> Value {
        layer(&self.registry, root)
    }

    /// Every image has the labels by which the parent operator judges a control-plane-operator.
    fn image(&self, tag: &str, layers: &[&Value], program: &str) -> String {
        let labels = fs::read_to_string(project_file("images/overlay/labels")).unwrap();
        let labels = Value::from_iter(labels.lines().map(|label| (label, "true")));
        let config = json!({ "Entrypoint": [links::path(program)], "Env": ["PATH=/usr/bin:/usr/sbin"], "Labels": labels });
        let layers = Vec::from_iter(self.base.iter().chain(layers.iter().copied()));
        let pinned = self
            .registry
            .push_runnable(&format!("{REPOSITORY}:{tag}"), &layers, &config);
        format!("{HOST}/{pinned}")
    }
}

fn layer(registry: &Registry, root: &Path) -> Value {
    let tar = tempfile::NamedTempFile::new().unwrap();
    let same_each_time = [
        "--sort=name",
        "--mtime=@0",
        "--owner=0",
        "--group=0",
        "--mode=a+rX",
    ];
    let mut command = Command::new("tar");
    command.arg("-cf").arg(tar.path()).args(same_each_time);
    stdout_of(command.arg("-C").arg(root).args(names_in(root)));
    registry.push_layer(REPOSITORY, tar.path())
}

impl Root {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn path(&self) -> &Path {
        self.0.path()
    }

    fn copy(&self, path: &str, source: &Path) {
        fs::copy(source, self.place(path)).unwrap();
    }

    fn write(&self, path: &str, text: &str) {
        fs::write(self.place(path), text).unwrap();
        fs::set_permissions(self.place(path), Permissions::from_mode(0o755)).unwrap();
    }

    fn place(&self, path: &str) -> PathBuf {
        let place = self.path().join(path);
        fs::create_dir_all(place.parent().unwrap()).unwrap();
        place
    }
}
