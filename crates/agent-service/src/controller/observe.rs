//! Reading what the plan needs.

use hostplane_engine::object::Fields;
use hostplane_engine::{Cluster, Namespace, ObjectId, kinds};
use hostplane_runtime::describe;
use serde_json::Value;

use crate::config::Config;
use crate::context::Observed;
use crate::names::{INGRESS_AUTHORITY, INGRESS_AUTHORITY_NAMESPACE};
use crate::problem::{Problem, Reason};
use crate::settings::{Distribution, Settings};

/// A product's name, and the namespace, Deployment and container of its operator.
const PRODUCTS: [(&str, &str, &str, &str); 2] = [
    (
        "ACM",
        "open-cluster-management",
        "multiclusterhub-operator",
        "multiclusterhub-operator",
    ),
    (
        "MCE",
        "multicluster-engine",
        "multicluster-engine-operator",
        "backplane-operator",
    ),
];

/// A read that fails is never taken for an absent object: that would change the configuration and restart the database.
pub async fn observe(
    home: Namespace<'_>,
    config: &Config<'_>,
    settings: &Settings,
) -> Result<Observed, Problem> {
    let cluster = home.cluster;
    let cached = |id: ObjectId| {
        let place = if id.kind.is_namespaced {
            home
        } else {
            cluster.root()
        };
        place.get(&id).map(|object| (id, object))
    };
    let mut observed = Observed {
        objects: Observed::wanted(config).filter_map(cached).collect(),
        ..Observed::default()
    };
    if settings.is_openshift {
        let id = kinds::CONFIG_MAP.named(INGRESS_AUTHORITY);
        observed.ingress_authority = fetch(
            cluster,
            INGRESS_AUTHORITY_NAMESPACE,
            id,
            Reason::INGRESS_AUTHORITY,
        )
        .await?;
    } else {
        observed.has_cert_manager = cluster.serves(kinds::CERTIFICATE).await.map_err(|error| {
            Reason::CERTIFICATES.because(format!(
                "cannot look for cert-manager: {}",
                describe(&error)
            ))
        })?;
    }
    if settings.distribution.is_none() {
        observed.distribution = distribution(cluster).await?;
    }
    Ok(observed)
}

async fn distribution(cluster: &Cluster) -> Result<Option<Distribution>, Problem> {
    fn named<'a>(list: &'a Value, name: &str) -> &'a Value {
        list.items()
            .iter()
            .find(|item| item["name"] == name)
            .unwrap_or(&Value::Null)
    }
    for (product, namespace, name, container) in PRODUCTS {
        if let Some(operator) = fetch(
            cluster,
            namespace,
            kinds::DEPLOYMENT.named(name),
            Reason::CONFIG,
        )
        .await?
        {
            let container = named(
                &operator["spec"]["template"]["spec"]["containers"],
                container,
            );
            let version = named(&container["env"], "OPERATOR_VERSION")["value"]
                .as_str()
                .unwrap_or("Unknown");
            return Ok(Some(Distribution {
                name: product.into(),
                version: version.into(),
            }));
        }
    }
    Ok(None)
}

/// Past the cache, which holds the operator's own namespace alone and would keep the answer for good.
async fn fetch(
    cluster: &Cluster,
    namespace: &str,
    id: ObjectId,
    reason: Reason,
) -> Result<Option<Value>, Problem> {
    let answer = cluster.afresh().namespace(namespace).fetch(&id).await;
    answer.map_err(|error| {
        reason.because(format!(
            "cannot read {id} in namespace {namespace}: {}",
            describe(&error)
        ))
    })
}
