//! How clients and workers reach a cluster.

use std::net::IpAddr;

use anyhow::{Context, ensure};
use clap::ValueEnum;
use hostplane_api::control_plane::{
    Hostname, NodePort, PublishedService, PublishingMethod, PublishingStrategy, ServiceName,
};
use hostplane_control_plane::annotations::exposure::{
    self, GATEWAY, GATEWAY_PORT, GatewayRef, LOAD_BALANCER_ANNOTATIONS, LOAD_BALANCER_CLASS,
};
use hostplane_engine::object::is_dns_name;
use hostplane_release::Profile;

#[derive(clap::Args)]
pub struct Publishing {
    /// How clients and workers reach the control plane [default: node-port with --address, gateway with --gateway, else load-balancer]
    #[arg(long, value_name = "HOW")]
    publish: Option<Way>,
    /// For node ports: an address or name of the management cluster's nodes
    #[arg(long, value_name = "HOST", value_parser = host)]
    address: Option<String>,
    /// For a Gateway: which one. Add /LISTENER to choose among its listeners
    #[arg(long, value_name = "NAMESPACE/NAME")]
    gateway: Option<GatewayRef>,
    /// For a Gateway: a domain all of whose names lead to it
    #[arg(long, value_name = "DOMAIN", value_parser = domain)]
    domain: Option<String>,
    /// For a Gateway: the port that clients dial [default: the listener's]
    #[arg(long, value_name = "PORT", value_parser = clap::value_parser!(u16).range(1..))]
    gateway_port: Option<u16>,
    /// For a load balancer: its class
    #[arg(long, value_name = "CLASS", value_parser = exposure::load_balancer_class)]
    load_balancer_class: Option<String>,
    /// For a load balancer: an annotation of its Service; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = exposure::service_annotation)]
    load_balancer_annotation: Vec<(String, String)>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Way {
    LoadBalancer,
    NodePort,
    Gateway,
}

fn host(text: &str) -> anyhow::Result<String> {
    ensure!(
        text.parse::<IpAddr>().is_ok() || is_dns_name(text),
        "expected an IP address or a host name"
    );
    Ok(text.into())
}

fn domain(text: &str) -> anyhow::Result<String> {
    let domain = text.trim_end_matches('.').to_ascii_lowercase();
    ensure!(
        is_dns_name(&domain) && domain.parse::<IpAddr>().is_err(),
        "expected a domain such as clusters.example.com"
    );
    Ok(domain)
}

fn by(method: PublishingMethod) -> PublishingStrategy {
    PublishingStrategy {
        method,
        node_port: None,
        load_balancer: Hostname::default(),
        route: Hostname::default(),
    }
}

impl Publishing {
    pub fn ip_address(&self) -> Option<IpAddr> {
        self.address.as_ref()?.parse().ok()
    }

    /// Whether any of the flags is there.
    pub fn is_given(&self) -> bool {
        let has_way = self.publish.is_some() || self.address.is_some() || self.domain.is_some();
        has_way || self.annotations().next().is_some()
    }

    pub fn is_by_gateway(&self) -> bool {
        self.way() == Way::Gateway
    }

    pub fn services(
        &self,
        namespace: &str,
        name: &str,
        profile: Profile,
    ) -> anyhow::Result<[PublishedService; 4]> {
        self.check(profile)?;
        let strategy = |label| self.strategy(&format!("{label}.{name}.{namespace}"));
        let (ignition, oauth) = match (profile, self.way()) {
            // HyperShift's CRD demands the entry.
            (Profile::Kubernetes, _) => (strategy("ignition")?, by(PublishingMethod::None)),
            // OpenShift's control plane has no load balancer for these two.
            (Profile::OpenShift, Way::LoadBalancer) => {
                (by(PublishingMethod::Route), by(PublishingMethod::Route))
            }
            (Profile::OpenShift, _) => (strategy("ignition")?, strategy("oauth")?),
        };
        let all = [
            (ServiceName::ApiServer, strategy("api")?),
            (ServiceName::Konnectivity, strategy("tunnel")?),
            (ServiceName::Ignition, ignition),
            (ServiceName::OAuthServer, oauth),
        ];
        Ok(all.map(|(service, strategy)| PublishedService { service, strategy }))
    }

    /// For what `spec.services` has no field for.
    pub fn annotations(&self) -> impl Iterator<Item = (&'static str, String)> {
        let lines = (self.load_balancer_annotation.iter())
            .map(|(key, value)| format!("{key}={value}"))
            .reduce(|lines, line| format!("{lines}\n{line}"));
        [
            (GATEWAY, self.gateway.as_ref().map(ToString::to_string)),
            (GATEWAY_PORT, self.gateway_port.map(|port| port.to_string())),
            (LOAD_BALANCER_CLASS, self.load_balancer_class.clone()),
            (LOAD_BALANCER_ANNOTATIONS, lines),
        ]
        .into_iter()
        .filter_map(|(key, value)| Some((key, value?)))
    }

    fn way(&self) -> Way {
        self.publish
            .unwrap_or(match (&self.address, &self.gateway) {
                (Some(_), _) => Way::NodePort,
                (_, Some(_)) => Way::Gateway,
                _ => Way::LoadBalancer,
            })
    }

    fn check(&self, profile: Profile) -> anyhow::Result<()> {
        let flags = [
            ("address", Way::NodePort, self.address.is_some()),
            ("gateway", Way::Gateway, self.gateway.is_some()),
            ("domain", Way::Gateway, self.domain.is_some()),
            ("gateway-port", Way::Gateway, self.gateway_port.is_some()),
            (
                "load-balancer-class",
                Way::LoadBalancer,
                self.load_balancer_class.is_some(),
            ),
            (
                "load-balancer-annotation",
                Way::LoadBalancer,
                !self.load_balancer_annotation.is_empty(),
            ),
        ];
        for (flag, way, _) in flags.into_iter().filter(|(.., is_given)| *is_given) {
            let word = way.to_possible_value().unwrap_or_default();
            ensure!(
                way == self.way(),
                "--{flag} is for --publish {}, and the other flags ask for {}",
                word.get_name(),
                self.way()
                    .to_possible_value()
                    .unwrap_or_default()
                    .get_name()
            );
            ensure!(
                profile == Profile::Kubernetes || way == Way::NodePort,
                "--{flag} is for Kubernetes, and not for OpenShift"
            );
        }
        Ok(())
    }

    /// On a Gateway, the service's name begins with `labels`.
    fn strategy(&self, labels: &str) -> anyhow::Result<PublishingStrategy> {
        Ok(match self.way() {
            Way::LoadBalancer => by(PublishingMethod::LoadBalancer),
            Way::NodePort => {
                let address =
                    (self.address.clone()).context("--publish node-port needs --address")?;
                PublishingStrategy {
                    node_port: Some(NodePort {
                        address,
                        port: None,
                    }),
                    ..by(PublishingMethod::NodePort)
                }
            }
            Way::Gateway => {
                let domain = (self.gateway.as_ref().and(self.domain.as_ref()))
                    .context("--publish gateway needs --gateway and --domain")?;
                let hostname = format!("{labels}.{domain}");
                ensure!(
                    is_dns_name(&hostname),
                    "--domain is too long for {hostname}"
                );
                PublishingStrategy {
                    route: Hostname { hostname },
                    ..by(PublishingMethod::Route)
                }
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use clap::{Args, Command, FromArgMatches};

    use super::*;

    /// The routes' names and the annotations, or the refusal.
    fn chosen(profile: Profile, flags: &str) -> String {
        let outcome = || {
            let command = Publishing::augment_args(Command::new("create").no_binary_name(true));
            let flags =
                Publishing::from_arg_matches(&command.try_get_matches_from(flags.split(' '))?)?;
            let services = flags.services("team", "demo", profile)?;
            let names = services.map(|one| one.strategy.route.hostname).into_iter();
            let all = names.chain(flags.annotations().map(|(_, value)| value));
            anyhow::Ok(Vec::from_iter(all.filter(|text| !text.is_empty())).join(" "))
        };
        outcome().unwrap_or_else(|error| error.to_string())
    }

    #[test]
    fn the_flags_become_names_and_annotations() {
        assert_eq!(
            chosen(
                Profile::Kubernetes,
                "--gateway=edge/fleet --domain=A.test. --gateway-port=443"
            ),
            "api.demo.team.a.test tunnel.demo.team.a.test ignition.demo.team.a.test edge/fleet 443"
        );
        assert_eq!(
            chosen(
                Profile::Kubernetes,
                "--load-balancer-class=a --load-balancer-annotation=b=c,d --load-balancer-annotation=e="
            ),
            "a b=c,d\ne="
        );
    }

    #[test]
    fn a_flag_that_would_do_nothing_is_refused() {
        for (flags, refusal) in [
            (
                "--publish=gateway --domain=a.test",
                "needs --gateway and --domain",
            ),
            ("--gateway=a/b", "needs --gateway and --domain"),
            ("--gateway=b --domain=a.test", "expected NAMESPACE/NAME"),
            ("--gateway=a/b --domain=*.a.test", "expected a domain"),
            ("--domain=a.test", "--domain is for --publish gateway"),
            (
                "--address=a.test --load-balancer-class=a",
                "is for --publish load-balancer",
            ),
            ("--load-balancer-annotation=a=b\nc=d", "expected KEY=VALUE"),
        ] {
            let said = chosen(Profile::Kubernetes, flags);
            assert!(said.contains(refusal), "{flags}: {said}");
        }
        assert_eq!(
            chosen(Profile::OpenShift, "--gateway=a/b --domain=a.test"),
            "--gateway is for Kubernetes, and not for OpenShift"
        );
    }
}
