//! Reading what the plan needs.

use hostplane_api::views::Workload;
use hostplane_engine::{Blocked, Cluster, Live, Namespace, ObjectId, kinds};
use hostplane_runtime::describe;

use crate::config::Config;
use crate::context::Observed;
use crate::names::{INGRESS_AUTHORITY, INGRESS_AUTHORITY_NAMESPACE};
use crate::reason::Reason;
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
) -> Result<Observed, Blocked> {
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
            Reason::CERTIFICATES.failed(format!(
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

async fn distribution(cluster: &Cluster) -> Result<Option<Distribution>, Blocked> {
    for (product, namespace, name, container) in PRODUCTS {
        if let Some(operator) = fetch(
            cluster,
            namespace,
            kinds::DEPLOYMENT.named(name),
            Reason::CONFIG,
        )
        .await?
        {
            let pod = operator.view::<Workload>().spec.template.spec;
            let mut variables = pod
                .container(container)
                .into_iter()
                .flat_map(|one| &one.env);
            let version = variables.find(|variable| variable.name == "OPERATOR_VERSION");
            let version = version.map(|variable| variable.value.as_str());
            let version = version.filter(|text| !text.is_empty()).unwrap_or("Unknown");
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
) -> Result<Option<Live>, Blocked> {
    let answer = cluster.afresh().namespace(namespace).fetch(&id).await;
    answer.map_err(|error| {
        reason.failed(format!(
            "cannot read {id} in namespace {namespace}: {}",
            describe(&error)
        ))
    })
}
