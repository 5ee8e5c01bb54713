//! The plan for platform None in full, and each other case as its difference from that.

use hostplane_engine::object::Fields;
use hostplane_engine::{Live, Presence, hash};
use serde_json::{Value, json};

use super::{Example, Plan, PlannedObject, cases};
use crate::kinds;
use crate::testing::assert_snapshot;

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
    // An empty list shows in the status' patch only where the live one has an item.
    let openstack = json!({ "apiServerInternalIPs": [0], "ingressIPs": [0] });
    let lists = json!({ "aws": { "resourceTags": [0] }, "openstack": openstack });
    let filled: Live = Live::new(
        kinds::INFRASTRUCTURE,
        json!({ "status": { "platformStatus": lists } }),
    );
    let line = |planned: &PlannedObject| {
        let PlannedObject {
            location,
            namespace,
            desired,
        } = planned;
        let title = format!("{location:?}/{namespace}: {}", desired.id);
        let presence = match desired.presence {
            Presence::Absent => return (format!("{title} is absent"), String::new()),
            Presence::IfPresent => ", if present",
            Presence::Required => "",
        };
        let object = planned.new_object();
        let repairs = [json!({}), edited(&object)].map(|live| planned.change(&live));
        let status = desired.status_patch_for(&filled);
        let status = status.map(|status| format!("\n  status {status}"));
        (
            format!(
                "{title}{presence}, repairs {}",
                hash::of_text(json!(repairs).to_string())
            ),
            format!("\n  {object}{}", status.unwrap_or_default()),
        )
    };
    let conditions = plan.conditions.iter().map(|finding| format!("{finding:?}"));
    let notes = [plan.messages(false), plan.messages(true)]
        .concat()
        .into_iter()
        .chain(conditions);
    plan.objects
        .iter()
        .map(line)
        .chain(notes.map(|note| (note, String::new())))
        .collect()
}

#[test]
fn each_platform_and_feature_gets_the_objects_of_its_snapshot() {
    let cases = cases();
    let usual = lines(&Example::of_case(&cases[0], &Value::Null).plan());
    let whole: String = usual
        .iter()
        .map(|(title, body)| format!("{title}{body}\n"))
        .collect();
    let mut differences = String::new();
    for case in &cases[1..] {
        let own = lines(&Example::of_case(&cases[0], case).plan());
        differences += &format!("# {}\n", case["case"].text());
        for (title, _) in usual.iter().filter(|line| !own.contains(line)) {
            differences += &format!("- {}\n", title.split(", ").next().unwrap());
        }
        for (title, body) in own.iter().filter(|line| !usual.contains(line)) {
            differences += &format!("+ {title} [{}]\n", hash::of_text(body));
        }
    }
    assert_snapshot("openshift", &whole);
    assert_snapshot("openshift-cases", &differences);
}
