//! The CustomResourceDefinitions, for clusters that lack HyperShift's.

use schemars::JsonSchema;
use serde_json::{Value, json};

use crate::{
    GROUP, Kind, VERSION, agent_service, component, control_plane, hosted_cluster, kinds,
    node_pool, restore, schema, upgrade,
};

/// Those of HyperShift's group.
pub fn all() -> Vec<Value> {
    vec![
        define::<component::Status>(
            schema::of::<component::Spec>(),
            "ControlPlaneComponent",
            "cpc",
            &[
                ("Version", ".status.version".into()),
                ("Available", condition("Available", "status")),
                ("RolloutComplete", condition("RolloutComplete", "status")),
                ("Message", condition("RolloutComplete", "message")),
            ],
        ),
        observed(define::<hosted_cluster::Status>(
            schema::whole::<hosted_cluster::Spec>(),
            "HostedCluster",
            "hc",
            &[
                (
                    "Version",
                    r#".status.version.history[?(@.state=="Completed")].version"#.into(),
                ),
                ("Kubeconfig", ".status.kubeconfig.name".into()),
                ("Available", condition("Available", "status")),
                ("Progressing", condition("Progressing", "status")),
                ("Endpoint", ".status.controlPlaneEndpoint.host".into()),
                ("Message", condition("Available", "message")),
            ],
        )),
        for_cluster_api(observed(define::<control_plane::Status>(
            schema::whole::<control_plane::Spec>(),
            "HostedControlPlane",
            "hcp",
            &[
                ("Version", ".status.version".into()),
                ("Available", condition("Available", "status")),
                ("Endpoint", ".status.controlPlaneEndpoint.host".into()),
                ("Message", condition("Available", "message")),
            ],
        ))),
        scalable(observed(define::<node_pool::Status>(
            schema::whole::<node_pool::Spec>(),
            "NodePool",
            "np",
            &[
                ("Cluster", ".spec.clusterName".into()),
                ("Platform", ".spec.platform.type".into()),
                ("Desired", ".spec.replicas".into()),
                ("Available", ".status.replicas".into()),
                ("Autoscaling", condition("AutoscalingEnabled", "status")),
                ("Version", ".status.version".into()),
                ("Ready", condition("Ready", "status")),
                ("Message", condition("Ready", "message")),
            ],
        ))),
    ]
}

pub fn agent_service_config() -> Value {
    let mut definition = define::<agent_service::Status>(
        schema::of::<agent_service::Spec>(),
        "AgentServiceConfig",
        "asc",
        &[
            ("Completed", condition(agent_service::COMPLETED, "status")),
            ("Healthy", condition(agent_service::HEALTHY, "status")),
            ("Message", condition(agent_service::COMPLETED, "message")),
        ],
    );
    definition["metadata"]["name"] = format!("agentserviceconfigs.{}", agent_service::GROUP).into();
    definition["spec"]["group"] = agent_service::GROUP.into();
    definition["spec"]["scope"] = "Cluster".into();
    definition
}

/// Those of our own group, which are installed beside HyperShift's too.
pub fn own() -> Vec<Value> {
    let phase = || ("Phase", ".status.phase".into());
    vec![
        define_own::<restore::Spec, restore::Status>(
            kinds::RESTORE,
            "cpr",
            &[phase(), ("Message", ".status.message".into())],
        ),
        define_own::<upgrade::Spec, upgrade::Status>(
            kinds::UPGRADE,
            "cu",
            &[
                ("Release", ".spec.release.image".into()),
                phase(),
                ("Message", condition("Ready", "message")),
            ],
        ),
    ]
}

fn define_own<Spec: JsonSchema, Status: JsonSchema>(
    kind: &Kind,
    short: &str,
    columns: &[(&str, String)],
) -> Value {
    let mut definition = define::<Status>(schema::whole::<Spec>(), kind.name, short, columns);
    definition["metadata"]["name"] = format!("{}.{}", kind.plural, kind.group).into();
    definition["spec"]["group"] = kind.group.into();
    let version = &mut definition["spec"]["versions"][0];
    version["name"] = kind.version.into();
    version["schema"]["openAPIV3Schema"]["required"] = json!(["spec"]);
    observed(definition)
}

/// Those of the control-plane provider for Cluster API.
pub fn control_plane_provider() -> Vec<Value> {
    use crate::control_plane_provider::{GROUP, KIND, Spec, Status, TemplateSpec, VERSION};

    let initialized = ".status.initialization.controlPlaneInitialized";
    let columns = [
        ("Version", ".status.version".into()),
        ("Initialized", initialized.into()),
        ("Available", condition("Available", "status")),
        ("Endpoint", ".spec.controlPlaneEndpoint.host".into()),
        ("Message", condition("Available", "message")),
    ];
    let template_kind = format!("{KIND}Template");
    let definitions = [
        observed(define::<Status>(
            schema::whole::<Spec>(),
            KIND,
            "hpcp",
            &columns,
        )),
        without_status(define::<()>(
            schema::whole::<TemplateSpec>(),
            &template_kind,
            "hpcpt",
            &[],
        )),
    ];
    let in_its_group = |mut definition: Value| {
        let spec = &mut definition["spec"];
        let plural = spec["names"]["plural"].as_str().unwrap_or_default();
        let name = format!("{plural}.{GROUP}");
        spec["group"] = GROUP.into();
        spec["names"]["categories"] = ["cluster-api"].into();
        spec["versions"][0]["name"] = VERSION.into();
        spec["versions"][0]["schema"]["openAPIV3Schema"]["required"] = ["spec"].into();
        // The label tells Cluster API which version fulfils its contract.
        definition["metadata"] =
            json!({ "name": name, "labels": { "cluster.x-k8s.io/v1beta2": VERSION } });
        definition
    };
    definitions.map(in_its_group).into()
}

fn without_status(mut definition: Value) -> Value {
    let version = &mut definition["spec"]["versions"][0];
    version["subresources"].take();
    version["schema"]["openAPIV3Schema"]["properties"]["status"].take();
    crate::without_nulls(definition)
}

fn condition(name: &str, part: &str) -> String {
    format!(r#".status.conditions[?(@.type=="{name}")].{part}"#)
}

/// By this label Cluster API learns which version of a control plane's kind it can read.
fn for_cluster_api(mut definition: Value) -> Value {
    definition["metadata"]["labels"] = json!({ "cluster.x-k8s.io/v1beta1": VERSION });
    definition
}

/// Flux and Helm take an object without a status for done, so a new one starts out behind.
fn observed(mut definition: Value) -> Value {
    let generation = json!({
        "description": "The generation of the spec that the status is about, or -1 before the first.",
        "type": "integer",
        "format": "int64",
        "default": -1,
    });
    let path = "/spec/versions/0/schema/openAPIV3Schema/properties/status";
    if let Some(status) = definition.pointer_mut(path) {
        status["default"] = Value::Object(Default::default());
        status["properties"]["observedGeneration"] = generation;
    }
    definition
}

fn scalable(mut definition: Value) -> Value {
    definition["spec"]["versions"][0]["subresources"]["scale"] =
        json!({ "specReplicasPath": ".spec.replicas", "statusReplicasPath": ".status.replicas" });
    definition
}

fn define<Status: JsonSchema>(
    spec: Value,
    kind: &str,
    short: &str,
    columns: &[(&str, String)],
) -> Value {
    let singular = kind.to_lowercase();
    let column = |name, kind, path: &str| json!({ "name": name, "type": kind, "jsonPath": path });
    let mut columns: Vec<_> = columns
        .iter()
        .map(|(name, path)| column(*name, "string", path))
        .collect();
    columns.push(column("Age", "date", ".metadata.creationTimestamp"));
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": { "name": format!("{singular}s.{GROUP}") },
        "spec": {
            "group": GROUP,
            "scope": "Namespaced",
            "names": {
                "kind": kind,
                "plural": format!("{singular}s"),
                "singular": singular,
                "shortNames": [short, format!("{short}s")],
            },
            "versions": [{
                "name": VERSION,
                "served": true,
                "storage": true,
                "subresources": { "status": {} },
                "additionalPrinterColumns": columns,
                "schema": { "openAPIV3Schema": {
                    "type": "object",
                    "properties": { "spec": spec, "status": schema::of::<Status>() },
                }},
            }],
        },
    })
}
