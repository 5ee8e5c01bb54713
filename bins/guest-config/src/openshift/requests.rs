//! Requests that the engine does not make: evictions, forced deletions, and lists of what no cache should hold.

use std::path::Path;
use std::time::Duration;

use anyhow::anyhow;
use hostplane_engine::object::Fields;
use hostplane_engine::{Kind, RequestError};
use http::{HeaderValue, Method};
use kube::config::{KubeConfigOptions, Kubeconfig};
use serde_json::{Value, json};
use url::form_urlencoded::Serializer;

use super::kinds;

const TIMEOUT: Duration = Duration::from_secs(30);
const PAGE_SIZE: &str = "200";
const NAMES_IN_A_MESSAGE: usize = 3;

/// The usual client takes a refused eviction for throttling, and repeats it until the time is up.
pub async fn client_without_retries(path: &Path) -> anyhow::Result<kube::Client> {
    // The parser's message may quote a key.
    let file = Kubeconfig::read_from(path)
        .map_err(|_| anyhow!("cannot load kubeconfig {}", path.display()))?;
    let mut config =
        kube::Config::from_custom_kubeconfig(file, &KubeConfigOptions::default()).await?;
    config.default_retry = false;
    config.headers.push((
        http::header::USER_AGENT,
        HeaderValue::from_static(crate::USER_AGENT),
    ));
    Ok(config.try_into()?)
}

/// The objects that `keep` chooses, read a page at a time. An absent kind has none.
pub async fn list(
    client: &kube::Client,
    kind: &Kind,
    field_selector: &str,
    keep: &(dyn Fn(&Value) -> bool + Sync),
) -> Result<Vec<Value>, RequestError> {
    let root = if kind.group.is_empty() { "api" } else { "apis" };
    let (mut kept, mut next) = (Vec::new(), String::new());
    loop {
        let pairs = [
            ("fieldSelector", field_selector),
            ("limit", PAGE_SIZE),
            ("continue", &next),
        ];
        let query = Serializer::new(String::new()).extend_pairs(pairs).finish();
        let path = format!("/{root}/{}/{}?{query}", kind.api_version(), kind.plural);
        let page = match send(client, Method::GET, &path, None).await {
            Err(error) if error.is_not_found() => return Ok(kept),
            page => page?,
        };
        kept.extend(
            page["items"]
                .items()
                .iter()
                .filter(|object| keep(object))
                .cloned(),
        );
        next = page["metadata"]["continue"].text().into();
        if next.is_empty() {
            return Ok(kept);
        }
    }
}

/// The API server refuses it while a disruption budget is used up.
pub async fn evict(client: &kube::Client, pod: &Value) -> Result<(), RequestError> {
    let eviction = json!({
        "apiVersion": "policy/v1",
        "kind": "Eviction",
        "metadata": { "name": pod.name() },
        "deleteOptions": { "preconditions": { "uid": pod.uid() } },
    });
    remove(client, Method::POST, pod, "/eviction", eviction).await
}

/// Without waiting for a kubelet, which may be gone.
pub async fn delete_at_once(client: &kube::Client, pod: &Value) -> Result<(), RequestError> {
    let options = json!({ "gracePeriodSeconds": 0, "preconditions": { "uid": pod.uid() } });
    remove(client, Method::DELETE, pod, "", options).await
}

async fn remove(
    client: &kube::Client,
    method: Method,
    pod: &Value,
    subresource: &str,
    body: Value,
) -> Result<(), RequestError> {
    let path = format!(
        "/api/v1/namespaces/{}/{}/{}{subresource}",
        pod.namespace(),
        kinds::POD.plural,
        pod.name()
    );
    match send(client, method, &path, Some(body)).await {
        Err(error) if !error.is_not_found() && !error.is_conflict() => Err(error),
        _ => Ok(()),
    }
}

async fn send(
    client: &kube::Client,
    method: Method,
    path: &str,
    body: Option<Value>,
) -> Result<Value, RequestError> {
    let request = http::Request::builder()
        .method(method)
        .uri(path)
        .header("content-type", "application/json");
    let request = request.body(
        body.map(|body| body.to_string().into_bytes())
            .unwrap_or_default(),
    )?;
    match tokio::time::timeout(TIMEOUT, client.request_text(request)).await {
        Ok(Ok(text)) => hostplane_runtime::json::answer(&text).map_err(|_| RequestError::NotJson),
        Ok(Err(kube::Error::Api(status))) => {
            // Only the cause names the budget.
            let cause = status
                .details
                .iter()
                .flat_map(|details| &details.causes)
                .next();
            let message = cause
                .map_or(&status.message, |cause| &cause.message)
                .clone();
            Err(RequestError::Refused {
                code: status.code,
                message,
            })
        }
        Ok(Err(error)) => Err(RequestError::Transport(error.into())),
        Err(_) => Err(RequestError::Timeout),
    }
}

/// `NAMESPACE/NAME`, or the name alone.
pub fn full_name(object: &Value) -> String {
    [object.namespace(), object.name()]
        .join("/")
        .trim_start_matches('/')
        .into()
}

/// For a message that stays short, and the same while the items do.
pub fn some_of(mut items: Vec<String>) -> String {
    items.sort();
    match items.len().saturating_sub(NAMES_IN_A_MESSAGE) {
        0 => items.join(", "),
        more => format!("{} and {more} more", items[..NAMES_IN_A_MESSAGE].join(", ")),
    }
}
