//! What each program is told, by the version of its release.

use hostplane_release::registry::IMAGE_REFERENCES;

use super::folders::Work;
use super::inputs::{CLOUD_CONFIG, KUBECONFIG, PULL_SECRET};
use super::release::{IMAGE_FLAGS, Release, TEMPLATES};

pub const CERTIFICATE: &str = "mcs/tls.crt";
pub const KEY: &str = "mcs/tls.key";

pub fn render_folder(release: &Release) -> &'static str {
    if release.is_from(15) { "cca" } else { "cco" }
}

pub fn render(release: &Release, work: &Work) -> Vec<String> {
    let folder = |name| {
        work.path(render_folder(release))
            .join(name)
            .display()
            .to_string()
    };
    let mut arguments = Vec::new();
    if !release.is_from(15) {
        arguments.extend(
            [
                "render",
                "--config-output-file",
                "config",
                "--asset-input-dir",
            ]
            .map(String::from),
        );
        arguments.push(folder("input"));
    }
    arguments.extend(["--asset-output-dir".into(), folder("output")]);
    if release.is_from(15) {
        arguments.push("--image-manifests=input".into());
        arguments.push(format!("--rendered-manifest-dir={}", folder("manifests")));
        arguments.push("--cluster-profile=ibm-cloud-managed".into());
    } else if release.is_from(14) {
        arguments.push(format!("--rendered-manifest-files={}", folder("manifests")));
    }
    arguments.extend(payload_version(release));
    arguments
}

pub fn operator(release: &Release, work: &Work, has_cloud_config: bool) -> Vec<String> {
    let references = format!("config/{IMAGE_REFERENCES}");
    let mut files = vec![
        ("dest-dir", "mco"),
        ("root-ca", "config/root-ca.crt"),
        (
            "kube-ca",
            if release.is_from(13) {
                "config/signer-ca.crt"
            } else {
                "config/root-ca.crt"
            },
        ),
        (
            "infra-config-file",
            "config/cluster-infrastructure-02-config.yaml",
        ),
        (
            "network-config-file",
            "config/cluster-network-02-config.yaml",
        ),
        ("proxy-config-file", "config/cluster-proxy-01-config.yaml"),
        ("config-file", "config/install-config.yaml"),
        ("dns-config-file", "config/cluster-dns-02-config.yaml"),
        ("pull-secret", PULL_SECRET),
        (
            "additional-trust-bundle-config-file",
            "config/user-ca-bundle-config.yaml",
        ),
    ];
    files.extend(
        release
            .is_from(13)
            .then_some(("image-references", &*references)),
    );
    files.extend(has_cloud_config.then_some(("cloud-config-file", CLOUD_CONFIG)));
    let mut arguments = bootstrap(release, work, &files);
    arguments.push(format!("--release-image={}", release.image));
    if !release.is_from(13) {
        let image = |tag| release.images.get(tag).map_or("", String::as_str);
        arguments.extend(IMAGE_FLAGS.map(|(flag, tag)| format!("--{flag}-image={}", image(tag))));
    }
    arguments.extend(
        release
            .images
            .get("mdns-publisher")
            .map(|image| format!("--mdns-publisher-image={image}")),
    );
    arguments
}

pub fn controller(release: &Release, work: &Work) -> Vec<String> {
    let files = [
        ("manifest-dir", "mcc"),
        ("templates", &format!("mcc/{TEMPLATES}")),
        ("pull-secret", "mcc/machineconfigcontroller-pull-secret"),
        ("dest-dir", "mcs"),
    ];
    bootstrap(release, work, &files)
}

pub fn server(release: &Release, work: &Work, secure_port: u16, plain_port: u16) -> Vec<String> {
    let files = [
        ("server-basedir", "mcs"),
        ("bootstrap-kubeconfig", KUBECONFIG),
        ("cert", CERTIFICATE),
        ("key", KEY),
    ];
    let mut arguments = bootstrap(release, work, &files);
    arguments.extend([
        format!("--secure-port={secure_port}"),
        format!("--insecure-port={plain_port}"),
    ]);
    arguments
}

fn bootstrap(release: &Release, work: &Work, files: &[(&str, &str)]) -> Vec<String> {
    let files = files
        .iter()
        .map(|(flag, path)| format!("--{flag}={}", work.path(path).display()));
    ["bootstrap".into()]
        .into_iter()
        .chain(files)
        .chain(payload_version(release))
        .collect()
}

fn payload_version(release: &Release) -> Option<String> {
    release
        .is_from(14)
        .then(|| format!("--payload-version={}", release.version))
}
