//! moto's server, and an account in it as its owner sees it.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Child;
use std::sync::LazyLock;

use hostplane_engine::object::Fields;
use serde_json::{Map, Value};

use crate::support::hosted::unique;
use crate::support::process::{Process, free_port, tool};
use crate::support::wait_until;

pub static MOTO: LazyLock<Moto> = LazyLock::new(Moto::start);
pub const REGION: &str = "us-east-1";
pub const DOMAIN: &str = "example.hypershift.local";

pub struct Moto {
    port: u16,
    _process: (Process, Child),
}

impl Moto {
    fn start() -> Self {
        let (port, folder) = (free_port(), tempfile::tempdir().unwrap().keep());
        let mut command = tool("moto_server");
        command
            .args(["--host=127.0.0.1", &format!("--port={port}")])
            .env_clear();
        command
            .env("AWS_EC2_METADATA_DISABLED", "true")
            .env("MOTO_EC2_LOAD_DEFAULT_AMIS", "false");
        let process = Process::start(&mut command);
        let guard = process.end_with_the_test_run(&folder);
        wait_until("moto to listen", || {
            TcpStream::connect(("127.0.0.1", port)).is_ok()
        });
        Self {
            port,
            _process: (process, guard),
        }
    }

    /// `headers` has whole lines. Returns the status and the body.
    pub fn exchange(&self, method: &str, target: &str, headers: &str, body: &str) -> (u16, String) {
        // moto's state is not safe from two requests at once.
        static TURN: std::sync::Mutex<()> = std::sync::Mutex::new(());
        let _turn = TURN.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
        let mut stream = TcpStream::connect(("127.0.0.1", self.port)).unwrap();
        let request = format!(
            "{method} {target} HTTP/1.0\r\n{headers}content-length: {}\r\n\r\n{body}",
            body.len()
        );
        stream.write_all(request.as_bytes()).unwrap();
        let mut answer = String::new();
        stream.read_to_string(&mut answer).unwrap();
        (
            answer[9..12].parse().unwrap(),
            answer.split_once("\r\n\r\n").unwrap().1.into(),
        )
    }
}

#[derive(Clone)]
pub struct Account {
    pub id: String,
    pub vpc: String,
}

impl Account {
    pub fn new() -> Self {
        let mut account = Self {
            id: format!("1{:011}", unique()),
            vpc: String::new(),
        };
        account.vpc = account.new_vpc();
        account
    }

    #[track_caller]
    pub fn call(&self, service: &str, method: &str, target: &str, content: (&str, &str)) -> String {
        // moto tells the service by the scope of the signature.
        let headers = format!(
            "host: 127.0.0.1\r\nx-moto-account-id: {}\r\n{}\r\n\
             authorization: AWS4-HMAC-SHA256 Credential=owner/20260101/{REGION}/{service}/aws4_request, Signature=0\r\n",
            self.id, content.0,
        );
        let (status, body) = MOTO.exchange(method, target, &headers, content.1);
        assert!(status < 300, "{target} {}: {body}", content.1);
        body
    }

    #[track_caller]
    pub fn ec2(&self, action: &str, parameters: &str) -> Value {
        let body = format!("Action={action}&Version=2016-11-15&{parameters}");
        parse(&self.call(
            "ec2",
            "POST",
            "/",
            ("content-type: application/x-www-form-urlencoded", &body),
        ))
    }

    #[track_caller]
    pub fn route53(&self, method: &str, path: &str, body: &str) -> Value {
        parse(&self.call(
            "route53",
            method,
            &format!("/2013-04-01/{path}"),
            ("content-type: text/xml", body),
        ))
    }

    pub fn new_vpc(&self) -> String {
        self.ec2("CreateVpc", "CidrBlock=10.0.0.0/16")["vpc"]["vpcId"]
            .text()
            .into()
    }

    pub fn new_subnet(&self, zone: char, number: u8) -> String {
        let parameters = format!(
            "VpcId={}&AvailabilityZone={REGION}{zone}&CidrBlock=10.0.{number}.0/24",
            self.vpc
        );
        self.ec2("CreateSubnet", &parameters)["subnet"]["subnetId"]
            .text()
            .into()
    }

    pub fn new_group(&self, name: &str) -> String {
        let parameters = format!(
            "VpcId={}&GroupName={name}&GroupDescription=theirs",
            self.vpc
        );
        self.ec2("CreateSecurityGroup", &parameters)["groupId"]
            .text()
            .into()
    }

    pub fn new_zone(&self, vpc: &str) -> String {
        let body = format!(
            "<CreateHostedZoneRequest><Name>{DOMAIN}.</Name><CallerReference>{}</CallerReference>\
             <HostedZoneConfig><PrivateZone>true</PrivateZone></HostedZoneConfig>\
             <VPC><VPCRegion>{REGION}</VPCRegion><VPCId>{vpc}</VPCId></VPC></CreateHostedZoneRequest>",
            unique(),
        );
        self.route53("POST", "hostedzone", &body)["HostedZone"]["Id"]
            .text()
            .replace("/hostedzone/", "")
    }

    /// Without the VPC's own.
    pub fn groups(&self) -> Vec<Value> {
        let all = self.ec2("DescribeSecurityGroups", "");
        all["securityGroupInfo"]
            .items()
            .iter()
            .filter(|group| group["groupName"] != "default")
            .cloned()
            .collect()
    }

    pub fn group(&self, name: &str) -> Value {
        self.groups()
            .into_iter()
            .find(|group| group["groupName"] == name)
            .unwrap_or_default()
    }

    pub fn endpoints(&self) -> Vec<Value> {
        let all = self.ec2("DescribeVpcEndpoints", "");
        all["vpcEndpointSet"]
            .items()
            .iter()
            .filter(|endpoint| endpoint["state"] != "deleted")
            .cloned()
            .collect()
    }

    /// Each CNAME as its first labels and its target.
    pub fn records(&self, zone: &str) -> Vec<(String, String)> {
        let all = self.route53("GET", &format!("hostedzone/{zone}/rrset"), "");
        let names = all["ResourceRecordSets"]
            .items()
            .iter()
            .filter(|set| set["Type"] == "CNAME");
        let label = |set: &Value| {
            set["Name"]
                .text()
                .replace("\\052", "*")
                .replace(&format!(".{DOMAIN}."), "")
        };
        let mut records: Vec<_> = names
            .map(|set| {
                (
                    label(set),
                    set["ResourceRecords"][0]["Value"].text().to_owned(),
                )
            })
            .collect();
        records.sort();
        records
    }

    pub fn change_record(&self, zone: &str, verb: &str, label: &str, target: &str) {
        let body = format!(
            "<ChangeResourceRecordSetsRequest><ChangeBatch><Changes><Change><Action>{verb}</Action><ResourceRecordSet>\
             <Name>{label}.{DOMAIN}.</Name><Type>CNAME</Type><TTL>300</TTL><ResourceRecords><ResourceRecord>\
             <Value>{target}</Value></ResourceRecord></ResourceRecords></ResourceRecordSet></Change></Changes>\
             </ChangeBatch></ChangeResourceRecordSetsRequest>"
        );
        self.route53("POST", &format!("hostedzone/{zone}/rrset"), &body);
    }
}

fn parse(xml: &str) -> Value {
    fn convert(node: roxmltree::Node) -> Value {
        let children = || node.children().filter(roxmltree::Node::is_element);
        match children().next().map(|first| first.tag_name().name()) {
            None => node.text().unwrap_or_default().trim().into(),
            Some("item" | "ResourceRecordSet" | "ResourceRecord") => {
                children().map(convert).collect()
            }
            Some(_) => children()
                .map(|child| (child.tag_name().name().into(), convert(child)))
                .collect::<Map<_, _>>()
                .into(),
        }
    }
    convert(
        roxmltree::Document::parse(xml.trim())
            .unwrap()
            .root_element(),
    )
}

/// Sorted, as `KEY=VALUE`.
pub fn tags(resource: &Value) -> Vec<String> {
    let pairs = resource["tagSet"]
        .items()
        .iter()
        .map(|tag| format!("{}={}", tag["key"].text(), tag["value"].text()));
    sorted(pairs)
}

/// Sorted, as `PROTOCOL FROM-TO PEER`, with `self` for the group itself.
pub fn rules(group: &Value) -> Vec<String> {
    sorted(group["ipPermissions"].items().iter().flat_map(|rule| {
        let lists = [
            ("ipRanges", "cidrIp"),
            ("ipv6Ranges", "cidrIpv6"),
            ("groups", "groupId"),
        ];
        let peers = lists
            .into_iter()
            .flat_map(|(list, field)| rule[list].items().iter().map(move |peer| &peer[field]));
        peers.map(|peer| {
            let peer = if *peer == group["groupId"] {
                "self"
            } else {
                peer.text()
            };
            format!(
                "{} {}-{} {peer}",
                rule["ipProtocol"].text(),
                rule["fromPort"].text(),
                rule["toPort"].text()
            )
        })
    }))
}

pub fn sorted(texts: impl IntoIterator<Item = impl Into<String>>) -> Vec<String> {
    let mut texts: Vec<_> = texts.into_iter().map(Into::into).collect();
    texts.sort();
    texts
}
