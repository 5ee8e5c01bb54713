//! Signature Version 4.

use aws_sigv4::http_request::{SignableBody, SignableRequest, SigningSettings, sign};
use aws_sigv4::sign::v4::SigningParams;
use jiff::Timestamp;
use url::Url;

use crate::credentials::Credentials;
use crate::request::Request;
use crate::{Error, Result};

/// Who signs, for which service in which region, and when.
pub struct Signer<'a> {
    pub credentials: &'a Credentials,
    pub service: &'a str,
    pub region: &'a str,
    pub now: Timestamp,
}

impl Signer<'_> {
    /// All the headers of the request.
    pub fn headers(&self, request: &Request, url: &Url) -> Result<Vec<(&'static str, String)>> {
        // The library's own error could quote a token.
        let failed = || Error::other(request.action, "the request cannot be signed");
        let Credentials {
            id, secret, token, ..
        } = self.credentials;
        let identity =
            aws_credential_types::Credentials::new(id, secret, token.clone(), None, "hostplane")
                .into();
        let parameters = SigningParams::builder()
            .identity(&identity)
            .region(self.region)
            .name(self.service)
            .time(self.now.into())
            .settings(SigningSettings::default())
            .build()
            .map_err(|_| failed())?;
        let given = request
            .headers
            .iter()
            .map(|(name, value)| (*name, value.as_str()));
        let body = SignableBody::Bytes(&request.body);
        let signed = SignableRequest::new(request.method.as_str(), url.as_str(), given, body)
            .and_then(|signable| sign(signable, &parameters.into()))
            .map_err(|_| failed())?;
        let (added, _) = signed.into_parts().0.into_parts();
        let mut headers = request.headers.clone();
        headers.extend(
            added
                .iter()
                .map(|header| (header.name(), header.value().into())),
        );
        Ok(headers)
    }
}

#[cfg(test)]
mod tests {
    use reqwest::Method;

    use super::*;
    use crate::request::Parameters;
    use crate::service::Service;

    #[test]
    fn credentials_that_no_header_can_hold_cause_no_panic() {
        let request = Request::form(Service::Sts, "", "", &Parameters::default());
        for (id, token) in [("a\nb", None), ("a", Some("b\nc")), ("é", Some("é"))] {
            let credentials = &Credentials::lasting(id, "secret", token);
            let signer = Signer {
                credentials,
                service: "sts",
                region: "us-east-1",
                now: Timestamp::now(),
            };
            let _ = signer.headers(&request, &"https://sts.test".parse().unwrap());
        }
    }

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
            signer.headers(&request, &url).unwrap().pop().unwrap().1,
            "AWS4-HMAC-SHA256 Credential=AKIDEXAMPLE/20150830/us-east-1/iam/aws4_request, \
             SignedHeaders=content-type;host;x-amz-date, \
             Signature=5d672d79c15b13162d9279b0855cfba6789a8edb4c82c400e06b5924a6f2b5d7"
        );
    }
}
