//! Finding, making and deleting a security group of the cluster.

use anyhow::bail;
use hostplane_aws::ec2::{Direction, Group, Peer, Rule, Tags};
use hostplane_aws::{Client, Kind, Result};

use super::site::Site;

/// A group whose name is the infrastructure ID and `suffix`.
pub struct Claim<'a> {
    pub ec2: &'a Client<'a>,
    pub site: &'a Site,
    pub suffix: String,
    /// The ID in the status, or empty.
    pub recorded: &'a str,
}

impl Claim<'_> {
    pub fn name(&self) -> String {
        format!("{}{}", self.site.infra_id, self.suffix)
    }

    /// The tags that a group has at least.
    pub fn named(&self, mut tags: Tags) -> Tags {
        tags.entry("Name".into()).or_insert_with(|| self.name());
        tags
    }

    pub async fn ensure(&self, description: &str, tags: &Tags) -> anyhow::Result<Group> {
        let name = self.name();
        match self.find().await? {
            Some(group) if self.owns(&group) => return Ok(group),
            Some(Group { id, .. }) => {
                bail!("security group {id} has the name {name}, but not this cluster's tag")
            }
            None => {}
        }
        let id = self
            .ec2
            .create_group(&self.site.vpc, &name, description, tags)
            .await?;
        tracing::info!(id, name, "created a security group");
        Ok(Group {
            id,
            name,
            tags: tags.clone(),
            ..Group::default()
        })
    }

    pub async fn release(&self) -> Result<()> {
        let Some(group) = self.find().await?.filter(|group| self.owns(group)) else {
            return Ok(());
        };
        let outcome = self.ec2.delete_group(&group.id).await;
        match &outcome {
            Ok(()) => tracing::info!(id = group.id, "deleted a security group"),
            Err(error) if error.kind == Kind::InUse => self.untie(&group).await?,
            Err(_) => {}
        }
        outcome
    }

    /// Two groups that name each other could never go. The other rules stay, since nodes may still run.
    async fn untie(&self, group: &Group) -> Result<()> {
        for (direction, rules) in [
            (Direction::Ingress, &group.ingress),
            (Direction::Egress, &group.egress),
        ] {
            let ties = rules
                .iter()
                .filter(|rule| matches!(&rule.peer, Peer::Group(id) if *id != group.id));
            let ties: Vec<_> = ties.cloned().collect();
            if !ties.is_empty() {
                self.ec2.revoke(&group.id, direction, &ties).await?;
            }
        }
        Ok(())
    }

    /// The name comes first, as `resourceTags` may replace the tag by which HyperShift looks.
    async fn find(&self) -> Result<Option<Group>> {
        if self.site.vpc.is_empty() {
            if self.recorded.is_empty() {
                return Ok(None);
            }
            let found = self.ec2.groups(&[("group-id", self.recorded)]).await?;
            return Ok(found
                .into_iter()
                .find(|group| group.name.ends_with(&self.suffix)));
        }
        let (name, vpc) = (self.name(), ("vpc-id", self.site.vpc.as_str()));
        if let Some(group) = self.ec2.groups(&[vpc, ("group-name", &name)]).await?.pop() {
            return Ok(Some(group));
        }
        let tagged = self.ec2.groups(&[vpc, ("tag:Name", &name)]).await?;
        Ok(tagged.into_iter().find(|group| group.id == self.recorded))
    }

    fn owns(&self, group: &Group) -> bool {
        group.id == self.recorded || self.site.has_marked(&group.tags)
    }
}

/// Adds the rules that the group lacks. Others stay: the cloud controller adds some for its load balancers.
pub async fn admit(ec2: &Client<'_>, group: &Group, rules: Vec<Rule>) -> Result<()> {
    let mut missing = Vec::new();
    for rule in rules {
        if !group.ingress.contains(&rule) && !missing.contains(&rule) {
            missing.push(rule);
        }
    }
    if missing.is_empty() || is_added(ec2, group, &missing).await? {
        return Ok(());
    }
    // What we read was behind, and one duplicate spoils the whole request.
    for rule in missing.chunks(1) {
        is_added(ec2, group, rule).await?;
    }
    Ok(())
}

async fn is_added(ec2: &Client<'_>, group: &Group, rules: &[Rule]) -> Result<bool> {
    match ec2.admit(&group.id, rules).await {
        Err(error) if error.kind == Kind::Duplicate => Ok(false),
        outcome => outcome.map(|()| true),
    }
}
