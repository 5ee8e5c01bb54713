//! Snapshots of the whole plan. A changed byte in a pod's template or files restarts that pod in
//! every cluster, so each one must be meant.
//!
//! `base` is shown in full. Every other case is a file in `cases/`, and is shown as its difference
//! from the case that it extends. `INSTA_UPDATE=always cargo test` writes the snapshots anew.

mod listing;

use std::collections::BTreeMap;

use hostplane_control_plane::{Monitoring, Settings};
use hostplane_engine::{Data, Live, Manifest, Patch, kinds};
use hostplane_runtime::yaml;
use serde::Deserialize;
use serde_json::Value;

use self::listing::Listing;
use super::{StandIns, preview, settle};
use crate::Environment;

const BASE: &str = "base";

/// Entries by the name of their Secret or ConfigMap.
type Files = BTreeMap<String, BTreeMap<String, String>>;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Case {
    /// The rest of the file is a merge patch on that case. Without it, on the base.
    extends: Option<String>,
    control_plane: Value,
    operator: Operator,
    secrets: Files,
    config_maps: Files,
    /// Further objects of the namespace, by kind and name.
    objects: BTreeMap<String, BTreeMap<String, Value>>,
    /// Images that the release has although no plan insists on them.
    tags: Vec<String>,
}

/// Its flags and variables, and what its cluster has.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Operator {
    has_routes: bool,
    run_as_user: Option<i64>,
    metrics_set: Option<String>,
    registry_overrides: BTreeMap<String, String>,
    image_overrides: BTreeMap<String, String>,
    variables: BTreeMap<String, String>,
}

impl Operator {
    fn settings(&self) -> Settings {
        let is_rhobs = self.variables.contains_key("RHOBS_MONITORING");
        let monitoring = self.metrics_set.as_ref().map(|set| Monitoring {
            kind: if is_rhobs {
                kinds::RHOBS_SERVICE_MONITOR
            } else {
                kinds::SERVICE_MONITOR
            },
            set: set.parse().unwrap(),
        });
        let inherited = [
            "HTTP_PROXY",
            "HTTPS_PROXY",
            "NO_PROXY",
            "OPENSHIFT_IMG_OVERRIDES",
            "RHOBS_MONITORING",
        ];
        let inherited = inherited.map(|name| Some((name, self.variables.get(name)?.clone())));
        let mut settings = Settings {
            has_routes: self.has_routes,
            run_as_user: self.run_as_user,
            monitoring,
            inherited_variables: inherited.into_iter().flatten().collect(),
            ..Settings::new("images.test/hostplane:1".into())
        };
        settings
            .overrides
            .registries
            .extend(self.registry_overrides.clone());
        settings
            .overrides
            .images
            .extend(self.image_overrides.clone());
        settings
    }

    fn environment(&self) -> Environment {
        let text = |name: &str| self.variables.get(name).cloned();
        Environment {
            rotation_scale: text("CERT_ROTATION_SCALE"),
            ingress_domain: text("DEFAULT_INGRESS_DOMAIN"),
            is_managed_azure: text("MANAGED_SERVICE").is_some(),
            managed_service: text("MANAGED_SERVICE"),
            key_vault_client_id: text("ARO_HCP_KEY_VAULT_USER_CLIENT_ID"),
            version_operator_reads_metrics: text("ENABLE_CVO_MANAGEMENT_CLUSTER_METRICS_ACCESS")
                .is_some(),
            prometheus_url: text("CVO_PROMETHEUS_URL"),
            tags_size: text("ENABLE_SIZE_TAGGING").is_some(),
            feature_set: text("HYPERSHIFT_FEATURESET"),
            aws: None,
        }
    }
}

impl Case {
    fn named(name: &str) -> Self {
        serde_json::from_value(hostplane_api::without_nulls(
            Self::merged(name).json().clone(),
        ))
        .unwrap()
    }

    fn merged(name: &str) -> Patch {
        let path = format!(
            "{}/src/preview/tests/cases/{name}.yaml",
            env!("CARGO_MANIFEST_DIR")
        );
        let mut file = yaml::documents(&std::fs::read_to_string(path).unwrap())
            .unwrap()
            .remove(0);
        if name == BASE {
            return Patch::of(&file);
        }
        let parent = file["extends"].as_str().unwrap_or(BASE).to_owned();
        file["extends"] = parent.as_str().into();
        Self::merged(&parent).and(Patch::of(&file))
    }

    fn object(&self) -> Live {
        Live::new(kinds::CONTROL_PLANE, self.control_plane.clone())
    }

    fn listing(&self) -> Listing {
        let (settings, environment) = (self.operator.settings(), self.operator.environment());
        let mut stand_ins = StandIns::new(&settings, &environment);
        stand_ins.tags.extend(self.tags.clone());
        let mut objects = Vec::new();
        for (kind, files) in [
            (kinds::SECRET, &self.secrets),
            (kinds::CONFIG_MAP, &self.config_maps),
        ] {
            for (name, entries) in files {
                let data = entries
                    .iter()
                    .map(|(key, text)| (key.clone(), text.clone().into()));
                objects.push(Manifest::with_data(kind, name, &Data::from_iter(data)));
            }
        }
        for (kind, bodies) in &self.objects {
            let kind = stand_ins
                .kinds
                .iter()
                .find(|known| known.name == kind)
                .unwrap();
            objects.extend(
                bodies
                    .iter()
                    .map(|(name, body)| Manifest::of(kind, name, body)),
            );
        }
        stand_ins
            .objects
            .extend(objects.into_iter().map(|object| (object.id, object.body)));
        let plan = settle(&self.object(), &settings, &environment, &mut stand_ins).unwrap();
        let blocked = plan
            .components
            .iter()
            .filter_map(|one| Some((one.name, one.blocked.as_ref()?)));
        assert_eq!(Vec::from_iter(blocked), []);
        Listing::new(&plan, &stand_ins)
    }
}

fn check(name: &str) {
    let case = Case::named(name);
    let parent = case
        .extends
        .as_ref()
        .map(|parent| Case::named(parent).listing());
    let text = case.listing().since(&parent.unwrap_or_default());
    insta::with_settings!({ prepend_module_to_snapshot => false, omit_expression => true }, {
        insta::assert_snapshot!(name, text);
    });
}

macro_rules! cases {
    ($($name:ident)*) => {$(
        #[test]
        fn $name() {
            check(stringify!($name));
        }
    )*};
}

cases! {
    base agent routes named_routes load_balancers aws aws_private aws_private_routes
    aws_public_and_private aws_kms aws_kms_v1 azure azure_managed azure_kms kubevirt
    kubevirt_external openstack powervs ibmcloud ibmcloud_kms highly_available placement oidc
    identity_providers proxy aescbc audit no_audit named_certificates unmanaged_etcd restore
    capabilities guest_catalogs named_catalogs configuration annotations switched_off requests
    memory_limits metrics_all metrics_sre on_kubernetes operator_settings running
}

#[test]
fn a_preview_needs_nothing_but_the_control_plane() {
    let needing_stand_ins = [
        "aescbc",
        "audit",
        "configuration",
        "identity_providers",
        "kubevirt",
        "named_certificates",
        "oidc",
        "openstack",
    ];
    for name in needing_stand_ins {
        let mut case = Case::named(name);
        case.control_plane["metadata"]["labels"].take();
        let components = preview(&case.object(), &case.operator.settings()).unwrap();
        assert!(components.len() > 40);
        assert_eq!(
            components.iter().find_map(|one| one.blocked.as_ref()),
            None,
            "{name}"
        );
    }
}
