//! One bucket on loopback, which speaks as much of the three protocols as a backup needs.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::Arc;

use bytes::Bytes;
use hostplane_runtime::http::server::{accept_until, protocol};
use http::request::Parts;
use http::{Request, Response};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use tokio::net::TcpListener;

pub const BUCKET: &str = "backups";
const DATE: &str = "Thu, 01 Jan 2026 00:00:00 GMT";

#[derive(Default)]
pub struct State {
    pub objects: BTreeMap<String, Vec<u8>>,
    /// Of the upload under way.
    pub parts: Vec<u8>,
    pub requests: Vec<Parts>,
    /// Answers to give first, by their status and body. `None` lets a request through.
    pub script: Vec<Option<(u16, &'static str)>>,
}

pub struct Mock {
    pub url: String,
    pub state: Arc<Mutex<State>>,
}

impl Mock {
    pub async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let mock = Self {
            url: format!("http://{}", listener.local_addr().unwrap()),
            state: Arc::default(),
        };
        let state = mock.state.clone();
        tokio::spawn(accept_until(
            listener,
            16,
            std::future::pending(),
            move |stream| converse(stream, state.clone()),
        ));
        mock
    }
}

async fn converse(stream: tokio::net::TcpStream, state: Arc<Mutex<State>>) {
    let state = &state;
    let service = service_fn(move |request: Request<Incoming>| async move {
        let (head, body) = request.into_parts();
        let body = body.collect().await.unwrap().to_bytes();
        let mut state = state.lock();
        let answer = state.answer(&head, &body);
        state.requests.push(head);
        Ok::<_, Infallible>(answer)
    });
    let _ = protocol()
        .serve_connection(TokioIo::new(stream), service)
        .await;
}

fn reply(status: u16, body: impl Into<Bytes>) -> Response<Full<Bytes>> {
    Response::builder()
        .status(status)
        .header("etag", "\"1\"")
        .header("last-modified", DATE)
        .body(Full::new(body.into()))
        .unwrap()
}

fn with(
    mut answer: Response<Full<Bytes>>,
    name: &'static str,
    value: &str,
) -> Response<Full<Bytes>> {
    answer.headers_mut().insert(name, value.parse().unwrap());
    answer
}

fn decode(text: &str) -> String {
    url::form_urlencoded::parse(text.as_bytes())
        .next()
        .unwrap_or_default()
        .0
        .into()
}

impl State {
    fn answer(&mut self, head: &Parts, body: &[u8]) -> Response<Full<Bytes>> {
        if !self.script.is_empty()
            && let Some((status, body)) = self.script.remove(0)
        {
            return with(reply(status, body), "location", "/elsewhere");
        }
        let method = head.method.as_str();
        if matches!(method, "PUT" | "POST") && !head.headers.contains_key("content-length") {
            return reply(411, "");
        }
        let query: BTreeMap<_, _> =
            url::form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes()).collect();
        let has = |name| query.contains_key(name);
        let key = decode(
            head.uri
                .path()
                .strip_prefix(&format!("/{BUCKET}/"))
                .unwrap_or_default(),
        );
        match (method, query.get("comp").map(|comp| &**comp)) {
            ("POST", None) if head.uri.path().ends_with("/token") => {
                reply(200, r#"{"access_token":"issued","expires_in":3600}"#)
            }
            ("POST", None) if has("uploads") => reply(
                200,
                "<InitiateMultipartUploadResult><UploadId>1</UploadId></InitiateMultipartUploadResult>",
            ),
            ("PUT", _) if has("partNumber") || has("blockid") => {
                self.parts.extend(body);
                reply(200, "")
            }
            ("POST", None) | ("PUT", Some("blocklist")) => {
                self.objects.insert(key, std::mem::take(&mut self.parts));
                reply(
                    200,
                    "<CompleteMultipartUploadResult><ETag>1</ETag></CompleteMultipartUploadResult>",
                )
            }
            ("PUT", _) => {
                self.objects.insert(key, body.into());
                reply(200, "")
            }
            ("GET", comp) if has("prefix") => {
                let after = query.get("continuation-token").or(query.get("marker"));
                reply(
                    200,
                    self.page(
                        &query["prefix"],
                        after.map_or("", |key| key),
                        comp.is_some(),
                    ),
                )
            }
            ("GET", _) => self.range(&key, head.headers["range"].to_str().unwrap()),
            ("DELETE", _) if has("uploadId") => {
                self.parts.clear();
                reply(204, "")
            }
            ("DELETE", _) => {
                self.objects.remove(&key);
                reply(204, "")
            }
            ("POST", Some("batch")) => self.delete_batch(str::from_utf8(body).unwrap()),
            _ => reply(400, ""),
        }
    }

    /// One object on each page.
    fn page(&self, prefix: &str, after: &str, is_azure: bool) -> String {
        let found = self
            .objects
            .keys()
            .find(|key| key.starts_with(prefix) && key.as_str() > after);
        match (found, is_azure) {
            (None, false) => "<ListBucketResult></ListBucketResult>".into(),
            (None, true) => "<EnumerationResults><Blobs/></EnumerationResults>".into(),
            (Some(key), false) => format!(
                "<ListBucketResult><Contents><Key>{key}</Key><Size>1</Size>\
                 <LastModified>2026-01-01T00:00:00Z</LastModified></Contents>\
                 <NextContinuationToken>{key}</NextContinuationToken></ListBucketResult>"
            ),
            (Some(key), true) => format!(
                "<EnumerationResults><Blobs><Blob><Name>{key}</Name><Properties>\
                 <Last-Modified>{DATE}</Last-Modified><Content-Length>1</Content-Length>\
                 <Content-Type>a/b</Content-Type></Properties></Blob></Blobs>\
                 <NextMarker>{key}</NextMarker></EnumerationResults>"
            ),
        }
    }

    fn range(&self, key: &str, range: &str) -> Response<Full<Bytes>> {
        let Some(object) = self.objects.get(key) else {
            return reply(404, "<Error><Code>NoSuchKey</Code></Error>");
        };
        let (first, last) = range.trim_start_matches("bytes=").split_once('-').unwrap();
        let (first, size): (usize, _) = (first.parse().unwrap(), object.len());
        let last = (size - 1).min(last.parse().unwrap());
        with(
            reply(206, object[first..=last].to_vec()),
            "content-range",
            &format!("bytes {first}-{last}/{size}"),
        )
    }

    fn delete_batch(&mut self, batch: &str) -> Response<Full<Bytes>> {
        let (_, rest) = batch.split_once(&format!("DELETE /{BUCKET}/")).unwrap();
        self.objects
            .remove(&decode(rest.split([' ', '?']).next().unwrap()));
        let body = "--b\r\nContent-Type: application/http\r\nContent-ID: 0\r\n\r\n\
                    HTTP/1.1 202 Accepted\r\nx-ms-version: 1\r\n\r\n--b--\r\n";
        with(
            reply(202, body),
            "content-type",
            "multipart/mixed; boundary=b",
        )
    }
}
