//! The registry client, against a real registry.

use hostplane_registry::{Mirrors, Registry};
use serde_json::json;

use crate::support::registry::{OWN_ARCHITECTURE, REGISTRY, Release};

fn client() -> Registry {
    Registry::new(Mirrors::default())
}

#[tokio::test]
async fn a_release_is_read_by_tag_by_digest_and_from_a_list() {
    let (registry, stream) = (client(), json!({ "architectures": { "x86_64": {} } }));
    let release = REGISTRY.release("4.21.3", &[("a", "b")], &stream);
    let payload = registry.payload(&release.image, b"{}").await.unwrap();
    assert_eq!((&*payload.version, &payload.boot_images), ("4.21.3", &stream));
    assert_eq!(json!(payload.images), json!(release.components));
    assert_eq!(payload.component_versions["kubernetes"], "1.34.2");
    assert_eq!(payload.architectures, [OWN_ARCHITECTURE]);
    assert_eq!(registry.payload(&release.pinned, b"").await.unwrap(), payload);
    assert_eq!(
        json!(*registry.labels(&payload.images["hypershift"], b"").await.unwrap()),
        json!({ "a": "b" })
    );

    let multi =
        Release { architectures: vec!["s390x", "arm64", "amd64"], ..Release::new("4.21.3", &[], &stream) };
    let payload = registry.payload(&REGISTRY.push_release(&multi).image, b"").await.unwrap();
    assert_eq!(payload.architectures, ["amd64", "arm64", "s390x"]);
}
