//! The plan for platform None in full, and each other case as its difference from that.

use std::collections::BTreeMap;
use std::sync::Arc;

use hostplane_engine::hash;
use hostplane_engine::object::Fields;
use hostplane_release::registry::{Payload, Pinned};
use serde_json::json;

use super::*;
use crate::testing::Example;

/// Each case has a patch of the control plane, objects beside it, and objects in the guest.
const CASES: &str = include_str!("cases.yaml");

fn by_id(objects: &Value) -> BTreeMap<ObjectId, Value> {
    let known = || kinds::BUILT_IN.iter().chain(kinds::INSTALLED);
    let entry = |object: &Value| {
        let is_its = |kind: &&&Kind| {
            object["kind"] == kind.name && object["group"].as_str().is_none_or(|g| g == kind.group)
        };
        let kind = known().find(is_its).unwrap();
        (kind.named(object.name()), object.clone())
    };
    objects.items().iter().map(entry).collect()
}

fn planned(usual: &Value, case: &Value) -> Plan {
    let mut example = Example::new(json!({}));
    example.object = usual["controlPlane"].clone();
    if !case["controlPlane"].is_null() {
        merge(&mut example.object, case["controlPlane"].clone());
    }
    let is_early = case["early"] == true;
    example.live = by_id(if is_early {
        &Value::Null
    } else {
        &usual["home"]
    });
    example.live.extend(by_id(&case["home"]));
    example.environment.is_managed_azure = case["managedAzure"] == true;
    let mut config = Config::unchecked(
        &example.object,
        &example.settings,
        &example.environment,
        &example,
    )
    .unwrap();
    let at = |host: &str, port| Endpoint {
        host: host.into(),
        port,
    };
    if !is_early {
        config.addresses.api_server = at("api.test", 6443);
    }
    let tags = "apiserver-network-proxy azure-cloud-node-manager kubevirt-csi-driver csi-node-driver-registrar csi-livenessprobe";
    let images = tags
        .split(' ')
        .map(|tag| (tag.into(), format!("i.test/{tag}")));
    let found = Found {
        payload: Arc::new(Payload {
            images: images.collect(),
            ..Default::default()
        }),
        pinned: Arc::new(Pinned {
            name: String::new(),
            digest: String::new(),
        }),
    };
    let index = Index::Found {
        repository: "i.test/index".into(),
        tag: "v4.21".into(),
        digest: String::new(),
    };
    let ports = json!({ "spec": { "ports": [{ "port": 80, "nodePort": 30080 }, { "port": 443, "nodePort": 30443 }] } });
    let facts = Facts {
        root_ca: "root".into(),
        cluster_signer_ca: "signer".into(),
        tunnel: at("tunnel.test", 8091),
        oauth: at("fd00::7", 443),
        release_version: "4.21.3".into(),
        kubernetes_version: "1.34.2".into(),
        kubeadmin_hash: (!is_early).then(|| "hash".into()),
        router_service: (!is_early).then_some(ports),
        now: Default::default(),
    };
    Guest {
        config: &config,
        facts: &facts,
        inside: &by_id(&case["guest"]),
        release: if is_early {
            Err(Blocked::waiting("the registry"))
        } else {
            Ok(found)
        },
        catalogs: if is_early { Vec::new() } else { vec![index; 4] },
    }
    .plan()
}

/// The object after somebody has changed each of its values, and added a field to each part.
fn edited(object: &Value) -> Value {
    match object {
        Value::Object(fields) => {
            let fields = fields
                .iter()
                .map(|(key, field)| (key.as_str(), edited(field)));
            fields.chain([("added", "theirs".into())]).collect()
        }
        _ => "theirs".into(),
    }
}

/// For each object: its title, a hash of which fields are ours, and the object as it is created.
fn lines(plan: &Plan) -> Vec<(String, String)> {
    let line = |want: &Want| {
        let title = format!("{:?}/{}: {}", want.place, want.namespace, want.id);
        if want.is_unwanted {
            return (format!("{title} is absent"), String::new());
        }
        let object = want.new_object("random");
        let repairs = [json!({}), edited(&object)].map(|live| want.change(&live, "random"));
        let presence = if want.is_foreign { ", if present" } else { "" };
        let status = want
            .status
            .as_ref()
            .map(|status| format!("\n  status {status}"));
        (
            format!(
                "{title}{presence}, repairs {}",
                hash::of_text(json!(repairs).to_string())
            ),
            format!("\n  {object}{}", status.unwrap_or_default()),
        )
    };
    let findings = plan.findings.iter().map(|finding| format!("{finding:?}"));
    let notes = plan
        .faults
        .iter()
        .chain(&plan.waits)
        .cloned()
        .chain(findings);
    plan.wants
        .iter()
        .map(line)
        .chain(notes.map(|note| (note, String::new())))
        .collect()
}

#[test]
fn each_platform_and_feature_gets_the_objects_of_its_snapshot() {
    let cases = hostplane_runtime::yaml::documents(CASES).unwrap();
    let usual = lines(&planned(&cases[0], &Value::Null));
    let whole: String = usual
        .iter()
        .map(|(title, body)| format!("{title}{body}\n"))
        .collect();
    let mut differences = String::new();
    for case in &cases[1..] {
        let own = lines(&planned(&cases[0], case));
        differences += &format!("# {}\n", case["case"].text());
        for (title, _) in usual.iter().filter(|line| !own.contains(line)) {
            differences += &format!("- {}\n", title.split(", ").next().unwrap());
        }
        for (title, body) in own.iter().filter(|line| !usual.contains(line)) {
            differences += &format!("+ {title} [{}]\n", hash::of_text(body));
        }
    }
    insta::with_settings!({ prepend_module_to_snapshot => false, omit_expression => true }, {
        insta::assert_snapshot!("openshift", whole);
        insta::assert_snapshot!("openshift-cases", differences);
    });
}
