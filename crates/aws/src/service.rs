//! Where each service is, in each partition.

use url::Url;

use crate::Variables;
use crate::settings::SettingError;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Service {
    Ec2,
    Kms,
    Route53,
    S3,
    Sts,
}

/// How its regions begin, its domain, and the label and signing region of its one Route 53.
const PARTITIONS: [(&str, &str, &str, &str); 7] = [
    ("cn-", "amazonaws.com.cn", "route53", "cn-northwest-1"),
    ("eu-isoe-", "cloud.adc-e.uk", "route53", "eu-isoe-west-1"),
    ("eusc-", "amazonaws.eu", "route53", "eusc-de-east-1"),
    (
        "us-gov-",
        "amazonaws.com",
        "route53.us-gov",
        "us-gov-west-1",
    ),
    ("us-iso-", "c2s.ic.gov", "route53", "us-iso-east-1"),
    ("us-isob-", "sc2s.sgov.gov", "route53", "us-isob-east-1"),
    ("us-isof-", "csp.hci.ic.gov", "route53", "us-isof-south-1"),
];
const COMMERCIAL: (&str, &str, &str, &str) = ("", "amazonaws.com", "route53", "us-east-1");

impl Service {
    pub fn name(self) -> &'static str {
        match self {
            Self::Ec2 => "ec2",
            Self::Kms => "kms",
            Self::Route53 => "route53",
            Self::S3 => "s3",
            Self::Sts => "sts",
        }
    }

    fn variable(self) -> &'static str {
        match self {
            Self::Ec2 => "AWS_ENDPOINT_URL_EC2",
            Self::Kms => "AWS_ENDPOINT_URL_KMS",
            Self::Route53 => "AWS_ENDPOINT_URL_ROUTE_53",
            Self::S3 => "AWS_ENDPOINT_URL_S3",
            Self::Sts => "AWS_ENDPOINT_URL_STS",
        }
    }

    /// Its address, and the region for which a request is signed.
    pub fn locate<'a>(
        self,
        region: &'a str,
        variables: &Variables,
    ) -> Result<(Url, &'a str), SettingError> {
        // It comes from a spec, and becomes part of a host name.
        if region.is_empty()
            || !region
                .chars()
                .all(|c| matches!(c, 'a'..='z' | '0'..='9' | '-'))
        {
            return Err(SettingError::Region(region.into()));
        }
        let partition = PARTITIONS
            .into_iter()
            .find(|(start, ..)| region.starts_with(start));
        let (_, domain, route53, home) = partition.unwrap_or(COMMERCIAL);
        let (host, region) = match self {
            Self::Route53 => (route53.into(), home),
            _ => (format!("{}.{region}", self.name()), region),
        };
        let usual = format!("https://{host}.{domain}");
        let given = |name| Some((name, variables.get(name)?));
        let (origin, text) = given(self.variable())
            .or(given("AWS_ENDPOINT_URL"))
            .unwrap_or(("the region's address", &usual));
        Ok((http_url(origin, text)?, region))
    }
}

pub fn http_url(origin: &'static str, text: &str) -> Result<Url, SettingError> {
    let url = Url::parse(text)
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or(SettingError::Url(origin))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn locate(service: Service, region: &str, variables: &[(&str, &str)]) -> String {
        let found = service.locate(region, &Variables::of(variables));
        found.map_or_else(
            |problem| problem.to_string(),
            |(url, region)| format!("{url} {region}"),
        )
    }

    #[test]
    fn each_partition_has_its_domain_and_one_route_53() {
        let cases = [
            (
                Service::Ec2,
                "eu-west-1",
                "https://ec2.eu-west-1.amazonaws.com/ eu-west-1",
            ),
            (
                Service::Sts,
                "cn-north-1",
                "https://sts.cn-north-1.amazonaws.com.cn/ cn-north-1",
            ),
            (
                Service::Kms,
                "us-isob-east-1",
                "https://kms.us-isob-east-1.sc2s.sgov.gov/ us-isob-east-1",
            ),
            (
                Service::Route53,
                "eu-west-1",
                "https://route53.amazonaws.com/ us-east-1",
            ),
            (
                Service::Route53,
                "us-gov-east-1",
                "https://route53.us-gov.amazonaws.com/ us-gov-west-1",
            ),
            (
                Service::Ec2,
                "other.test/",
                r#""other.test/" is not a region"#,
            ),
        ];
        for (service, region, expected) in cases {
            assert_eq!(locate(service, region, &[]), expected);
        }
    }

    #[test]
    fn the_variable_of_a_service_beats_that_of_all() {
        let variables = [
            ("AWS_ENDPOINT_URL", "http://all.test"),
            ("AWS_ENDPOINT_URL_ROUTE_53", "dns.test"),
        ];
        assert_eq!(
            locate(Service::Ec2, "eu-west-1", &variables),
            "http://all.test/ eu-west-1"
        );
        let refused = "AWS_ENDPOINT_URL_ROUTE_53 is not an HTTP or HTTPS URL";
        assert_eq!(locate(Service::Route53, "eu-west-1", &variables), refused);
    }
}
