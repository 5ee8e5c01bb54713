//! Our part of the HostedControlPlane's status.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context as _;
use hostplane_api::control_plane::Status;
use hostplane_engine::{Cluster, Reconciler, Subject, Watch, conditions, kinds};
use parking_lot::Mutex;
use serde_json::{Map, Value, json};

use crate::context::Context;
use crate::controllers::whole_guest;
use crate::openshift;

pub struct Reporter {
    context: Arc<Context>,
    /// For each field, what was last sent and what the schema made of it.
    stored: Mutex<BTreeMap<&'static str, (Value, Value)>>,
}

impl Reporter {
    pub fn new(context: Arc<Context>) -> Self {
        Self {
            context,
            stored: Mutex::default(),
        }
    }

    /// A merge patch can neither drop what a field no longer has, nor store a null.
    async fn replace_fields(
        &self,
        object: &Value,
        fields: BTreeMap<&'static str, Value>,
    ) -> anyhow::Result<()> {
        let mut status = object["status"].as_object().cloned().unwrap_or_default();
        let is_stored = |(name, wanted): (&&str, &Value)| {
            let live = &object["status"][name];
            live == wanted
                || self
                    .stored
                    .lock()
                    .get(name)
                    .is_some_and(|(sent, got)| (sent, got) == (wanted, live))
        };
        if fields.iter().all(is_stored) {
            return Ok(());
        }
        status.extend(
            fields
                .iter()
                .map(|(name, value)| (name.to_string(), value.clone())),
        );
        let answer = self
            .context
            .home()
            .replace_status(kinds::CONTROL_PLANE, object, status.into())
            .await?;
        let stored = fields
            .into_iter()
            .map(|(name, sent)| (name, (sent, answer["status"][name].clone())));
        *self.stored.lock() = stored.collect();
        Ok(())
    }
}

impl Reconciler for Reporter {
    const NAME: &'static str = "status";

    fn watches(&self) -> Vec<Watch> {
        vec![Watch::all(kinds::CONTROL_PLANE)]
    }

    fn affected(&self, _: &Cluster, _: &hostplane_engine::Live) -> Vec<Subject> {
        whole_guest(true)
    }

    /// The list of conditions is shared. A write on an outdated copy is a conflict, and is tried again.
    async fn reconcile(&self, _: &Cluster, _: &Subject) -> anyhow::Result<Option<Duration>> {
        let Some(mut object) = self.context.control_plane() else {
            return Ok(None);
        };
        let posts = self.context.board.read();
        let before = hostplane_api::parse::<Status>(&object, "status")?.conditions;
        let mut list = before.clone();
        let configured = posts
            .configured()
            .map(|finding| ("GuestConfigured", finding));
        for (name, finding) in configured.into_iter().chain(posts.conditions) {
            if list
                .iter()
                .any(|present| present.name == name && openshift::is_given_up(present))
            {
                continue;
            }
            let generation = object["metadata"]["generation"].as_i64();
            conditions::set(&mut list, name, finding, generation, conditions::now());
        }

        let mut changes = Map::new();
        if list != before {
            changes.insert("conditions".into(), json!(list));
        }
        if let Some(count) = posts
            .node_count
            .filter(|count| object["status"]["nodeCount"] != *count)
        {
            changes.insert("nodeCount".into(), count.into());
        }
        if !changes.is_empty() {
            object = self
                .context
                .home()
                .patch_status(kinds::CONTROL_PLANE, &object, changes.into())
                .await?;
        }
        let outcome = self.replace_fields(&object, posts.fields).await;
        self.context.board.post_outcome(
            Self::NAME,
            outcome.context("cannot copy the guest's status"),
        )?;
        Ok(None)
    }
}
