//! Writes the manual's page of annotations.

mod hypershift;
mod others;

use hostplane_api::annotations::{DefaultValue, OF_CLUSTER, OF_POOL, PREFIX, Syntax, Table};

use self::hypershift::{OF_BOTH_PROFILES, OF_OPENSHIFT};
use self::others::{HYPERSHIFT_RECORDS, OUR_RECORDS, Other};
use super::{code_list, expect_page, source};

fn type_of(syntax: Syntax) -> String {
    match syntax {
        Syntax::Text => "Text".into(),
        Syntax::OneOf(words) => format!("One of {}", code_list(words)),
        Syntax::ListOf(words) => format!("A list of {}", code_list(words)),
        Syntax::Count => "A number above zero".into(),
        Syntax::Between(least, most) => format!("A number from {least} to {most}"),
        Syntax::Pairs => "A list of `NAME=VALUE`".into(),
        Syntax::Flags => "One `--flag=value` on each line".into(),
        Syntax::Files => "A list of `secret/NAME` and `configmap/NAME`".into(),
    }
}

fn settings(table: &Table) -> String {
    let mut entries: Vec<_> = table.0.iter().collect();
    entries.sort_by_key(|entry| (matches!(entry.default, DefaultValue::Recorded), entry.names));
    let mut text = "| Name | Type | Default | Effect |\n|---|---|---|---|\n".to_owned();
    for entry in entries {
        let default = match entry.default {
            DefaultValue::None => "None".into(),
            DefaultValue::Value(value) => format!("`{value}`"),
            DefaultValue::Depends(text) => text.into(),
            DefaultValue::Recorded => "Written by the operator".into(),
        };
        let (names, kind) = (code_list(entry.names), type_of(entry.syntax));
        text += &format!("| {names} | {kind} | {default} | {} |\n", entry.description);
    }
    text
}

fn others(entries: &[Other]) -> String {
    let mut text = "| Name | On | Meaning |\n|---|---|---|\n".to_owned();
    for entry in entries {
        let names = code_list(entry.names);
        text += &format!("| {names} | {} | {} |\n", entry.on, entry.description);
    }
    text
}

fn names(entries: &[Other]) -> impl Iterator<Item = &'static str> {
    entries.iter().flat_map(|entry| entry.names).copied()
}

#[test]
fn the_manual_has_the_tables_of_annotations() {
    let body = format!(
        "Values are text, so quote numbers and `true` in YAML. A list has commas or line breaks \
         between its items. Some settings \
         [take an administrator](../guides/grant-access.md#what-takes-an-administrator).\n\n\
         ## Clusters\n\n\
         These are under `{PREFIX}`. Set them on the HostedCluster, which passes on those that \
         concern its control plane, or on a bare HostedControlPlane. An unknown name or a value of \
         the wrong form is refused as you write it. An OpenShift control plane takes only `spread`, \
         `memory-limits`, `hibernate` and those of backups.\n\n{}\n\
         ## Node pools\n\nThese are under `{PREFIX}` too.\n\n{}\n\
         ## HyperShift's settings\n\nThese are under `hypershift.openshift.io/`.\n\n{}\n\
         ### OpenShift only\n\n\
         These mean what they do in HyperShift 4.21. \
         `oauth.hypershift.openshift.io/login-url-override` and \
         `idpoverrides.hypershift.openshift.io/PROVIDER` are honoured too.\n\n{}\n\
         ## Written by Hostplane\n\n\
         Read these, and change one only where the manual says how. The first table is under \
         `{PREFIX}`, and the second under `hypershift.openshift.io/`.\n\n{}\n{}",
        settings(&OF_CLUSTER),
        settings(&OF_POOL),
        others(OF_BOTH_PROFILES),
        others(OF_OPENSHIFT),
        others(OUR_RECORDS),
        others(HYPERSHIFT_RECORDS),
    );
    expect_page("annotations.md", "Annotations and labels", &body);
}

#[test]
fn every_name_under_our_prefix_in_the_source_is_in_a_table() {
    // A restore only removes this one, which the first release wrote.
    let obsolete = ["restore-step"];
    let checked = OF_CLUSTER.names().chain(OF_POOL.names());
    let known: Vec<_> = checked.chain(names(OUR_RECORDS)).chain(obsolete).collect();
    let used = source::collect(source::quoted_names);
    let missing: Vec<_> = used
        .iter()
        .filter_map(|key| key.strip_prefix(PREFIX))
        // A name that ends in a dash is the common start of several.
        .filter(|name| !name.is_empty() && !name.ends_with('-') && !name.starts_with("v1"))
        .filter(|name| !known.contains(name))
        .collect();
    assert!(missing.is_empty(), "not in any table: {missing:?}");
}

#[test]
fn every_name_that_the_manual_lists_is_in_the_source() {
    let tables = [
        OUR_RECORDS,
        HYPERSHIFT_RECORDS,
        OF_BOTH_PROFILES,
        OF_OPENSHIFT,
    ];
    let listed = tables.into_iter().flat_map(names);
    let stale: Vec<_> = listed.filter(|name| !source::contains(name)).collect();
    assert!(stale.is_empty(), "not in the source: {stale:?}");
}
