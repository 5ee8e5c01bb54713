use hostplane_runtime::yaml;

use super::*;

fn json(text: &str) -> Value {
    yaml::documents(text).unwrap().remove(0)
}

/// Each argument is YAML: the control plane's spec, the Cluster's network, and a HostedCluster.
fn plan(spec: &str, network: &str, running: Option<&str>) -> Result<String, Blocked> {
    let cluster = format!("{{ metadata: {{ name: a }}, spec: {{ clusterNetwork: {network} }} }}");
    let running = running.map(|text| Live::new(kinds::HOSTED_CLUSTER, json(text)));
    let cluster = Live::new(kinds::CAPI_CLUSTER, json(&cluster));
    hosted_cluster(&views::read(&json(spec)), &cluster, running.as_ref())
        .map(|manifest| yaml::to_string(&manifest.body).unwrap())
}

#[test]
fn a_version_alone_gives_a_cluster_behind_one_load_balancer() {
    insta::assert_snapshot!(plan("version: 1.34.3", "{}", None).unwrap());
}

#[test]
fn the_users_fields_join_the_clusters_networks() {
    let spec = "
version: v1.34.3
imageRepository: mirror.example:5000/kubernetes
hostedCluster:
  metadata: { labels: { tier: gold }, annotations: { hostplane.dev/add-ons: flannel } }
  spec:
    pullSecret: { name: mine }
    sshKey: null
    networking: { clusterNetwork: [{ cidr: 10.8.0.0/14, hostPrefix: 26 }] }
    services:
      - { service: APIServer, servicePublishingStrategy: { type: Route, route: { hostname: a.example } } }";
    let network = "{ pods: { cidrBlocks: [10.8.0.0/14] }, services: { cidrBlocks: [10.95.0.0/16] }, \
                   serviceDomain: cluster.local, apiServerPort: 7443 }";
    insta::assert_snapshot!(plan(spec, network, None).unwrap());
}

#[test]
fn a_running_cluster_gets_no_default() {
    let running = "
spec:
  pullSecret: { name: theirs }
  services: [{ service: APIServer, servicePublishingStrategy: { type: LoadBalancer } }]";
    insta::assert_snapshot!(plan("version: v1.34.3", "{}", Some(running)).unwrap());
}

#[test]
fn a_mistake_is_refused_by_its_field() {
    let hosted = |fields| format!("{{ version: v1.34.3, hostedCluster: {{ {fields} }} }}");
    let network = "{ services: { cidrBlocks: [10.95.0.0/16] } }";
    for (spec, field) in [
        ("version: v1.29.0".into(), "spec.version: Kubernetes 1.29"),
        (
            "{ version: v1.34.3, imageRepository: 'a.example/b@c' }".into(),
            "spec.imageRepository:",
        ),
        (hosted("spec: { release: { image: a } }"), "spec.release:"),
        (
            hosted("spec: { controlPlaneRelease: {} }"),
            "spec.controlPlaneRelease:",
        ),
        (
            hosted("spec: { platform: { type: AWS } }"),
            "spec.platform:",
        ),
        (
            hosted("spec: { networking: { serviceNetwork: [{ cidr: 10.1.0.0/16 }] } }"),
            "serviceNetwork: its ranges differ",
        ),
        (
            hosted("metadata: { annotations: { hostplane.dev/confirm-deletion: a } }"),
            "annotations[hostplane.dev/confirm-deletion]:",
        ),
        (
            hosted("metadata: { labels: { hostplane.dev/guarded: b } }"),
            "labels[hostplane.dev/guarded]:",
        ),
    ] {
        let refusal = plan(&spec, network, None).unwrap_err();
        assert!(refusal.message.contains(field), "{spec}: {refusal}");
    }
    let refusal = plan("version: v1.34.3", "{ serviceDomain: a.example }", None).unwrap_err();
    assert!(refusal.message.contains("serviceDomain: only"), "{refusal}");
}
