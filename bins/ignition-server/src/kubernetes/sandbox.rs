//! The sandbox image of a pool, and the logins that containerd needs to pull it.

use hostplane_api::workers::{ClusterSettings, Registry};
use hostplane_ignition::Sandbox;
use hostplane_release::registry::login;
use hostplane_release::{Image, Reference, Release};

pub fn of(release: &Release, cluster: &ClusterSettings, pull_secret: Option<&str>) -> Sandbox {
    let image = (cluster.sandbox_image.clone()).or_else(|| release.image(Image::Sandbox));
    let reference = image.as_ref().and_then(|image| image.parse().ok());
    let logins = (reference.iter())
        .flat_map(|reference| places(reference, cluster))
        .filter_map(|place| {
            let (registry, name) = place.split_once('/')?;
            login(pull_secret?, registry, name)
        })
        .collect();
    Sandbox { image, logins }
}

/// The image's repository and those of its mirrors, each as `HOST/PATH`.
fn places(image: &Reference, cluster: &ClusterSettings) -> Vec<String> {
    let registry = image.registry().unwrap_or("docker.io");
    let path = image.name().strip_prefix(&format!("{registry}/"));
    let path = path.unwrap_or(image.name());
    let settings = [registry, Registry::OTHERS]
        .into_iter()
        .find_map(|name| cluster.registries.get(name));
    let mirrors = settings.into_iter().flat_map(|settings| &settings.mirrors);
    (mirrors.map(String::as_str).chain([registry]))
        .map(|place| format!("{place}/{path}"))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn release(minor: u32) -> Release {
        format!("r.test/k8s/kube-apiserver:v1.{minor}.0")
            .parse()
            .unwrap()
    }

    #[test]
    fn the_image_suits_the_pools_kubelet_unless_it_is_overridden() {
        let mut cluster = ClusterSettings::default();
        for (minor, tag) in [(30, "3.9"), (33, "3.10"), (35, "3.10.1"), (37, "3.10.2")] {
            let expected = format!("r.test/k8s/pause:{tag}");
            assert_eq!(of(&release(minor), &cluster, None).image, Some(expected));
        }
        cluster.sandbox_image = Some("own.test/pause:1".into());
        assert_eq!(
            of(&release(34), &cluster, None).image,
            cluster.sandbox_image
        );
    }

    #[test]
    fn only_the_hosts_of_the_image_get_a_login() {
        let mirrored = Registry {
            mirrors: vec!["m.test:5000/cache".into(), "open.test".into()],
            ..Registry::default()
        };
        let cluster = ClusterSettings {
            registries: [("r.test".into(), mirrored)].into(),
            ..ClusterSettings::default()
        };
        let secret = r#"{"auths": {
            "r.test": {"username": "u", "password": "p"}, "r.test/team": {"auth": "eDp4"},
            "m.test:5000/cache": {"auth": "bTpt"}, "other.test": {"auth": "eDp4"}
        }}"#;
        let expected = [("m.test:5000", "bTpt"), ("r.test", "dTpw")];
        assert_eq!(
            of(&release(34), &cluster, Some(secret)).logins,
            expected
                .map(|(host, login)| (host.into(), login.into()))
                .into()
        );
    }
}
