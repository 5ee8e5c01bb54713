//! Private zones, and the CNAME records in them. No name here ends with a dot.

use reqwest::Method;

use crate::error::unless_missing;
use crate::request::{Parameters, Request, encode};
use crate::service::Service;
use crate::xml::{Element, escape};
use crate::{Client, Error, MAX_PAGES, Result};

const VERSION: &str = "2013-04-01";

#[derive(PartialEq, Eq)]
pub struct Cname {
    pub name: String,
    pub target: String,
    pub ttl: u32,
}

impl Client<'_> {
    /// The IDs of the private zones of that name.
    pub async fn private_zones(&self, name: &str) -> Result<Vec<String>> {
        let request = get("ListHostedZones", "hostedzone", Parameters::default());
        let id = |zone: &Element| {
            let is_it = zone
                .at("Config/PrivateZone")
                .text
                .eq_ignore_ascii_case("true")
                && is_named(zone, name);
            is_it.then(|| zone_id(zone.at("Id")))
        };
        self.zone_pages(request, ("NextMarker", "marker"), "HostedZones", &id)
            .await
    }

    /// The same, of those that the VPC sees.
    pub async fn zones_of_vpc(&self, name: &str, vpc: &str) -> Result<Vec<String>> {
        let query = Parameters::of("vpcid", vpc).with("vpcregion", self.region);
        let request = get("ListHostedZonesByVPC", "hostedzonesbyvpc", query);
        let id = |zone: &Element| is_named(zone, name).then(|| zone_id(zone.at("HostedZoneId")));
        self.zone_pages(
            request,
            ("NextToken", "nexttoken"),
            "HostedZoneSummaries",
            &id,
        )
        .await
    }

    /// A zone that is gone has no records.
    pub async fn cname(&self, zone: &str, name: &str) -> Result<Option<Cname>> {
        // The list begins at this name, or at the next if there is none.
        let query = Parameters::of("name", &format!("{name}."))
            .with("type", "CNAME")
            .with("maxitems", "1");
        let answer = unless_missing(
            self.ask(&get("ListResourceRecordSets", &records(zone), query))
                .await,
        )?;
        let is_it = |set: &&Element| is_named(set, name) && set.at("Type").text == "CNAME";
        Ok(answer
            .items("ResourceRecordSets")
            .find(is_it)
            .map(|set| Cname {
                name: name.into(),
                target: set.text_at("ResourceRecords/ResourceRecord/Value"),
                ttl: set.at("TTL").text.parse().unwrap_or_default(),
            }))
    }

    pub async fn put_cname(&self, zone: &str, record: &Cname) -> Result<()> {
        self.change(zone, "UPSERT", record).await
    }

    /// Route 53 refuses if the record has changed since it was read.
    pub async fn delete_cname(&self, zone: &str, record: &Cname) -> Result<()> {
        unless_missing(self.change(zone, "DELETE", record).await)
    }

    async fn change(
        &self,
        zone: &str,
        verb: &str,
        Cname { name, target, ttl }: &Cname,
    ) -> Result<()> {
        let (name, target) = (escape(name), escape(target));
        let body = format!(
            "<ChangeResourceRecordSetsRequest xmlns=\"https://route53.amazonaws.com/doc/{VERSION}/\">\
             <ChangeBatch><Changes><Change><Action>{verb}</Action><ResourceRecordSet>\
             <Name>{name}.</Name><Type>CNAME</Type><TTL>{ttl}</TTL>\
             <ResourceRecords><ResourceRecord><Value>{target}</Value></ResourceRecord></ResourceRecords>\
             </ResourceRecordSet></Change></Changes></ChangeBatch></ChangeResourceRecordSetsRequest>"
        );
        let request = Request::post(
            Service::Route53,
            "ChangeResourceRecordSets",
            "application/xml",
            body,
        );
        self.ask(&Request {
            path: format!("{VERSION}/{}", records(zone)),
            ..request
        })
        .await
        .map(drop)
    }

    async fn zone_pages(
        &self,
        mut request: Request,
        (field, parameter): (&str, &str),
        list: &str,
        pick: &(dyn Fn(&Element) -> Option<String> + Sync),
    ) -> Result<Vec<String>> {
        let (first, mut found) = (request.query.clone(), Vec::new());
        for _ in 0..MAX_PAGES {
            let page = self.ask(&request).await?;
            found.extend(page.items(list).filter_map(pick));
            match page.at(field).text.as_str() {
                "" => return Ok(found),
                next => request.query = first.clone().with(parameter, next),
            }
        }
        Err(Error::endless(request.action))
    }
}

fn get(action: &'static str, path: &str, query: Parameters) -> Request {
    let (path, headers, body) = (format!("{VERSION}/{path}"), Vec::new(), Vec::new());
    Request {
        service: Service::Route53,
        action,
        method: Method::GET,
        path,
        query,
        headers,
        body,
    }
}

fn records(zone: &str) -> String {
    format!(
        "hostedzone/{}/rrset",
        encode(zone.trim_start_matches("/hostedzone/"))
    )
}

fn zone_id(element: &Element) -> String {
    element.text.trim_start_matches("/hostedzone/").into()
}

/// Route 53 answers with a star in octal.
fn is_named(element: &Element, name: &str) -> bool {
    element
        .at("Name")
        .text
        .replace("\\052", "*")
        .trim_end_matches('.')
        .eq_ignore_ascii_case(name)
}
