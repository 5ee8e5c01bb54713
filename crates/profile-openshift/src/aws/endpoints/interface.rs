//! The VPC endpoint itself.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use anyhow::{bail, ensure};
use hostplane_aws::Kind;
use hostplane_aws::ec2::{Endpoint, EndpointChange, EndpointState, NewEndpoint, Tags};
use parking_lot::Mutex;

use super::Link;
use crate::aws::views::EndpointServiceStatus;

const NAME_TAG: &str = "AWSEndpointService";
/// EC2 may not list what it has just made.
const LISTING_DELAY: Duration = Duration::from_mins(2);

/// The endpoints that we made and have not seen in a list yet.
#[derive(Default)]
pub struct Newborn(Mutex<BTreeMap<String, Instant>>);

pub async fn keep(link: &Link<'_>, group: &str, mut tags: Tags) -> anyhow::Result<Endpoint> {
    let (service, recorded) = (
        link.object.status.endpoint_service_name.as_str(),
        link.object.status.endpoint_id.as_str(),
    );
    let mut ours = find(link).await?;
    let fits =
        |endpoint: &Endpoint| endpoint.state == EndpointState::Alive && endpoint.service == service;
    let present = ours.iter().position(fits).map(|at| ours.remove(at));
    delete(link, &ours).await?;
    let in_use = present
        .as_ref()
        .map_or(&[][..], |endpoint| &endpoint.subnets);
    let subnets = subnets(link, in_use).await?;

    let Some(endpoint) = present else {
        tags.insert(NAME_TAG.into(), link.object.name().into());
        // The ID in the status is never cleared, so each successor is a new occasion.
        let occasion = &format!("{} after {recorded}", link.object.uid());
        let new = NewEndpoint {
            vpc: &link.site.vpc,
            service,
            subnets: &subnets,
            group,
            tags: &tags,
            occasion,
        };
        let made = link.ec2.create_endpoint(&new).await?;
        tracing::info!(id = made.id, "created a VPC endpoint");
        link.newborn
            .0
            .lock()
            .insert(made.id.clone(), Instant::now());
        record(link, &made).await?;
        ensure!(
            fits(&made),
            "VPC endpoint {} is unusable, and will be replaced",
            made.id
        );
        return Ok(made);
    };
    record(link, &endpoint).await?;
    let in_use: Vec<_> = endpoint.subnets.iter().map(String::as_str).collect();
    let change = EndpointChange {
        add_subnets: subnets
            .iter()
            .copied()
            .filter(|id| !in_use.contains(id))
            .collect(),
        remove_subnets: in_use
            .iter()
            .copied()
            .filter(|id| !subnets.contains(id))
            .collect(),
        add_group: Some(group).filter(|group| endpoint.groups.iter().all(|id| id != group)),
    };
    if change != EndpointChange::default() {
        link.ec2.modify_endpoint(&endpoint.id, &change).await?;
        tracing::info!(id = endpoint.id, "changed a VPC endpoint");
    }
    Ok(endpoint)
}

async fn record(link: &Link<'_>, endpoint: &Endpoint) -> anyhow::Result<()> {
    link.record(EndpointServiceStatus {
        endpoint_id: endpoint.id.clone(),
        ..Default::default()
    })
    .await
}

pub async fn release(link: &Link<'_>) -> anyhow::Result<()> {
    let ours = find(link).await?;
    delete(link, &ours).await?;
    if !ours.is_empty()
        && let Some(left) = find(link).await?.first()
    {
        bail!("waiting for AWS to delete VPC endpoint {}", left.id);
    }
    Ok(())
}

/// Those made for this object that are not gone, with the recorded one first.
async fn find(link: &Link<'_>) -> anyhow::Result<Vec<Endpoint>> {
    let (name, recorded, vpc) = (
        link.object.name(),
        link.object.status.endpoint_id.as_str(),
        link.site.vpc.as_str(),
    );
    let mut found = Vec::new();
    if !vpc.is_empty() {
        found = link
            .ec2
            .endpoints(&[("vpc-id", vpc), (&format!("tag:{NAME_TAG}"), name)])
            .await?;
    }
    let is_listed = |found: &[Endpoint], id: &str| found.iter().any(|endpoint| endpoint.id == id);
    if !recorded.is_empty() && !is_listed(&found, recorded) {
        found.extend(link.ec2.endpoint(recorded).await?);
    }
    let mut newborn = link.newborn.0.lock();
    newborn.retain(|id, made| made.elapsed() < LISTING_DELAY && !is_listed(&found, id));
    ensure!(
        !newborn.contains_key(recorded),
        "waiting for AWS to list VPC endpoint {recorded}"
    );

    // Every cluster in the VPC uses the same names, so that tag alone proves nothing.
    found.retain(|endpoint| {
        let is_recorded =
            endpoint.id == recorded && endpoint.tags.get(NAME_TAG).is_some_and(|tag| tag == name);
        let leads_here = endpoint.service == link.object.status.endpoint_service_name;
        endpoint.state != EndpointState::Deleted
            && (is_recorded || leads_here || link.site.has_marked(&endpoint.tags))
    });
    found.sort_by_key(|endpoint| endpoint.id != recorded);
    Ok(found)
}

async fn delete(link: &Link<'_>, endpoints: &[Endpoint]) -> anyhow::Result<()> {
    for endpoint in endpoints
        .iter()
        .filter(|endpoint| endpoint.state != EndpointState::Deleting)
    {
        link.ec2.delete_endpoint(&endpoint.id).await?;
        tracing::info!(
            id = endpoint.id,
            service = endpoint.service,
            "deleted a VPC endpoint"
        );
    }
    Ok(())
}

/// One for each zone, as EC2 demands. One that is in use keeps its place, and with it its connections.
async fn subnets<'a>(link: &Link<'a>, in_use: &[String]) -> anyhow::Result<Vec<&'a str>> {
    let listed: BTreeSet<_> = link
        .object
        .spec
        .subnet_ids
        .iter()
        .map(String::as_str)
        .collect();
    let mut subnets = Vec::from_iter(listed);
    let is_in_use = |id: &str| in_use.iter().any(|used| used == id);
    if subnets.len() < 2 || subnets.iter().all(|id| is_in_use(id)) {
        return Ok(subnets);
    }
    let zones = match link.ec2.zones_of_subnets(&subnets).await {
        // Older roles lack this right. If two share a zone, EC2 will say so.
        Err(error) if error.kind == Kind::Denied => return Ok(subnets),
        zones => zones?,
    };
    subnets.sort_by_key(|id| !is_in_use(id));
    let mut taken = BTreeSet::new();
    subnets.retain(|id| zones.get(*id).is_none_or(|zone| taken.insert(zone)));
    Ok(subnets)
}
