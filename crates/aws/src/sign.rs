//! Signature Version 4.

use aws_lc_rs::{digest, hmac};
use jiff::Timestamp;
use url::{Position, Url};

use crate::credentials::Credentials;
use crate::request::{Request, encode_path};

const ALGORITHM: &str = "AWS4-HMAC-SHA256";

/// Who signs, for which service in which region, and when.
pub struct Signer<'a> {
    pub credentials: &'a Credentials,
    pub service: &'a str,
    pub region: &'a str,
    pub now: Timestamp,
}

impl Signer<'_> {
    /// All the headers of the request. The query of `url` is sorted already.
    pub fn headers(&self, request: &Request, url: &Url) -> Vec<(&'static str, String)> {
        let Self {
            credentials,
            service,
            region,
            now,
        } = self;
        let time = now.strftime("%Y%m%dT%H%M%SZ").to_string();
        let mut headers = request.headers.clone();
        headers.push((
            "host",
            url[Position::BeforeHost..Position::AfterPort].into(),
        ));
        headers.push(("x-amz-date", time.clone()));
        headers.extend(
            credentials
                .token
                .clone()
                .map(|token| ("x-amz-security-token", token)),
        );
        headers.sort();

        let names = headers
            .iter()
            .map(|(name, _)| *name)
            .collect::<Vec<_>>()
            .join(";");
        let lines: String = headers
            .iter()
            .map(|(name, value)| format!("{name}:{value}\n"))
            .collect();
        // Every service but S3 wants the path encoded a second time.
        let path = if *service == "s3" {
            url.path().into()
        } else {
            encode_path(url.path())
        };
        let (query, body) = (url.query().unwrap_or_default(), sha256(&request.body));
        let canonical = format!(
            "{}\n{path}\n{query}\n{lines}\n{names}\n{body}",
            request.method
        );

        let scope = format!("{}/{region}/{service}/aws4_request", now.strftime("%Y%m%d"));
        let signed = format!("{ALGORITHM}\n{time}\n{scope}\n{}", sha256(canonical));
        let step = |key: Vec<u8>, text: &str| {
            hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &key), text.as_bytes())
                .as_ref()
                .to_vec()
        };
        let key = scope
            .split('/')
            .fold(format!("AWS4{}", credentials.secret).into_bytes(), step);
        let (id, signature) = (&credentials.id, hex(&step(key, &signed)));
        let proof = format!(
            "{ALGORITHM} Credential={id}/{scope}, SignedHeaders={names}, Signature={signature}"
        );
        headers.push(("authorization", proof));
        headers
    }
}

pub fn sha256(bytes: impl AsRef<[u8]>) -> String {
    hex(digest::digest(&digest::SHA256, bytes.as_ref()).as_ref())
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

#[cfg(test)]
mod tests {
    use reqwest::Method;

    use super::*;
    use crate::request::Parameters;
    use crate::service::Service;

    #[test]
    fn the_example_of_the_iam_user_guide_gets_its_published_signature() {
        let credentials = Credentials::lasting(
            "AKIDEXAMPLE",
            "wJalrXUtnFEMI/K7MDENG+bPxRfiCYEXAMPLEKEY",
            None,
        );
        let now = "2015-08-30T12:36:00Z".parse().unwrap();
        let form = Request::form(Service::Sts, "", "", &Parameters::default());
        let request = Request {
            method: Method::GET,
            body: Vec::new(),
            ..form
        };
        let query = Parameters::of("Version", "2010-05-08")
            .with("Action", "ListUsers")
            .encode();
        let url = format!("https://iam.amazonaws.com/?{query}")
            .parse()
            .unwrap();
        let signer = Signer {
            credentials: &credentials,
            service: "iam",
            region: "us-east-1",
            now,
        };
        assert_eq!(
            signer.headers(&request, &url).pop().unwrap().1,
            "AWS4-HMAC-SHA256 Credential=AKIDEXAMPLE/20150830/us-east-1/iam/aws4_request, \
             SignedHeaders=content-type;host;x-amz-date, \
             Signature=5d672d79c15b13162d9279b0855cfba6789a8edb4c82c400e06b5924a6f2b5d7"
        );
    }
}
