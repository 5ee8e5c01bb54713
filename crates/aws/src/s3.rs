//! The objects of one bucket, in S3 or a server that speaks its protocol. Addresses are in path style.

use std::io::{Read, Write};

use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::Method;

use crate::request::{Parameters, Request, encode_path};
use crate::service::Service;
use crate::sign::sha256;
use crate::transport::Answer;
use crate::xml::{Element, escape};
use crate::{Client, Error, MAX_PAGES, Result};

/// With S3's 10,000 parts, that is 78 GiB for an object.
const PART_BYTES: u64 = 8 << 20;
/// Servers other than AWS's usually have no region, and expect this one.
const USUAL_REGION: &str = "us-east-1";

pub struct Bucket<'a> {
    client: Client<'a>,
    name: &'a str,
}

impl<'a> Client<'a> {
    pub fn bucket(mut self, name: &'a str) -> Bucket<'a> {
        if self.region.is_empty() {
            self.region = USUAL_REGION;
        }
        Bucket { client: self, name }
    }
}

impl Bucket<'_> {
    /// The object appears whole, or not at all.
    pub async fn put(
        &self,
        key: &str,
        mut content: impl Read,
        tags: &[(String, String)],
    ) -> Result<()> {
        let tags = tags
            .iter()
            .fold(Parameters::default(), |all, (name, value)| {
                all.with(name, value)
            })
            .encode();
        let tagged = |mut request: Request| {
            request
                .headers
                .extend((!tags.is_empty()).then(|| ("x-amz-tagging", tags.clone())));
            request
        };
        let first = next_part(&mut content)?;
        if (first.len() as u64) < PART_BYTES {
            let request = self.request("PutObject", Method::PUT, key, Parameters::default(), first);
            return self.client.answer(&tagged(request)).await.map(drop);
        }
        let start = self.request(
            "CreateMultipartUpload",
            Method::POST,
            key,
            Parameters::of("uploads", ""),
            Vec::new(),
        );
        let upload = result(
            "CreateMultipartUpload",
            &self.client.answer(&tagged(start)).await?,
        )?
        .text_at("UploadId");
        let upload = Parameters::of("uploadId", &upload);
        let outcome = self.put_parts(key, &upload, first, content).await;
        if outcome.is_err() {
            // The parts would be paid for until somebody found them.
            let _ = self
                .send(
                    "AbortMultipartUpload",
                    Method::DELETE,
                    key,
                    upload,
                    Vec::new(),
                )
                .await;
        }
        outcome
    }

    async fn put_parts(
        &self,
        key: &str,
        upload: &Parameters,
        mut part: Vec<u8>,
        mut rest: impl Read,
    ) -> Result<()> {
        let mut list = String::new();
        for number in 1_u32.. {
            if part.is_empty() {
                break;
            }
            let query = upload.clone().with("partNumber", &number.to_string());
            let tag = escape(
                self.send("UploadPart", Method::PUT, key, query, part)
                    .await?
                    .header("etag"),
            );
            list += &format!("<Part><PartNumber>{number}</PartNumber><ETag>{tag}</ETag></Part>");
            part = next_part(&mut rest)?;
        }
        let (action, body) = (
            "CompleteMultipartUpload",
            format!("<CompleteMultipartUpload>{list}</CompleteMultipartUpload>"),
        );
        result(
            action,
            &self
                .send(action, Method::POST, key, upload.clone(), body.into())
                .await?,
        )
        .map(drop)
    }

    pub async fn get(&self, key: &str, mut output: impl Write) -> Result<()> {
        const ACTION: &str = "GetObject";
        let mut done = 0;
        loop {
            let mut request =
                self.request(ACTION, Method::GET, key, Parameters::default(), Vec::new());
            request
                .headers
                .push(("range", format!("bytes={done}-{}", done + PART_BYTES - 1)));
            let answer = self.client.answer(&request).await?;
            output
                .write_all(&answer.body)
                .map_err(|error| Error::other(ACTION, format!("cannot save it: {error}")))?;
            done += answer.body.len() as u64;
            // Without this header, the answer is the whole object.
            let size = answer
                .header("content-range")
                .rsplit('/')
                .next()
                .and_then(|size| size.parse().ok());
            if answer.body.is_empty() || size.is_none_or(|size: u64| done >= size) {
                return Ok(());
            }
        }
    }

    pub async fn list(&self, prefix: &str) -> Result<Vec<String>> {
        const ACTION: &str = "ListObjectsV2";
        let first = Parameters::of("list-type", "2").with("prefix", prefix);
        let (mut keys, mut query) = (Vec::new(), first.clone());
        for _ in 0..MAX_PAGES {
            let page = result(
                ACTION,
                &self
                    .send(ACTION, Method::GET, "", query, Vec::new())
                    .await?,
            )?;
            keys.extend(
                page.children
                    .iter()
                    .filter(|child| child.name() == "Contents")
                    .map(|object| object.text_at("Key")),
            );
            if page.text_at("IsTruncated") != "true" {
                return Ok(keys);
            }
            query = first
                .clone()
                .with("continuation-token", &page.text_at("NextContinuationToken"));
        }
        Err(Error::endless(ACTION))
    }

    pub async fn delete(&self, key: &str) -> Result<()> {
        self.send(
            "DeleteObject",
            Method::DELETE,
            key,
            Parameters::default(),
            Vec::new(),
        )
        .await
        .map(drop)
    }

    async fn send(
        &self,
        action: &'static str,
        method: Method,
        key: &str,
        query: Parameters,
        body: Vec<u8>,
    ) -> Result<Answer> {
        self.client
            .answer(&self.request(action, method, key, query, body))
            .await
    }

    fn request(
        &self,
        action: &'static str,
        method: Method,
        key: &str,
        query: Parameters,
        body: Vec<u8>,
    ) -> Request {
        let mut headers = vec![("x-amz-content-sha256", sha256(&body))];
        if method == Method::PUT {
            // Not every server checks the other sum, and a bucket with object lock demands this one.
            headers.push(("content-md5", BASE64_STANDARD.encode(md5::compute(&body).0)));
        }
        let path = encode_path(format!("{}/{key}", self.name).trim_end_matches('/'));
        Request {
            service: Service::S3,
            action,
            method,
            path,
            query,
            headers,
            body,
        }
    }
}

fn next_part(content: &mut impl Read) -> Result<Vec<u8>> {
    let mut part = Vec::new();
    let read = content.take(PART_BYTES).read_to_end(&mut part);
    read.map(|_| part)
        .map_err(|error| Error::other("PutObject", format!("cannot read the file: {error}")))
}

/// S3 may send an error under the status 200.
fn result(action: &'static str, answer: &Answer) -> Result<Element> {
    match Element::parse(&answer.text()) {
        Some(root) if root.name().ends_with("Result") => Ok(root),
        Some(root) if root.name() == "Error" => {
            Err(Error::refused(action, 500, &root.text_at("Code")))
        }
        _ => Err(Error::other(action, "the answer is not S3's XML")),
    }
}
