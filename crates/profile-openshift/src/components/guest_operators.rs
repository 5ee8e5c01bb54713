//! What the operators that manage the guest from the control plane have in common.

use hostplane_api::control_plane::PlatformKind;
use hostplane_api::hypershift;
use hostplane_api::views;
use hostplane_engine::{ComponentName, Rollout, kinds};
use hostplane_objects::{Container, Volume};

use super::{api_server, openshift_api_server};
use crate::config::Config;
use crate::context::Context;
use crate::objects::Series;
use crate::release::Release;
use crate::workload::Workload;

pub const API_SERVERS: &[ComponentName] = &[api_server::NAME, openshift_api_server::NAME];

/// A variable, and the tag of the image that it names.
pub type ImageVariable = (&'static str, &'static str);

/// A Deployment that an operator makes in the control plane, a container of it, and the tag of its image.
pub type Operand = (&'static str, &'static str, &'static str);

pub fn images(release: &Release, table: &[ImageVariable]) -> Vec<(&'static str, String)> {
    table
        .iter()
        .map(|&(variable, tag)| (variable, release.image(tag)))
        .collect()
}

pub fn admin_kubeconfig(volume: &str) -> Volume {
    Volume::secret("service-network-admin-kubeconfig").named(volume)
}

/// One replica, selected by the label `name` as it is in a cluster that is not hosted.
pub fn named_operator<'a>(cx: &'a Context, name: &str, main: Container) -> Workload<'a> {
    Workload::single(cx, main)
        .select_by("name", name)
        .label("app", name)
}

/// Where nothing assigns users to pods, an operator must be told which one its operands get.
pub fn operands_user(cx: &Context) -> Vec<(&'static str, String)> {
    cx.settings
        .run_as_user
        .iter()
        .map(|user| ("RUN_AS_USER", user.to_string()))
        .collect()
}

/// On IBM's clouds, the storage and snapshot operators run on the workers.
pub fn hosts_storage(config: &Config) -> bool {
    !matches!(
        config.platform,
        PlatformKind::IbmCloud | PlatformKind::PowerVs
    )
}

pub fn has_metrics_services(config: &Config) -> bool {
    config
        .annotation(hypershift!("disable-monitoring-services"))
        .is_none()
}

/// The management cluster is monitored by Red Hat's observability service.
pub fn uses_rhobs(config: &Config) -> bool {
    config.inherited("RHOBS_MONITORING") == Some("1")
}

/// For a program that links etcd's library, and so exports its series with nothing in them.
pub const fn series(sre_key: &'static str, telemetry: &'static str) -> Series {
    Series {
        telemetry: Some(telemetry),
        sre_key,
        dropped: &[("__name__", "etcd_(debugging|disk|server).*")],
    }
}

/// Says which of them are not yet rolled out with the release's image.
pub fn awaited(cx: &Context, operands: &[Operand]) -> Option<String> {
    let lagging = |&(name, container, tag): &Operand| {
        let (id, image) = (kinds::DEPLOYMENT.named(name), cx.image(tag));
        let Some(live) = cx.live.get::<views::Workload>(&id) else {
            return Some(format!("{id} does not exist"));
        };
        let running = live.spec.template.spec.container(container);
        if running.is_some_and(|running| running.image != image) {
            return Some(format!("{id} does not have the image {image}"));
        }
        (!Rollout::of(&live).is_complete()).then(|| format!("{id} is not rolled out"))
    };
    let lagging: Vec<_> = operands.iter().filter_map(lagging).collect();
    (!lagging.is_empty()).then(|| lagging.join("; "))
}

#[cfg(test)]
pub mod tests {
    use hostplane_engine::Manifest;
    use hostplane_engine::object::Fields;
    use serde_json::{Value, json};

    use super::*;
    use crate::components::{ingress_operator, network_operator, registry_operator};
    use crate::testing::Example;

    /// The release has each tag as `source.test/TAG`, and the management cluster a mirror of those.
    pub fn mirrored(mut example: Example, tags: &str) -> Example {
        let overrides = &mut example.settings.overrides;
        overrides.images.extend(
            tags.split(' ')
                .map(|tag| (tag.into(), format!("source.test/{tag}"))),
        );
        overrides
            .registries
            .insert("source.test".into(), "mirror.test".into());
        example
    }

    pub fn variable<'a>(container: &'a Value, name: &str) -> Option<&'a str> {
        container["env"]
            .items()
            .iter()
            .find(|variable| variable["name"] == name)?["value"]
            .as_str()
    }

    /// A container's script with its arguments, in which each of `folders` is taken as one of the sandbox.
    pub fn invocation(container: &Value, folders: &[&str]) -> String {
        let quoted = |word: &Value| {
            let is_moved = folders.iter().any(|folder| word == folder);
            format!(
                " '{}{}'",
                if is_moved { "." } else { "" },
                word.text().replace('\'', r"'\''")
            )
        };
        format!(
            "exec bash{}",
            container["args"]
                .items()
                .iter()
                .map(quoted)
                .collect::<String>()
        )
    }

    /// Each program's credentials are named `for-FIELD` in the key vault.
    pub fn on_managed_azure() -> Example {
        let mut identities =
            json!({ "managedIdentitiesKeyVault": { "name": "vault", "tenantID": "t" } });
        for field in ["disk", "file", "imageRegistry", "ingress", "network"] {
            identities[field] = json!({ "credentialsSecretName": format!("for-{field}"), "objectEncoding": "utf-8" });
        }
        let mut example = Example::new(json!({ "platform": { "type": "Azure", "azure": {
            "vnetID": "/subscriptions/s/resourceGroups/g/providers/Microsoft.Network/virtualNetworks/net",
            "azureAuthenticationConfig": { "managedIdentities": { "controlPlane": identities } },
        }}}));
        example.environment.is_managed_azure = true;
        example
    }

    #[test]
    fn on_managed_azure_an_operator_signs_in_with_a_file_from_the_key_vault() {
        for (declaration, class, path) in [
            (
                ingress_operator::COMPONENT,
                "managed-azure-ingress",
                "/mnt/certs/for-ingress",
            ),
            (
                registry_operator::COMPONENT,
                "managed-azure-image-registry",
                "/mnt/certs/for-imageRegistry",
            ),
            (
                network_operator::COMPONENT,
                "managed-azure-network",
                "for-network",
            ),
        ] {
            let parts = on_managed_azure().plan(&declaration).unwrap();
            let operator = parts.container(declaration.name.0);
            assert_eq!(
                variable(operator, "MANAGED_AZURE_HCP_CREDENTIALS_FILE_PATH"),
                Some(path)
            );
            assert!(!parts.body(kinds::SECRET_PROVIDER_CLASS, class).is_null());
            assert!(
                parts
                    .body(kinds::DEPLOYMENT, declaration.name.0)
                    .to_string()
                    .contains(class)
            );
            assert!(parts.container("cloud-token-minter").is_null());
        }
    }

    #[test]
    fn an_operand_is_awaited_until_it_is_ready_with_the_releases_image() {
        let awaited = |live: Option<(&str, u8)>| {
            let mut example = mirrored(Example::new(json!({})), "tag");
            if let Some((image, ready)) = live {
                let containers =
                    json!([{ "name": "other", "image": "x" }, { "name": "main", "image": image }]);
                let spec =
                    json!({ "replicas": 1, "template": { "spec": { "containers": containers } } });
                let status = json!({ "replicas": 1, "updatedReplicas": 1, "readyReplicas": ready });
                let body = json!({ "spec": spec, "status": status });
                example = example.with(Manifest::new(kinds::DEPLOYMENT, "a", body));
            }
            example.in_context(|cx| awaited(cx, &[("a", "main", "tag")]))
        };
        assert_eq!(awaited(None).unwrap(), "Deployment a does not exist");
        assert_eq!(
            awaited(Some(("old", 1))).unwrap(),
            "Deployment a does not have the image mirror.test/tag"
        );
        assert_eq!(
            awaited(Some(("mirror.test/tag", 0))).unwrap(),
            "Deployment a is not rolled out"
        );
        assert_eq!(awaited(Some(("mirror.test/tag", 1))), None);
    }
}
