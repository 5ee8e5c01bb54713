//! The names under which workers find the endpoint.

use anyhow::{Context, bail};
use hostplane_aws::ec2::EndpointState;
use hostplane_aws::route53::Cname;
use hostplane_engine::Live;

use super::Link;
use crate::aws::views::{ControlPlane, EndpointServiceStatus, ServiceName};
use crate::publishing::services::{PRIVATE_API_SERVER, PRIVATE_ROUTER};

const TTL: u32 = 300;

pub async fn keep(
    link: &Link<'_>,
    control_plane: &Live<ControlPlane>,
    endpoint: &str,
    target: &str,
) -> anyhow::Result<()> {
    let labels: &[_] = match link.object.name() {
        PRIVATE_API_SERVER => &["api"],
        PRIVATE_ROUTER if control_plane.route(ServiceName::ApiServer).is_some() => {
            &["api", "*.apps"]
        }
        PRIVATE_ROUTER => &["*.apps"],
        _ => return Ok(()),
    };
    let domain = format!("{}.hypershift.local", control_plane.name());
    let names: Vec<_> = labels
        .iter()
        .map(|label| format!("{label}.{domain}"))
        .collect();
    let zone = match control_plane.aws().shared_vpc.local_zone_id.as_str() {
        "" => find_zone(link, &domain).await?,
        given => given.into(),
    };
    remove(
        link,
        if zone == link.object.status.dns_zone_id {
            &names
        } else {
            &[]
        },
        Some(endpoint),
    )
    .await?;
    // A record has no tags, so only the status leads back to it.
    link.record(EndpointServiceStatus {
        dns_zone_id: zone.clone(),
        dns_names: names.clone(),
        ..Default::default()
    })
    .await?;
    for name in names {
        let wanted = Cname {
            name,
            target: target.into(),
            ttl: TTL,
        };
        if link.route53.cname(&zone, &wanted.name).await?.as_ref() != Some(&wanted) {
            link.route53.put_cname(&zone, &wanted).await?;
            tracing::info!(name = wanted.name, zone, "wrote a DNS record");
        }
    }
    Ok(())
}

/// Once the endpoint is gone.
pub async fn release(link: &Link<'_>) -> anyhow::Result<()> {
    remove(link, &[], None).await
}

/// Clusters of one name have zones of one name.
async fn find_zone(link: &Link<'_>, domain: &str) -> anyhow::Result<String> {
    let (mut zones, vpc) = (link.route53.private_zones(domain).await?, &link.site.vpc);
    if let Some(at) = zones
        .iter()
        .position(|zone| *zone == link.object.status.dns_zone_id)
    {
        return Ok(zones.swap_remove(at));
    }
    if zones.len() > 1 {
        let ambiguous = || format!("several private hosted zones are named {domain}");
        zones = link
            .route53
            .zones_of_vpc(domain, vpc)
            .await
            .with_context(ambiguous)?;
    }
    let Some(zone) = zones.pop() else {
        bail!("there is no private hosted zone {domain} for {vpc}")
    };
    Ok(zone)
}

/// Deletes the recorded names that are not `kept`.
async fn remove(link: &Link<'_>, kept: &[String], endpoint: Option<&str>) -> anyhow::Result<()> {
    let zone = link.object.status.dns_zone_id.as_str();
    let recorded = link.object.status.dns_names.iter().map(String::as_str);
    let stale: Vec<_> = recorded
        .filter(|name| !zone.is_empty() && kept.iter().all(|it| it != name))
        .collect();
    for name in stale {
        let Some(record) = link.route53.cname(zone, name).await? else {
            continue;
        };
        if is_ours(link, &record, endpoint).await? {
            link.route53.delete_cname(zone, &record).await?;
            tracing::info!(name, zone, "deleted a DNS record");
        }
    }
    Ok(())
}

/// Not if somebody has since pointed the name to something else that exists.
async fn is_ours(link: &Link<'_>, record: &Cname, endpoint: Option<&str>) -> anyhow::Result<bool> {
    // An endpoint's name is `vpce-ID-RANDOM.SERVICE...`.
    let Some(rest) = record.target.strip_prefix("vpce-") else {
        return Ok(false);
    };
    let id = format!("vpce-{}", rest.split(['-', '.']).next().unwrap_or_default());
    Ok(endpoint == Some(&id)
        || link
            .ec2
            .endpoint(&id)
            .await?
            .is_none_or(|other| other.state != EndpointState::Alive))
}
