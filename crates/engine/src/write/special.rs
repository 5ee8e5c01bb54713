//! Writes that no desired state can describe: approvals, evictions, forced deletions and re-encryption.

use serde::Serialize;
use serde_json::json;

use crate::ownership::MANAGER;
use crate::requests::Request;
use crate::{Live, Namespace, ObjectId, RequestError};

impl Namespace<'_> {
    /// Approves or denies a CertificateSigningRequest with this condition. It fails with a conflict
    /// if the request has changed since it was read.
    pub async fn decide<V>(
        &self,
        request: &Live<V>,
        condition: &impl Serialize,
    ) -> Result<(), RequestError> {
        let patch = json!({ "status": { "conditions": [condition] } });
        self.merge(request.kind(), request.json(), "/approval", patch)
            .await
            .map(drop)
    }

    /// The API server refuses it while a disruption budget is used up. It does so as it throttles, so
    /// the cluster's client must not retry. A pod that has gone or was replaced is no error.
    pub async fn evict<V>(&self, pod: &Live<V>) -> Result<(), RequestError> {
        let eviction = json!({
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": { "name": pod.name() },
            "deleteOptions": { "preconditions": { "uid": pod.uid() } },
        });
        let path = format!("{}/eviction", self.path(&pod.id())?);
        unless_gone(
            self.write(pod.kind(), &path, Request::Evict(&eviction))
                .await,
        )
    }

    /// Does not wait for the pod's kubelet, which may be gone. A pod that has gone or was replaced is no error.
    pub async fn delete_at_once<V>(&self, pod: &Live<V>) -> Result<(), RequestError> {
        self.delete_within(pod, 0).await
    }

    /// The same, in place of the pod's own grace period. With any, the pod stays until its kubelet has ended it.
    pub async fn delete_within<V>(&self, pod: &Live<V>, seconds: u32) -> Result<(), RequestError> {
        let options =
            json!({ "gracePeriodSeconds": seconds, "preconditions": { "uid": pod.uid() } });
        let path = self.path(&pod.id())?;
        unless_gone(
            self.write(pod.kind(), &path, Request::Delete(&options))
                .await,
        )
    }

    /// Deletes the very workload that was read, and leaves its pods running for the next of its name.
    pub async fn delete_sparing_pods<V>(&self, workload: &Live<V>) -> Result<(), RequestError> {
        let options =
            json!({ "propagationPolicy": "Orphan", "preconditions": { "uid": workload.uid() } });
        let path = self.path(&workload.id())?;
        unless_gone(
            self.write(workload.kind(), &path, Request::Delete(&options))
                .await,
        )
    }

    /// Sends an empty patch, which makes the API server store the object again if an older key
    /// encrypts it. An object that has gone is no error.
    pub async fn reencrypt(&self, id: &ObjectId) -> Result<(), RequestError> {
        let path = format!("{}?fieldManager={MANAGER}", self.path(id)?);
        match self.write(id.kind, &path, Request::Merge(&json!({}))).await {
            Err(error) if !error.is_not_found() => Err(error),
            _ => Ok(()),
        }
    }
}

fn unless_gone<T>(answer: Result<T, RequestError>) -> Result<(), RequestError> {
    match answer {
        Err(error) if !error.is_not_found() && !error.is_conflict() => Err(error),
        _ => Ok(()),
    }
}
