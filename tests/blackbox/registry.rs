//! The registry client, against a real registry.

use std::collections::BTreeMap;
use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::Path;
use std::sync::mpsc::{Receiver, channel};

use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair};
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use hostplane_pki::Authority;
use hostplane_release::registry::{Cause, Error, Mirrors, Registry, Selection};
use jiff::Timestamp;
use serde_json::{Value, json};
use tar::EntryType;

use crate::support::assert_contains;
use crate::support::process::free_port;
use crate::support::registry::{Image, Layer, OWN_ARCHITECTURE, REGISTRY, Release, digest};

/// User `me`, password `hunter2`.
const HTPASSWD: &str = "me:$2y$04$hostplanehostplanehoseg3H7u5ttRa39BvqTAcrH/Oqi2SfD9XO";

fn client() -> Registry {
    Registry::new(Mirrors::default())
}

#[tokio::test]
async fn a_release_is_read_by_tag_by_digest_and_from_a_list() {
    let (registry, stream) = (client(), json!({ "architectures": { "x86_64": {} } }));
    let release = REGISTRY.release("4.21.3", &[("a", "b")], &stream);
    let payload = registry.payload(&release.image, b"{}").await.unwrap();
    assert_eq!(
        (&*payload.version, &payload.boot_images),
        ("4.21.3", &stream)
    );
    assert_eq!(json!(payload.images), json!(release.components));
    assert_eq!(payload.component_versions["kubernetes"], "1.34.2");
    assert_eq!(payload.architectures, [OWN_ARCHITECTURE]);
    assert_eq!(
        registry.payload(&release.pinned, b"").await.unwrap(),
        payload
    );
    assert_eq!(
        json!(
            *registry
                .labels(&payload.images["hypershift"], b"")
                .await
                .unwrap()
        ),
        json!({ "a": "b" })
    );

    let multi = Release {
        architectures: vec!["s390x", "arm64", "amd64"],
        ..Release::new("4.21.3", &[], &stream)
    };
    let payload = registry
        .payload(&REGISTRY.push_release(&multi).image, b"")
        .await
        .unwrap();
    assert_eq!(payload.architectures, ["amd64", "arm64", "s390x"]);
}

#[tokio::test]
async fn a_password_opens_an_image_to_its_own_pull_secret_alone_and_follows_no_redirect() {
    let folder = tempfile::tempdir().unwrap();
    let storage = REGISTRY.storage.clone();
    let (store, requests) = serve(move |request| {
        Some(fs::read(storage.join(&request.split(' ').nth(1).unwrap()[1..])).unwrap())
    });
    let front = REGISTRY.front(json!({
        "auth": { "htpasswd": { "realm": "test", "path": file(folder.path(), "htpasswd", HTPASSWD) } },
        "middleware": { "storage": [{ "name": "redirect", "options": { "baseurl": format!("http://{store}") } }] },
    }));
    REGISTRY.push("basic/app:1", &Image::labelled(&[("a", "b")]));
    let (registry, image) = (client(), format!("{}/basic/app:1", front.host));

    let secret = pull_secret(&[
        (&front.host, "me:wrong"),
        (&format!("{}/basic", front.host), "me:hunter2"),
    ]);
    assert_eq!(registry.labels(&image, &secret).await.unwrap()["a"], "b");
    let redirected = requests.try_recv().unwrap().to_lowercase();
    assert!(
        redirected.contains("/blobs/") && !redirected.contains("authorization"),
        "{redirected}"
    );

    assert_eq!(
        registry.labels(&image, b"{}").await.unwrap_err().cause,
        Cause::NoCredentials
    );
    let wrong = pull_secret(&[(&front.host, "me:wrong")]);
    assert_eq!(
        registry.labels(&image, &wrong).await.unwrap_err().cause,
        Cause::Denied
    );
}

#[tokio::test]
async fn a_token_is_fetched_once_with_the_password_and_for_pulling_alone() {
    let folder = tempfile::tempdir().unwrap();
    let issuer = Authority::generate("issuer", "test", Timestamp::now()).unwrap();
    let grant = json!({ "token": signed_token(&issuer, "token/release") }).to_string();
    let login = format!("Basic {}", BASE64_STANDARD.encode("me:hunter2"));
    let (realm, requests) =
        serve(move |request| request.contains(&login).then(|| grant.clone().into()));
    let front = REGISTRY.front(json!({ "auth": { "token": {
        "realm": format!("http://{realm}/token"),
        "service": "test",
        "issuer": "test",
        "rootcertbundle": file(folder.path(), "issuer.crt", &issuer.credential().certificate),
    } } }));
    REGISTRY.push(
        "token/release:1",
        &Image {
            oci: true,
            architectures: vec!["s390x"],
            ..Image::labelled(&[("a", "b")])
        },
    );
    let (registry, image) = (client(), format!("{}/token/release:1", front.host));

    let secret = pull_secret(&[(&front.host, "me:hunter2")]);
    let (first, second) = tokio::join!(
        registry.labels(&image, &secret),
        registry.labels(&image, &secret)
    );
    assert_eq!((&*first.unwrap()["a"], &*second.unwrap()["a"]), ("b", "b"));
    let [request] = &requests.try_iter().collect::<Vec<_>>()[..] else {
        panic!("not one request for a token")
    };
    assert_contains(
        request,
        "GET /token?service=test&scope=repository%3Atoken%2Frelease%3Apull ",
    );
    assert_eq!(
        registry.labels(&image, b"").await.unwrap_err().cause,
        Cause::NoCredentials
    );
}

#[tokio::test]
async fn mirrors_are_asked_in_order_and_then_the_source() {
    let (host, dead) = (&REGISTRY.host, format!("127.0.0.1:{}", free_port()));
    for (name, place) in [
        ("source/a:1", "source"),
        ("source/b:1", "source"),
        ("second/a:1", "second"),
        ("third/a:1", "third"),
    ] {
        REGISTRY.push(name, &Image::labelled(&[("place", place)]));
    }
    let Ok(mirrors) = format!(
        "{host}/source={dead}/first,{host}/source={host}/second,{host}/source={host}/third"
    )
    .parse();
    let registry = Registry::new(mirrors);
    let labels = async |name| {
        registry
            .labels(&format!("{host}/source/{name}:1"), b"")
            .await
    };
    assert_eq!(labels("a").await.unwrap()["place"], "second");
    assert_eq!(labels("b").await.unwrap()["place"], "source");
    let error = labels("c").await.unwrap_err().to_string();
    assert_contains(
        &error,
        &format!("{dead}/first/c:1: the registry is unavailable: Connection refused"),
    );
    assert!(
        error.ends_with("/source/c:1: the registry does not have it"),
        "{error}"
    );
}

#[tokio::test]
async fn an_unknown_authority_and_content_that_breaks_its_digest_are_refused() {
    let folder = tempfile::tempdir().unwrap();
    let secure = REGISTRY.secure_front(folder.path(), "127.0.0.1");
    let error = client()
        .labels(&format!("{}/any:1", secure.host), b"")
        .await
        .unwrap_err();
    assert_contains(error.to_string(), "invalid peer certificate");

    // Another time in the gzip header: all else about the layer is still good.
    let layer = Layer::default().file("bin/tool", "to be tampered with");
    let (mut stored, pushed) = (
        layer.compressed(),
        REGISTRY.push("tampered:1", &Image::of([layer])),
    );
    let blob = REGISTRY.file_of(&digest(&stored));
    stored[4] ^= 1;
    fs::write(blob, stored).unwrap();
    let work = tempfile::tempdir().unwrap();
    let error = extract(&pushed.image, work.path()).await.unwrap_err();
    assert_contains(error.to_string(), "a layer does not match its digest");
    assert_eq!(
        fs::read_dir(&work).unwrap().count(),
        0,
        "a partial download is left"
    );

    let manifest = REGISTRY.file_of(&pushed.pinned);
    fs::write(&manifest, fs::read_to_string(&manifest).unwrap() + " ").unwrap();
    let error = client().labels(&pushed.pinned, b"").await.unwrap_err();
    assert_contains(error.to_string(), "its manifest does not match its digest");
    let error = client()
        .payload(&REGISTRY.push("plain:1", &Image::labelled(&[])).image, b"")
        .await
        .unwrap_err();
    assert_contains(error.to_string(), "it is no OpenShift release");
}

#[tokio::test]
async fn no_layer_writes_outside_its_folder() {
    let [work, outside] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let (out, victim) = (
        outside.path().to_str().unwrap(),
        file(outside.path(), "victim", "safe"),
    );
    let lower = Layer::default()
        .file("bin/tool", "old")
        .file("tree/gone", "1")
        .file("tree/link/below", "1");
    let upper = Layer::default()
        .file("./bin/tool", "new")
        .file("tree/.wh.gone", "")
        .file(&victim, "absolute")
        .file("/tree/absolute", "1")
        .link(EntryType::Symlink, "tree/link", out)
        .file("tree/link/victim", "through a link")
        .link(EntryType::Symlink, "tree/soft", &victim)
        .file("tree/soft", "over a link")
        .link(EntryType::Link, "tree/hard", &victim)
        .file("tree/hard", "over a link")
        .link(EntryType::Fifo, "tree/pipe", "");
    let pushed = REGISTRY.push("hostile:links", &Image::of([lower, upper]));
    let expected = json!({
        "bin/tool": "new",
        "tree/absolute": "1",
        "tree/hard": "over a link",
        "tree/link/victim": "through a link",
        "tree/soft": "over a link",
    });
    assert_eq!(extract(&pushed.image, work.path()).await.unwrap(), expected);

    let climbing = Layer::default().file(&format!("tree/../../../../..{victim}"), "climbed");
    let error = extract(
        &REGISTRY.push("hostile:dots", &Image::of([climbing])).image,
        work.path(),
    )
    .await
    .unwrap_err();
    assert_contains(error.to_string(), "a path with `..`");
    let bomb = Layer::default().file("tree/zeros", vec![0; 2 << 20]);
    let error = extract(
        &REGISTRY.push("hostile:bomb", &Image::of([bomb])).image,
        work.path(),
    )
    .await
    .unwrap_err();
    assert_contains(error.to_string(), "larger than 1 MiB");

    assert_eq!(fs::read_to_string(victim).unwrap(), "safe");
    assert_eq!(
        [&work, &outside].map(|folder| fs::read_dir(folder).unwrap().count()),
        [0, 1]
    );
}

/// `bin/tool` and all of `tree`, as they are on disk.
async fn extract(image: &str, parent: &Path) -> Result<Value, Error> {
    let selection = Selection {
        files: vec!["bin/tool".into()],
        trees: vec!["tree".into()],
        max_mib: 1,
    };
    let extracted = client()
        .open(image, b"")
        .await?
        .extract(selection, parent)
        .await?;
    let read = |path: &String| {
        (
            path.clone(),
            fs::read_to_string(extracted.folder().join(path)).unwrap(),
        )
    };
    Ok(extracted.files().keys().map(read).collect())
}

fn file(folder: &Path, name: &str, content: &str) -> String {
    fs::write(folder.join(name), content).unwrap();
    folder.join(name).display().to_string()
}

fn pull_secret(entries: &[(&str, &str)]) -> Vec<u8> {
    let auths: BTreeMap<_, _> = entries
        .iter()
        .map(|(key, pair)| (key, json!({ "auth": BASE64_STANDARD.encode(pair) })))
        .collect();
    json!({ "auths": auths }).to_string().into()
}

/// An HTTP server's address, and the heads of its requests. `None` is answered with 401.
fn serve(answer: impl Fn(&str) -> Option<Vec<u8>> + Send + 'static) -> (String, Receiver<String>) {
    let (listener, (seen, requests)) = (TcpListener::bind("127.0.0.1:0").unwrap(), channel());
    let address = listener.local_addr().unwrap().to_string();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream)
                .lines()
                .map_while(Result::ok)
                .take_while(|line| !line.is_empty());
            let head = lines.collect::<Vec<_>>().join("\n");
            let (status, body) = answer(&head).map_or((401, Vec::new()), |body| (200, body));
            let _ = seen.send(head);
            let head = format!(
                "HTTP/1.1 {status} -\r\nContent-Length: {}\r\nConnection: close\r\n\r\n",
                body.len()
            );
            let _ = stream.write_all(&[head.into_bytes(), body].concat());
        }
    });
    (address, requests)
}

/// A JSON web token that lets its holder pull from `repository`.
fn signed_token(issuer: &Authority, repository: &str) -> String {
    let body_of = |pem: &str| {
        pem.lines()
            .filter(|line| !line.starts_with('-'))
            .collect::<String>()
    };
    let header =
        json!({ "typ": "JWT", "alg": "ES256", "x5c": [body_of(&issuer.credential().certificate)] });
    let access = json!([{ "type": "repository", "name": repository, "actions": ["pull"] }]);
    let claims = json!({ "iss": "test", "aud": "test", "exp": Timestamp::now().as_second() + 3600, "access": access });
    let text = [header, claims]
        .map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string()))
        .join(".");
    let key = BASE64_STANDARD
        .decode(body_of(&issuer.credential().key))
        .unwrap();
    let key = EcdsaKeyPair::from_pkcs8(&ECDSA_P256_SHA256_FIXED_SIGNING, &key).unwrap();
    let signature = key.sign(&SystemRandom::new(), text.as_bytes()).unwrap();
    format!("{text}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature))
}
