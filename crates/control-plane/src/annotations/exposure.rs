//! The annotations that say what `spec.services` has no field for: the Gateway, and the load balancers' settings.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use anyhow::{Context, bail, ensure};
use hostplane_api::control_plane::PublishedService;
use hostplane_api::upkeep::{MOVE_OVERLAP, SERVICES};
use hostplane_api::{FieldError, fields, hypershift};
use hostplane_engine::object::is_dns_name;
use hostplane_engine::{Live, hash, to_json};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{PREFIX, field, yaml_list};
use crate::checks::is_qualified_name;

pub const GATEWAY: &str = "hostplane.dev/gateway";
/// Each of our TLSRoutes has it too, so that it alone tells where clients dial.
pub const GATEWAY_PORT: &str = "hostplane.dev/gateway-port";
pub const LOAD_BALANCER: &str = "hostplane.dev/load-balancer";
pub const LOAD_BALANCER_ANNOTATIONS: &str = "hostplane.dev/load-balancer-annotations";
pub const LOAD_BALANCER_CLASS: &str = "hostplane.dev/load-balancer-class";
pub const EXTERNAL_DNS: &str = "external-dns.alpha.kubernetes.io/hostname";

#[derive(Clone, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Exposure {
    pub gateway: Option<GatewayRef>,
    pub gateway_port: Option<u16>,
    /// `None` leaves the choice to the operator.
    pub has_single_load_balancer: Option<bool>,
    pub load_balancer_annotations: BTreeMap<String, String>,
    pub load_balancer_class: Option<String>,
}

impl Exposure {
    /// Returns whether the key is one of these.
    pub(super) fn take(&mut self, key: &str, value: &str) -> anyhow::Result<bool> {
        match key {
            GATEWAY => self.gateway = Some(value.parse()?),
            GATEWAY_PORT => {
                self.gateway_port = Some(value.parse().ok().context("expected at most 65535")?);
            }
            LOAD_BALANCER => self.has_single_load_balancer = Some(value == "single"),
            LOAD_BALANCER_ANNOTATIONS => {
                let lines = value.lines().map(str::trim).filter(|line| !line.is_empty());
                self.load_balancer_annotations =
                    lines.map(service_annotation).collect::<Result<_, _>>()?;
            }
            LOAD_BALANCER_CLASS => self.load_balancer_class = Some(load_balancer_class(value)?),
            _ => return Ok(false),
        }
        Ok(true)
    }
}

/// What takes the place of a HostedCluster's `spec.services`, if anything does.
pub fn overriding_services<V>(
    hosted: &Live<V>,
) -> Result<Option<Vec<PublishedService>>, FieldError> {
    let read = |text| {
        let spec = Value::from_iter([("services", yaml_list::<Value>(text)?)]);
        // No schema of the API server's has pruned or refused a misspelt one.
        if let Some(unknown) = fields::OF_CLUSTER.unknown_in(&spec).first() {
            bail!(
                "{}: unknown field",
                unknown.field.trim_start_matches("spec.services")
            );
        }
        yaml_list(text)
    };
    let parsed = hosted.annotation(SERVICES).map(read).transpose();
    parsed.map_err(|error| FieldError::new(field(SERVICES), format!("{error:#}")))
}

/// Tells one request of `republish` from another. `object` has its annotations.
pub fn fingerprint<V>(services: &[PublishedService], object: &Live<V>) -> String {
    let settings = [GATEWAY, GATEWAY_PORT, MOVE_OVERLAP].map(|key| object.annotation(key));
    hash::of_text(to_json(&(services, settings)).to_string())
}

/// A Gateway, as `NAMESPACE/NAME` or `NAMESPACE/NAME/LISTENER`.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub struct GatewayRef {
    pub namespace: String,
    pub name: String,
    pub listener: Option<String>,
}

impl FromStr for GatewayRef {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        let parts: Vec<_> = text.split('/').collect();
        match parts[..] {
            [namespace, name, ref listener @ ..]
                if listener.len() <= 1 && parts.iter().all(|part| is_dns_name(part)) =>
            {
                Ok(Self {
                    namespace: namespace.into(),
                    name: name.into(),
                    listener: listener.first().map(|&listener| listener.into()),
                })
            }
            _ => bail!("expected NAMESPACE/NAME or NAMESPACE/NAME/LISTENER"),
        }
    }
}

impl fmt::Display for GatewayRef {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)?;
        (self.listener.iter()).try_for_each(|listener| write!(f, "/{listener}"))
    }
}

/// One line of [`LOAD_BALANCER_ANNOTATIONS`].
pub fn service_annotation(line: &str) -> anyhow::Result<(String, String)> {
    let (key, value) = line
        .split_once('=')
        .filter(|(key, value)| is_qualified_name(key) && !value.contains('\n'))
        .context("expected KEY=VALUE on each line, where KEY is an annotation's")?;
    // That name would escape the rule that the first cluster to claim one keeps it.
    ensure!(
        key != EXTERNAL_DNS,
        "{key} follows from loadBalancer.hostname in spec.services"
    );
    ensure!(
        !key.starts_with(PREFIX) && !key.starts_with(hypershift!("")),
        "{key} is the operator's own"
    );
    Ok((key.into(), value.into()))
}

pub fn load_balancer_class(text: &str) -> anyhow::Result<String> {
    ensure!(
        is_qualified_name(text),
        "expected a name such as service.k8s.aws/nlb"
    );
    Ok(text.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_misspelt_field_of_the_overriding_services_is_refused() {
        let read = |field: &str| {
            let list = format!(
                "- service: APIServer\n  servicePublishingStrategy: {{ type: Route, route: {{ {field}: a.test }} }}"
            );
            let object = serde_json::json!({ "metadata": { "annotations": { SERVICES: list } } });
            overriding_services::<()>(&Live::new(hostplane_engine::kinds::HOSTED_CLUSTER, object))
        };
        assert_eq!(
            read("hostname").unwrap().unwrap()[0]
                .strategy
                .route
                .hostname,
            "a.test"
        );
        let refusal = read("hostName").unwrap_err().problem;
        assert_eq!(
            refusal,
            "[0].servicePublishingStrategy.route.hostName: unknown field"
        );
    }

    #[test]
    fn a_gateway_has_two_or_three_names() {
        for text in ["edge/fleet", "edge/fleet/tls"] {
            assert_eq!(text.parse::<GatewayRef>().unwrap().to_string(), text);
        }
        for text in [
            "",
            "fleet",
            "edge/",
            "edge/fleet/",
            "a/b/c/d",
            "../fleet",
            "Edge/a",
        ] {
            assert!(text.parse::<GatewayRef>().is_err(), "{text}");
        }
    }

    #[test]
    fn a_services_annotation_keeps_its_commas_and_takes_no_host_name() {
        let mut exposure = Exposure::default();
        let mut take = |value: &str| exposure.take(LOAD_BALANCER_ANNOTATIONS, value);
        for refused in [
            "a",
            "=b",
            "a b=c",
            "hostplane.dev/a=b",
            &format!("{EXTERNAL_DNS}=a.test"),
        ] {
            assert!(take(refused).is_err(), "{refused}");
        }
        take("a.test/tags=x=1,y=2\n\n empty=\n").unwrap();
        assert_eq!(
            Vec::from_iter(exposure.load_balancer_annotations),
            [("a.test/tags", "x=1,y=2"), ("empty", "")]
                .map(|(key, value)| (key.into(), value.into()))
        );
    }
}
