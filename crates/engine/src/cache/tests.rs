use serde_json::json;

use super::text::Text;
use super::*;
use crate::kinds;

fn entry(version: u64, value: &str) -> Entry {
    let metadata = json!({ "namespace": "n", "name": "a", "resourceVersion": version.to_string() });
    Entry::new(
        kinds::CONFIG_MAP,
        &mut json!({ "metadata": metadata, "data": { "key": value } }),
    )
}

#[test]
fn a_large_store_is_packed_and_reads_the_same() {
    let object = |namespace: &str, number: usize| {
        let metadata = json!({ "namespace": namespace, "name": format!("{number:03}") });
        json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": { "key": "é".repeat(200) } })
    };
    let mut store = Store::default();
    for namespace in ["n-a", "n", "n0"] {
        (0..FEW).for_each(|number| {
            store.watched(Entry::new(
                kinds::CONFIG_MAP,
                &mut object(namespace, number),
            ))
        });
    }
    assert!(
        store
            .list("n")
            .all(|entry| matches!(entry.json, Text::Packed { .. }) && entry.holds("éé"))
    );
    assert!(
        store
            .list("n")
            .map(Entry::object)
            .eq((0..FEW).map(|number| object("n", number)))
    );
}

#[test]
fn entries_that_were_moved_apart_keep_all_they_knew() {
    let pool = |number: usize, version: usize| {
        let metadata = json!({ "namespace": "n", "name": format!("{number:04}"), "resourceVersion": version.to_string() });
        let mut object =
            json!({ "metadata": metadata, "spec": { "clusterName": format!("c{version}") } });
        Entry {
            applied: Some([1; 32]),
            ..Entry::new(kinds::NODE_POOL, &mut object)
        }
    };
    let (mut store, size) = (Store::default(), 3 * FEWEST_MOVED);
    (0..2 * size).for_each(|step| store.watched(pool(step % size, step + 1)));
    assert!(store.list("n").filter(|entry| !entry.is_apart).count() < FEWEST_MOVED);
    assert_eq!(store.list("n").count(), size);
    for (number, entry) in store.list("n").enumerate() {
        let version = size + number + 1;
        assert_eq!(entry.object(), pool(number, version).object());
        assert!(entry.names(&format!("c{version}")) && entry.applied == Some([1; 32]));
    }
}

#[test]
fn a_compacted_store_holds_nothing_plain_or_unmoved_unless_it_is_small() {
    let mut store = Store::default();
    let object = |number: usize| {
        let metadata = json!({ "namespace": "n", "name": format!("{number:03}") });
        json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": { "key": "a".repeat(200) } })
    };
    (0..FEW).for_each(|number| store.watched(Entry::new(kinds::CONFIG_MAP, &mut object(number))));
    assert!(!store.compact());
    store.watched(Entry::new(kinds::CONFIG_MAP, &mut object(FEW)));
    assert!(store.compact() && !store.compact());
    let is_compact = |entry: &Entry| entry.is_apart && matches!(entry.json, Text::Packed { .. });
    assert!(store.list("n").all(is_compact));
    assert!(store.list("n").map(Entry::object).eq((0..=FEW).map(object)));
}

#[test]
fn a_name_is_found_in_a_field_and_in_an_annotations_list() {
    let metadata = json!({ "annotations": { "mounts": "secret/a.b\nconfigmap/c-d:/etc" } });
    let mut object =
        json!({ "metadata": metadata, "spec": { "config": [{ "name": "pull-secret" }] } });
    let entry = Entry::new(kinds::HOSTED_CLUSTER, &mut object).indexed(&object);
    assert!(
        ["a.b", "c-d", "pull-secret"]
            .iter()
            .all(|name| entry.names(name))
    );
    assert!(!entry.names("pull"));
}

#[test]
fn a_late_watch_event_does_not_undo_a_write() {
    let mut store = Store::default();
    store.answered(entry(5, "new"));
    store.watched(entry(3, "old"));
    store.watched_deletion(&entry(4, "old"));
    assert_eq!(store.get("n", "a").unwrap().object()["data"]["key"], "new");
}

#[test]
fn a_late_answer_does_not_bring_back_a_deleted_object() {
    let mut store = Store::default();
    store.watched(entry(5, "x"));
    store.watched_deletion(&entry(6, "x"));
    store.answered(entry(5, "x"));
    assert!(store.get("n", "a").is_none());
}

#[test]
fn an_apply_is_remembered_until_the_content_changes() {
    let mut store = Store::default();
    store.watched(entry(6, "x"));
    store.answered(Entry {
        applied: Some([1; 32]),
        ..entry(5, "x")
    });
    let mut listing = Store::default();
    listing.watched(entry(7, "x"));
    store.listed(listing, |_| {});
    assert_eq!(store.get("n", "a").unwrap().applied, Some([1; 32]));
    store.watched(entry(8, "edited"));
    assert_eq!(store.get("n", "a").unwrap().applied, None);
}

#[test]
fn content_is_lacking_from_a_notice_until_that_version_is_loaded() {
    let mut store = Store::default();
    store.noticed("n", "a", 5);
    store.noticed("n", "b", 9);
    assert!(store.has("n", "a") && store.lacks("n", "a") && store.get("n", "a").is_none());
    store.loaded(entry(5, "first"));
    assert!(!store.lacks("n", "a") && store.has_announced("n", "a", 5));
    store.noticed("n", "a", 11);
    store.loaded(entry(10, "late"));
    assert!(store.lacks("n", "a"));
    store.answered(entry(12, "ours"));
    store.noticed("n", "a", 12);
    assert!(!store.lacks("n", "a"));
    assert_eq!(store.names("n"), ["a", "b"].into());
}

#[test]
fn a_late_load_does_not_bring_back_a_deleted_object() {
    let mut store = Store::default();
    store.noticed("n", "a", 5);
    store.watched_deletion(&entry(6, "x"));
    store.loaded_all("n", 5, vec![entry(5, "x")]);
    assert!(!store.has("n", "a"));
}

#[test]
fn a_namespaces_list_drops_what_it_lacks_unless_that_is_newer() {
    let mut store = Store::default();
    store.answered(entry(7, "x"));
    store.loaded_all("n", 6, Vec::new());
    assert!(store.has("n", "a"));
    store.loaded_all("n", 7, Vec::new());
    assert!(!store.has("n", "a"));
}

#[test]
fn a_new_list_of_names_keeps_content_that_is_current() {
    let relist = |store: &mut Store, version: Option<u64>| {
        let (mut listing, mut gone) = (Store::default(), Vec::new());
        version
            .iter()
            .for_each(|version| listing.noticed("n", "a", *version));
        store.listed_names(listing, |_, name, entry| {
            gone.push((name.to_owned(), entry.is_some()))
        });
        gone
    };
    let mut store = Store::default();
    store.answered(entry(5, "x"));
    store.noticed("n", "b", 6);
    assert_eq!(relist(&mut store, Some(5)), [("b".into(), false)]);
    assert!(!store.lacks_any("n") && store.has_announced("n", "a", 5));
    assert!(relist(&mut store, Some(8)).is_empty() && store.lacks("n", "a"));
    assert_eq!(relist(&mut store, None), [("a".into(), true)]);
    assert!(store.names("n").is_empty());
}

#[test]
fn an_object_is_behind_by_its_status_or_else_by_its_conditions() {
    let conditions =
        |newest| json!([{ "observedGeneration": 1 }, { "observedGeneration": newest }, {}]);
    for (status, is_behind) in [
        (json!(null), true),
        (json!({}), false),
        (json!({ "observedGeneration": 3 }), false),
        (
            json!({ "observedGeneration": 2, "conditions": conditions(3) }),
            true,
        ),
        (json!({ "conditions": conditions(2) }), true),
        (json!({ "conditions": conditions(3) }), false),
    ] {
        let mut object = json!({ "metadata": { "generation": 3 }, "status": status });
        assert_eq!(
            Entry::new(kinds::HOSTED_CLUSTER, &mut object).is_behind,
            is_behind,
            "{status}"
        );
    }
}
