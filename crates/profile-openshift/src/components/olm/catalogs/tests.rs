use super::*;
use crate::testing::Example;
use hostplane_engine::Blocked;
use hostplane_engine::object::Fields;

fn example(index: Index, has_image_streams: bool) -> Example {
    let mut example = Example::new(json!({}));
    example.lookups.catalogs = vec![index; 4];
    example.unserved = if has_image_streams {
        Vec::new()
    } else {
        vec![kinds::IMAGE_STREAM]
    };
    example
}

fn found() -> Index {
    Index::Found {
        repository: "a.test/index".into(),
        tag: "v4.21".into(),
        digest: "sha256:1".into(),
    }
}

fn running(image: &str) -> Manifest {
    let pod = json!({ "containers": [{ "name": SERVER, "image": image }] });
    Manifest::new(
        kinds::DEPLOYMENT,
        RED_HAT.name.0,
        json!({ "spec": { "template": { "spec": pod } } }),
    )
}

fn image(example: &Example) -> anyhow::Result<String> {
    let parts = example.plan(&RED_HAT)?;
    assert_eq!(
        parts.container(SERVER)["image"],
        parts.container(UNPACKER)["image"]
    );
    Ok(parts.container(SERVER)["image"].text().into())
}

#[test]
fn annotations_name_all_four_images_by_digest_or_none() {
    let mut example = example(found(), true);
    for catalog in &ALL {
        example = example.annotated(
            &catalog.annotation(),
            &format!("b.test/{}@sha256:2", catalog.name),
        );
    }
    for declaration in [CERTIFIED, COMMUNITY, RED_HAT, MARKETPLACE] {
        let parts = example.plan(&declaration).unwrap();
        let name = declaration.name.0.trim_end_matches("-catalog");
        assert_eq!(
            parts.container(SERVER)["image"],
            format!("b.test/{name}@sha256:2")
        );
        assert!(parts.body(kinds::IMAGE_STREAM, STREAM).is_null());
    }
    for (value, problem) in [("b.test/index:v4.21", "by its digest"), ("", "is needed")] {
        example = example.annotated(&ALL[0].annotation(), value);
        let error = image(&example).unwrap_err().to_string();
        assert!(
            error.contains("certified-operators-catalog-image") && error.contains(problem),
            "{error}"
        );
    }
}

#[test]
fn without_image_streams_a_catalog_follows_its_tags_digest() {
    assert_eq!(
        image(&example(found(), false).with(running("old"))).unwrap(),
        "a.test/index@sha256:1"
    );
    let absent = example(Index::Absent("nowhere".into()), false).with(running("old"));
    assert_eq!(image(&absent).unwrap_err().to_string(), "nowhere");
}

#[test]
fn an_outage_changes_no_running_catalog() {
    let down = Index::Unreachable("down".into());
    assert!(
        image(&example(Index::Pending, false))
            .unwrap_err()
            .downcast_ref()
            .is_some_and(Blocked::is_waiting)
    );
    assert_eq!(
        image(&example(down.clone(), false))
            .unwrap_err()
            .to_string(),
        "down"
    );

    let stream = || example(found(), true).in_context(image_stream).unwrap();
    for index in [Index::Pending, down] {
        assert_eq!(
            image(&example(index.clone(), false).with(running("old"))).unwrap(),
            "old"
        );
        let parts = example(index, true).with(stream()).plan(&RED_HAT).unwrap();
        assert_eq!(*parts.body(kinds::IMAGE_STREAM, STREAM), stream().body);
    }
}

#[test]
fn the_image_that_a_trigger_wrote_stands() {
    let example = example(found(), true);
    assert_eq!(image(&example).unwrap(), "catalogs:redhat-operators");
    let parts = example.plan(&RED_HAT).unwrap();
    let tag = &parts.body(kinds::IMAGE_STREAM, STREAM)["spec"]["tags"][3];
    assert_eq!(
        [&tag["name"], &tag["from"]["name"]],
        ["redhat-operators", "a.test/index:v4.21"]
    );
    let triggers = parts
        .body(kinds::DEPLOYMENT, RED_HAT.name.0)
        .annotation("image.openshift.io/triggers");
    assert_eq!(
        triggers
            .unwrap()
            .matches("catalogs:redhat-operators")
            .count(),
        2
    );
    assert_eq!(
        image(&example.with(running("internal@sha256:3"))).unwrap(),
        "internal@sha256:3"
    );
}

#[test]
fn none_is_hosted_if_they_are_placed_in_the_guest_or_switched_off() {
    let is_on = |spec| (CERTIFIED.is_enabled)(&Example::new(spec).config().unwrap());
    assert!(is_on(json!({ "olmCatalogPlacement": "management" })));
    assert!(!is_on(json!({ "olmCatalogPlacement": "guest" })));
    assert!(!is_on(
        json!({ "configuration": { "operatorhub": { "disableAllDefaultSources": true } } })
    ));
}
