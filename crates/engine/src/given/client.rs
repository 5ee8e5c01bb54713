//! Requests about objects whose kinds only discovery knows.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};
use hostplane_api::views;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::object::{Address, Given};
use crate::drift::digest_of;
use crate::raw::segment;
use crate::requests::Request;
use crate::{Cluster, Live, RequestError, to_json};

/// Not the manager of our own objects, so that neither apply removes the other's fields.
const MANAGER: &str = "hostplane-manifests";

#[derive(Default, Deserialize)]
#[serde(default)]
struct Discovery {
    resources: Vec<Resource>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Resource {
    name: String,
    kind: String,
    namespaced: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Managed {
    metadata: Managers,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Managers {
    managed_fields: Vec<Manager>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Manager {
    manager: String,
    fields_v1: Value,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Deletion<'a> {
    preconditions: Preconditions<'a>,
    propagation_policy: &'static str,
}

#[derive(Serialize)]
struct Preconditions<'a> {
    uid: &'a str,
}

impl Given {
    /// It changes with this object, and when `live` is replaced or somebody edits a field that we
    /// applied: the API server then takes that field from our manager.
    pub fn fingerprint(&self, live: &Live) -> String {
        let managers = live.view::<Managed>().metadata.managed_fields;
        let ours = managers.iter().find(|entry| entry.manager == MANAGER);
        let fields = ours.map(|entry| &entry.fields_v1);
        BASE64_STANDARD_NO_PAD.encode(digest_of(&(&self.body, live.uid(), fields)))
    }
}

/// A client for one pass. It asks discovery once about each version of a group.
pub struct AnyKind<'a> {
    cluster: &'a Cluster,
    discovered: BTreeMap<String, Discovery>,
}

impl<'a> AnyKind<'a> {
    pub fn new(cluster: &'a Cluster) -> Self {
        Self {
            cluster,
            discovered: BTreeMap::new(),
        }
    }

    /// `None` too if the cluster lacks the kind.
    pub async fn fetch(&mut self, address: &Address) -> Result<Option<Live>, RequestError> {
        match self.send(address, "", Request::Get).await {
            Err(error) if error.is_not_found() => Ok(None),
            answer => answer.map(Some),
        }
    }

    /// A server-side apply, which takes over the fields that it names.
    pub async fn apply(&mut self, object: &Given) -> Result<Live, RequestError> {
        let query = format!("?fieldManager={MANAGER}&force=true");
        self.send(&object.address, &query, Request::Apply(&object.body))
            .await
    }

    /// Deletes the very object that was read, and no later one of its name.
    pub async fn delete(&mut self, address: &Address, live: &Live) -> Result<(), RequestError> {
        let options = to_json(&Deletion {
            preconditions: Preconditions { uid: live.uid() },
            propagation_policy: "Background",
        });
        match self.send(address, "", Request::Delete(&options)).await {
            Err(error) if !error.is_not_found() => Err(error),
            _ => Ok(()),
        }
    }

    async fn send(
        &mut self,
        address: &Address,
        query: &str,
        request: Request<'_>,
    ) -> Result<Live, RequestError> {
        let path = self.path(address).await? + query;
        if !matches!(request, Request::Get) {
            let writes = &self.cluster.metrics.writes;
            writes.with_label_values(&[&address.kind]).inc();
        }
        self.cluster
            .send(&path, request)
            .await
            .map(Live::of_any_kind)
    }

    async fn path(&mut self, address: &Address) -> Result<String, RequestError> {
        let Address {
            api_version,
            kind,
            name,
            ..
        } = address;
        let root = match api_version.split_once('/') {
            Some((group, version)) => format!("/apis/{}/{}", segment(group)?, segment(version)?),
            None => format!("/api/{}", segment(api_version)?),
        };
        if !self.discovered.contains_key(&root) {
            let discovery = match self.cluster.send(&root, Request::Get).await {
                Err(error) if error.is_not_found() => Discovery::default(),
                answer => views::read(&answer?),
            };
            self.discovered.insert(root.clone(), discovery);
        }
        let mut resources = self
            .discovered
            .get(&root)
            .into_iter()
            .flat_map(|known| &known.resources);
        // A subresource may have the kind of its parent.
        let resource = resources.find(|one| one.kind == *kind && !one.name.contains('/'));
        let resource = resource.ok_or_else(|| RequestError::Refused {
            code: 404,
            message: format!("the cluster has no kind {kind} in {api_version}"),
        })?;
        let scope = match resource.namespaced {
            true => format!("/namespaces/{}", segment(address.namespace_or_default())?),
            false => String::new(),
        };
        Ok(format!(
            "{root}{scope}/{}/{}",
            segment(&resource.name)?,
            segment(name)?
        ))
    }
}
