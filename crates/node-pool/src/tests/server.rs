//! An API server in memory, which keeps a journal of what each write leaves behind.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use hostplane_engine::{
    Cluster, Controllers, Kind, Live, Metrics, Reconciler, Subject, Watch, hash,
};
use http::{Method, Request, Response};
use serde_json::{Value, json};

use super::Registry;
use crate::{NodePools, triggers};

const TIME: &str = "2030-01-01T00:00:00Z";

#[derive(Default)]
struct State {
    /// By plural, namespace and name.
    objects: BTreeMap<[String; 3], Value>,
    journal: String,
    shows_objects: bool,
    lacks_v1beta2: bool,
    refused: Option<(&'static str, u16)>,
}

#[derive(Clone, Default)]
pub struct Server(Arc<Mutex<State>>);

/// Fills the cache, and starts no pass.
struct Watcher;

impl Reconciler for Watcher {
    const NAME: &'static str = "watcher";

    fn watches(&self) -> Vec<Watch> {
        triggers::watches()
    }

    fn affected(&self, _: &Cluster, _: &Live) -> Vec<Subject> {
        Vec::new()
    }

    async fn reconcile(&self, _: &Cluster, _: &Subject) -> anyhow::Result<Option<Duration>> {
        Ok(None)
    }
}

impl Server {
    /// Creates the object, or merges `fields` into it.
    pub fn put(&self, kind: &Kind, namespace: &str, name: &str, fields: Value) {
        let metadata = json!({"name": name, "namespace": namespace, "uid": format!("uid-{name}"), "resourceVersion": "1"});
        let new =
            json!({"apiVersion": kind.api_version(), "kind": kind.name, "metadata": metadata});
        let objects = &mut self.0.lock().unwrap().objects;
        let key = [kind.plural, namespace, name].map(String::from);
        json_patch::merge(objects.entry(key).or_insert(new), &fields);
    }

    /// Merges `fields` into each object whose name starts with `prefix`.
    pub fn change(&self, kind: &Kind, prefix: &str, fields: Value) {
        for ([plural, _, name], object) in &mut self.0.lock().unwrap().objects {
            if plural == kind.plural && name.starts_with(prefix) {
                json_patch::merge(object, &fields);
            }
        }
    }

    pub fn get(&self, kind: &Kind, namespace: &str, name: &str) -> Value {
        let key = [kind.plural, namespace, name].map(String::from);
        let objects = &self.0.lock().unwrap().objects;
        objects.get(&key).cloned().unwrap_or_default()
    }

    pub fn remove(&self, kind: &Kind, namespace: &str, name: &str) {
        let key = [kind.plural, namespace, name].map(String::from);
        self.0.lock().unwrap().objects.remove(&key).unwrap();
    }

    /// As Cluster API before 1.11.
    pub fn serve_only_v1beta1(&self) {
        self.0.lock().unwrap().lacks_v1beta2 = true;
    }

    /// The journal has whole objects from now on, or else their digests.
    pub fn show_objects(&self, shows_objects: bool) {
        self.0.lock().unwrap().shows_objects = shows_objects;
    }

    /// The next pass cannot write objects of this kind.
    pub fn refuse(&self, kind: &Kind, code: u16) {
        self.0.lock().unwrap().refused = Some((kind.plural, code));
    }

    pub fn journal(&self) -> String {
        self.0.lock().unwrap().journal.clone()
    }

    /// One pass over the pool `clusters/workers`, by an operator that has just started.
    pub fn pass(&self, title: &str) {
        self.0.lock().unwrap().journal += &format!("# {title}\n");
        let server = self.clone();
        let service = tower::service_fn(move |request| server.clone().answer(request));
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build();
        let outcome = runtime.unwrap().block_on(async {
            let metrics = Metrics::register(&prometheus::Registry::new()).unwrap();
            let cluster = Arc::new(Cluster::new(kube::Client::new(service, "default"), metrics));
            let mut controllers = Controllers::new(cluster.clone());
            controllers.add(Watcher);
            let pools = NodePools {
                scope: String::new(),
                registry: Registry,
            };
            let pass = async {
                cluster.listed().await;
                pools
                    .reconcile(&cluster, &Subject::new("clusters", "workers"))
                    .await
            };
            tokio::select! {
                ended = controllers.run(None) => panic!("{ended:?}"),
                outcome = pass => outcome,
            }
        });
        let outcome = outcome.map_err(|error| hostplane_runtime::describe(&*error));
        let mut state = self.0.lock().unwrap();
        state.refused = None;
        state.journal += &format!("next: {outcome:?}\n");
    }

    async fn answer(
        self,
        request: Request<kube::client::Body>,
    ) -> Result<Response<kube::client::Body>, Infallible> {
        let (head, body) = request.into_parts();
        if head
            .uri
            .query()
            .is_some_and(|query| query.contains("watch=true"))
        {
            std::future::pending::<()>().await;
        }
        let body = serde_json::from_slice(&body.collect_bytes().await.unwrap()).unwrap_or_default();
        let outcome = self
            .0
            .lock()
            .unwrap()
            .handle(&head.method, head.uri.path(), body);
        let code = outcome.as_ref().err().copied().unwrap_or(200);
        let body = outcome.unwrap_or(json!({"kind": "Status", "status": "Failure", "reason": "Test", "message": "refused", "code": code}));
        Ok(Response::builder()
            .status(code)
            .body(body.to_string().into_bytes().into())
            .unwrap())
    }
}

impl State {
    fn handle(&mut self, method: &Method, path: &str, mut body: Value) -> Result<Value, u16> {
        if self.lacks_v1beta2 && path.starts_with("/apis/cluster.x-k8s.io/v1beta2") {
            return Err(404);
        }
        let parts =
            Vec::from_iter(
                path.split('/')
                    .skip(if path.starts_with("/apis/") { 4 } else { 3 }),
            );
        let (namespace, plural, name) = match parts[..] {
            [] => {
                let all = triggers::watches()
                    .into_iter()
                    .map(|watch| json!({"name": watch.kind.plural}));
                return Ok(json!({"resources": Value::from_iter(all)}));
            }
            ["namespaces", namespace, plural] => (namespace, plural, None),
            ["namespaces", namespace, plural, name, ..] => (namespace, plural, Some(name)),
            [plural, ..] => ("", plural, None),
        };
        if method == Method::GET && name.is_none() {
            let all = self
                .objects
                .iter()
                .filter(|(key, _)| key[0] == plural && key[1].starts_with(namespace));
            let items = Value::from_iter(all.map(|(_, object)| object.clone()));
            return Ok(json!({"metadata": {"resourceVersion": "1"}, "items": items}));
        }
        if let Some((_, code)) = self
            .refused
            .filter(|(refused, _)| *refused == plural && method != Method::GET)
        {
            return Err(code);
        }
        if plural == "events" {
            self.journal += &format!("event {}\n", body["message"]);
            return Ok(body);
        }
        let name = name
            .or(body["metadata"]["name"].as_str())
            .unwrap()
            .to_owned();
        let key = [plural, namespace, &name].map(String::from);
        let before = self.objects.get(&key).cloned();
        let version = body["metadata"]["resourceVersion"].clone();
        pin_chance(&mut body);
        let mut object = match (method.as_str(), before.clone()) {
            ("POST", Some(_)) => return Err(409),
            ("POST", None) => {
                let metadata = json!({"namespace": namespace, "uid": format!("uid-{name}")});
                json_patch::merge(&mut body["metadata"], &metadata);
                body
            }
            (_, None) => return Err(404),
            ("GET", Some(object)) => return Ok(object),
            ("DELETE", Some(_)) => {
                self.objects.remove(&key);
                self.journal += &format!("DELETE {plural} {name}\n");
                return Ok(json!({}));
            }
            (_, Some(object)) if object["metadata"]["resourceVersion"] != version => {
                return Err(409);
            }
            (_, Some(mut object)) => {
                json_patch::merge(&mut object, &body);
                object
            }
        };
        object["metadata"]
            .as_object_mut()
            .unwrap()
            .remove("resourceVersion");
        self.journal += &format!(
            "{method} {plural} {name} {}\n",
            hash::of_text(object.to_string())
        );
        if path.ends_with("/status") {
            let known = before.unwrap()["status"]["conditions"]
                .as_array()
                .cloned()
                .unwrap_or_default();
            for new in object["status"]["conditions"].as_array().unwrap() {
                let is_fault = new["status"] != "True" && new["reason"] != "AsExpected";
                if !known.contains(new) && (is_fault || self.shows_objects) {
                    let [name, status, reason] =
                        ["type", "status", "reason"].map(|key| new[key].as_str().unwrap());
                    self.journal += &format!("  {name}={status} {reason} {}\n", new["message"]);
                }
            }
        } else if self.shows_objects || plural.ends_with("templates") {
            self.journal += &format!("  {object}\n");
        }
        let next = version
            .as_str()
            .map_or(1, |text| text.parse::<u32>().unwrap() + 1);
        object["metadata"]["resourceVersion"] = next.to_string().into();
        self.objects.insert(key, object.clone());
        Ok(object)
    }
}

/// Replaces what differs from run to run: times, and the random token.
fn pin_chance(value: &mut Value) {
    match value {
        Value::String(text) if text.parse::<jiff::Timestamp>().is_ok() => *text = TIME.into(),
        Value::Array(items) => items.iter_mut().for_each(pin_chance),
        Value::Object(fields) => {
            if let Some(token) = fields.get_mut("token") {
                *token = "dG9rZW4=".into();
            }
            if fields.contains_key("old_token") {
                fields.insert("token".into(), "bmV3".into());
            }
            fields.values_mut().for_each(pin_chance);
        }
        _ => {}
    }
}
