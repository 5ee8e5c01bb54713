//! The way from the host to the management node's node ports.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use serde_json::json;

use super::cluster::Cluster;

/// Enough for the kernel to come back to source ports that it has used.
const DIALS: usize = 3000;

pub fn dials_that_were_refused_fail_no_later_one(cluster: &Cluster) {
    let kubeconfig = cluster.succeeds(&["kubeconfig", "example"]);
    let (_, rest) = kubeconfig.split_once("proxy-url: http://").unwrap();
    let proxy = rest.lines().next().unwrap();
    let management = cluster.kubectl("management", "default");
    let apply = |kind: &str, group: &str, mut object: serde_json::Value| {
        let labels = json!({ "kubernetes.io/service-name": "late" });
        object["metadata"] = json!({ "name": "late", "labels": labels });
        (object["kind"], object["apiVersion"]) = (kind.into(), group.into());
        management.apply(&object);
    };
    apply(
        "Service",
        "v1",
        json!({ "spec": { "type": "NodePort", "ports": [{ "port": 5000 }] } }),
    );
    let port = management.get("service late")["spec"]["ports"][0]["nodePort"].take();
    let connects = || {
        let (mut stream, mut answer) = (TcpStream::connect(proxy).unwrap(), [0; 12]);
        let request = format!("CONNECT 10.250.0.1:{port} HTTP/1.1\r\n\r\n");
        stream.write_all(request.as_bytes()).unwrap();
        stream.read_exact(&mut answer).unwrap();
        answer.ends_with(b"200")
    };
    let successes = || (0..DIALS).filter(|_| connects()).count();
    assert_eq!(successes(), 0);

    // The registry listens there.
    let endpoints = json!([{ "addresses": ["10.250.0.1"] }]);
    apply(
        "EndpointSlice",
        "discovery.k8s.io/v1",
        json!({ "addressType": "IPv4", "ports": [{ "port": 5000 }], "endpoints": endpoints }),
    );
    management.eventually("led somewhere", connects);
    // The kernel forgets a refused dial after two seconds.
    std::thread::sleep(Duration::from_secs(3));
    assert_eq!(successes(), DIALS);
    management.run("delete service/late endpointslice/late");
}
