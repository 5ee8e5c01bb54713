//! A real `docker-registry` on loopback, and images to push to it.

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::Child;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use flate2::Compression;
use flate2::write::GzEncoder;
use hostplane_pki::{Authority, Leaf, Usage};
use hostplane_release::registry::Digest;
use jiff::Timestamp;
use serde_json::{Value, json};
use tar::EntryType;

use super::process::{Process, free_port, tool};
use super::{stdout_of, wait_until};

/// Plain HTTP, and open to all.
pub static REGISTRY: LazyLock<Registry> = LazyLock::new(|| Registry::start(None, json!({})));

/// As Go names it.
pub const OWN_ARCHITECTURE: &str = if cfg!(target_arch = "aarch64") {
    "arm64"
} else {
    "amd64"
};

/// Its entries are written as given, however wrong.
#[derive(Clone, Default)]
pub struct Layer(Vec<u8>);

impl Layer {
    pub fn file(self, path: &str, content: impl AsRef<[u8]>) -> Self {
        self.entry(EntryType::Regular, path, "", content.as_ref())
    }

    pub fn link(self, kind: EntryType, path: &str, target: &str) -> Self {
        self.entry(kind, path, target, b"")
    }

    fn entry(mut self, kind: EntryType, path: &str, target: &str, content: &[u8]) -> Self {
        let mut header = tar::Header::new_gnu();
        header.as_old_mut().name[..path.len()].copy_from_slice(path.as_bytes());
        header.set_link_name_literal(target).unwrap();
        header.set_entry_type(kind);
        header.set_mode(0o755);
        header.set_size(content.len() as u64);
        header.set_cksum();
        self.0.extend([header.as_bytes(), content].concat());
        self.0.resize(self.0.len().next_multiple_of(512), 0);
        self
    }

    pub fn compressed(&self) -> Vec<u8> {
        let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
        encoder
            .write_all(&[&self.0[..], &[0; 1024]].concat())
            .unwrap();
        encoder.finish().unwrap()
    }
}

#[derive(Clone, Default)]
pub struct Image {
    /// The lowest first.
    pub layers: Vec<Layer>,
    pub labels: BTreeMap<String, String>,
    /// With none it is a plain image for this machine, and otherwise a list.
    pub architectures: Vec<&'static str>,
    /// OCI's media types in place of Docker's.
    pub oci: bool,
}

impl Image {
    pub fn of(layers: impl IntoIterator<Item = Layer>) -> Self {
        Self {
            layers: layers.into_iter().collect(),
            ..Self::default()
        }
    }

    pub fn labelled(labels: &[(&str, &str)]) -> Self {
        let labels = labels
            .iter()
            .map(|(name, value)| (name.to_string(), value.to_string()))
            .collect();
        Self {
            labels,
            ..Self::of([Layer::default().file("name", "stand-in")])
        }
    }
}

/// A stand-in for an OpenShift release.
#[derive(Clone)]
pub struct Release {
    pub version: String,
    /// By the name of their tag.
    pub components: BTreeMap<&'static str, Image>,
    pub stream: Value,
    /// As in [`Image`].
    pub architectures: Vec<&'static str>,
}

impl Release {
    /// `labels` are those of the `hypershift` image, and `stream` is the CoreOS stream.
    pub fn new(version: &str, labels: &[(&str, &str)], stream: &Value) -> Self {
        let others = [
            "haproxy-router",
            "machine-config-operator",
            "cluster-config-api",
        ];
        let mut components =
            BTreeMap::from(others.map(|name| (name, Image::labelled(&[("name", name)]))));
        components.insert("hypershift", Image::labelled(labels));
        Self {
            version: version.into(),
            components,
            stream: stream.clone(),
            architectures: Vec::new(),
        }
    }
}

pub struct Pushed {
    /// `HOST/PATH:TAG`.
    pub image: String,
    /// `HOST/PATH@DIGEST`.
    pub pinned: String,
    /// Of a release: each component's image, by digest.
    pub components: BTreeMap<&'static str, String>,
}

pub struct Registry {
    /// `127.0.0.1:PORT`.
    pub host: String,
    pub storage: PathBuf,
    pub process: Process,
    _guard: Child,
}

impl Registry {
    /// Another way in to the same images. `settings` are part of its configuration.
    pub fn front(&self, settings: Value) -> Self {
        Self::start(Some(self.storage.clone()), settings)
    }

    /// It writes to a folder that another registry serves.
    pub fn over(storage: PathBuf) -> Self {
        Self::start(Some(storage), json!({}))
    }

    /// A front with TLS, and a certificate for `name` from the new authority in `folder/ca.crt`.
    pub fn secure_front(&self, folder: &Path, name: &str) -> Self {
        let authority = Authority::generate("registry", "test", Timestamp::now()).unwrap();
        let leaf = Leaf::new("registry", "test", Usage::Server).for_hosts([name]);
        let own = authority
            .issue(&leaf, Duration::from_hours(24), Timestamp::now())
            .unwrap();
        let files = [
            ("ca.crt", &authority.credential().certificate),
            ("tls.crt", &own.certificate),
            ("tls.key", &own.key),
        ];
        files
            .into_iter()
            .for_each(|(name, pem)| fs::write(folder.join(name), pem).unwrap());
        self.front(json!({ "http": { "tls": { "certificate": folder.join("tls.crt"), "key": folder.join("tls.key") } } }))
    }

    fn start(storage: Option<PathBuf>, mut config: Value) -> Self {
        let (folder, host) = (
            tempfile::tempdir().unwrap().keep(),
            format!("127.0.0.1:{}", free_port()),
        );
        let storage = storage.unwrap_or_else(|| folder.join("storage"));
        config["version"] = json!("0.1");
        config["storage"] = json!({ "filesystem": { "rootdirectory": storage } });
        config["http"]["addr"] = json!(host);
        fs::write(folder.join("config.yml"), config.to_string()).unwrap();
        let process = Process::start(
            tool("docker-registry")
                .env_clear()
                .arg("serve")
                .arg(folder.join("config.yml")),
        );
        let _guard = process.end_with_the_test_run(&folder);
        wait_until("the registry to listen", || {
            TcpStream::connect(&host).is_ok()
        });
        Self {
            host,
            storage,
            process,
            _guard,
        }
    }

    /// Pushes a release of `version` with a [`Release::new`]'s four components, under a new name.
    pub fn release(
        &self,
        version: &str,
        hypershift_labels: &[(&str, &str)],
        stream: &Value,
    ) -> Pushed {
        self.push_release(&Release::new(version, hypershift_labels, stream))
    }

    pub fn push_release(&self, release: &Release) -> Pushed {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        let folder = format!("ocp{}", COUNT.fetch_add(1, Ordering::Relaxed));
        let push = |(name, image): (&&'static str, _)| {
            (
                *name,
                self.push(&format!("{folder}/{name}:1"), image).pinned,
            )
        };
        let components: BTreeMap<_, _> = release.components.iter().map(push).collect();
        let tag = |(name, image)| {
            let annotations = json!({ "io.openshift.build.versions": "kubernetes=1.34.2" });
            json!({ "name": name, "annotations": annotations, "from": { "kind": "DockerImage", "name": image } })
        };
        let references = json!({
            "apiVersion": "image.openshift.io/v1",
            "kind": "ImageStream",
            "metadata": { "name": release.version },
            "spec": { "tags": components.iter().map(tag).collect::<Vec<_>>() },
        });
        let boot_images = format!(
            "apiVersion: v1\nkind: ConfigMap\ndata:\n  stream: |\n    {}\n",
            release.stream
        );
        let manifests = Layer::default()
            .file("release-manifests/image-references", references.to_string())
            .file(
                "release-manifests/0000_50_installer_coreos-bootimages.yaml",
                boot_images,
            );
        let image = Image {
            architectures: release.architectures.clone(),
            ..Image::of([manifests])
        };
        Pushed {
            components,
            ..self.push(&format!("{folder}/release:{}", release.version), &image)
        }
    }

    /// `name` is `PATH:TAG`.
    pub fn push(&self, name: &str, image: &Image) -> Pushed {
        let (path, tag) = name.split_once(':').unwrap();
        let [list_type, manifest_type, config_type, layer_type] = if image.oci {
            [
                "index.v1+json",
                "manifest.v1+json",
                "config.v1+json",
                "layer.v1.tar+gzip",
            ]
            .map(|name| format!("application/vnd.oci.image.{name}"))
        } else {
            [
                "distribution.manifest.list.v2+json",
                "distribution.manifest.v2+json",
                "container.image.v1+json",
                "image.rootfs.diff.tar.gzip",
            ]
            .map(|name| format!("application/vnd.docker.{name}"))
        };
        let layers: Vec<_> = image
            .layers
            .iter()
            .map(|layer| self.blob(path, &layer_type, &layer.compressed()))
            .collect();
        let for_architecture = |architecture: &str| {
            let config = json!({ "os": "linux", "architecture": architecture, "config": { "Labels": image.labels } });
            let config = self.blob(path, &config_type, config.to_string().as_bytes());
            let mut entry = self.manifest(
                path,
                tag,
                &manifest_type,
                json!({ "config": config, "layers": layers }),
            );
            entry["platform"] = json!({ "os": "linux", "architecture": architecture });
            entry
        };
        let top = if image.architectures.is_empty() {
            for_architecture(OWN_ARCHITECTURE)
        } else {
            let manifests: Vec<_> = image
                .architectures
                .iter()
                .copied()
                .map(for_architecture)
                .collect();
            self.manifest(path, tag, &list_type, json!({ "manifests": manifests }))
        };
        let pinned = format!("{}/{path}@{}", self.host, top["digest"].as_str().unwrap());
        Pushed {
            image: format!("{}/{name}", self.host),
            pinned,
            components: BTreeMap::new(),
        }
    }

    /// Uploads a tar file as it is, and returns its entry for [`Self::push_runnable`].
    pub fn push_layer(&self, path: &str, tar: &Path) -> Value {
        self.blob_of(path, "application/vnd.oci.image.layer.v1.tar", tar)
    }

    /// `config` is that of its containers. It returns `PATH@DIGEST`.
    pub fn push_runnable(&self, name: &str, layers: &[&Value], config: &Value) -> String {
        let (path, tag) = name.split_once(':').unwrap();
        let digests = Vec::from_iter(layers.iter().map(|layer| &layer["digest"]));
        let root = json!({ "type": "layers", "diff_ids": digests });
        let config = json!({ "os": "linux", "architecture": OWN_ARCHITECTURE, "config": config, "rootfs": root });
        let config = self.blob(
            path,
            "application/vnd.oci.image.config.v1+json",
            config.to_string().as_bytes(),
        );
        let manifest = json!({ "config": config, "layers": layers });
        let pushed = self.manifest(
            path,
            tag,
            "application/vnd.oci.image.manifest.v1+json",
            manifest,
        );
        format!("{path}@{}", pushed["digest"].as_str().unwrap())
    }

    /// The file in which the registry keeps a blob.
    pub fn file_of(&self, digest: &str) -> PathBuf {
        let hex = digest.rsplit_once(':').unwrap().1;
        self.storage.join(format!(
            "docker/registry/v2/blobs/sha256/{}/{hex}/data",
            &hex[..2]
        ))
    }

    fn blob(&self, path: &str, media_type: &str, content: &[u8]) -> Value {
        self.blob_of(path, media_type, file_with(content).path())
    }

    fn blob_of(&self, path: &str, media_type: &str, file: &Path) -> Value {
        let uploads = format!("http://{}/v2/{path}/blobs/uploads/", self.host);
        let location = send("POST", &uploads, media_type, file_with(b"").path());
        let entry = descriptor(media_type, file);
        let url = format!("{location}&digest={}", entry["digest"].as_str().unwrap());
        send("PUT", &url, "application/octet-stream", file);
        entry
    }

    fn manifest(&self, path: &str, tag: &str, media_type: &str, mut manifest: Value) -> Value {
        manifest["schemaVersion"] = json!(2);
        manifest["mediaType"] = json!(media_type);
        let file = file_with(manifest.to_string().as_bytes());
        let url = format!("http://{}/v2/{path}/manifests/{tag}", self.host);
        send("PUT", &url, media_type, file.path());
        descriptor(media_type, file.path())
    }
}

/// Returns the answer's `Location`.
fn send(method: &str, url: &str, media_type: &str, body: &Path) -> String {
    let mut curl = tool("curl");
    curl.env_clear()
        .args([
            "-qsS",
            "--fail",
            "-X",
            method,
            url,
            "-w",
            "%header{location}",
        ])
        .args([
            "-H",
            &format!("Content-Type: {media_type}"),
            "--data-binary",
        ]);
    stdout_of(curl.arg(format!("@{}", body.display())))
}

fn file_with(content: &[u8]) -> tempfile::NamedTempFile {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(content).unwrap();
    file
}

pub fn digest(content: &[u8]) -> String {
    Digest::of_reader(content).unwrap().to_string()
}

fn descriptor(media_type: &str, file: &Path) -> Value {
    let file = fs::File::open(file).unwrap();
    let (size, digest) = (
        file.metadata().unwrap().len(),
        Digest::of_reader(file).unwrap(),
    );
    json!({ "mediaType": media_type, "digest": digest.to_string(), "size": size })
}
