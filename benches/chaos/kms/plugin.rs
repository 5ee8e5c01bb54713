//! A KMS v2 plug-in, which this program is when it runs in a pod. Its key is a file.

use std::path::Path;

use aws_lc_rs::aead::{AES_256_GCM, Aad, Nonce, RandomizedNonceKey};
use aws_lc_rs::digest::{SHA256, digest};
use hostplane_engine::hash;
use http::{HeaderMap, Request, Response};
use prost::Message;
use prost::bytes::Bytes;
use tokio::net::UnixListener;

/// Each request has the bytes to work on as its first field.
#[derive(Message)]
struct Work {
    #[prost(bytes = "vec", tag = "1")]
    bytes: Vec<u8>,
}

#[derive(Message)]
struct Done {
    #[prost(bytes = "vec", tag = "1")]
    bytes: Vec<u8>,
    #[prost(string, tag = "2")]
    key_id: String,
}

#[derive(Message)]
struct Status {
    #[prost(string, tag = "1")]
    version: String,
    #[prost(string, tag = "2")]
    healthz: String,
    #[prost(string, tag = "3")]
    key_id: String,
}

pub fn serve(socket: &Path, key: &Path) -> ! {
    let key: &[u8] = std::fs::read(key).unwrap().leak();
    // It is the first process of its container, which no signal ends unless it asks for that.
    hostplane_runtime::block_on(hostplane_runtime::signals::until_terminated(async {
        let _ = std::fs::remove_file(socket);
        let listener = UnixListener::bind(socket)?;
        loop {
            let mut connection = h2::server::handshake(listener.accept().await?.0).await?;
            tokio::spawn(async move {
                while let Some(Ok((request, sender))) = connection.accept().await {
                    tokio::spawn(answer(request, sender, key));
                }
            });
        }
    }))
    .unwrap();
    std::process::exit(0)
}

async fn answer(
    request: Request<h2::RecvStream>,
    mut sender: h2::server::SendResponse<Bytes>,
    key: &[u8],
) -> anyhow::Result<()> {
    let ((head, mut body), mut frame) = (request.into_parts(), Vec::new());
    while let Some(chunk) = body.data().await.transpose()? {
        body.flow_control().release_capacity(chunk.len())?;
        frame.extend(chunk);
    }
    let (Work { mut bytes }, key_id) = (Work::decode(&frame[5..])?, hash::of_text(key));
    let cipher = RandomizedNonceKey::new(&AES_256_GCM, digest(&SHA256, key).as_ref())?;
    let message = match head
        .uri
        .path()
        .trim_start_matches("/v2.KeyManagementService/")
    {
        "Encrypt" => {
            let nonce = cipher.seal_in_place_append_tag(Aad::empty(), &mut bytes)?;
            let bytes = [nonce.as_ref(), &bytes[..]].concat();
            Done { bytes, key_id }.encode_to_vec()
        }
        "Decrypt" => {
            let (nonce, sealed) = bytes.split_at_mut(12);
            let opened = cipher.open_in_place(
                Nonce::try_assume_unique_for_key(nonce)?,
                Aad::empty(),
                sealed,
            )?;
            Work {
                bytes: opened.into(),
            }
            .encode_to_vec()
        }
        _ => Status {
            version: "v2".into(),
            healthz: "ok".into(),
            key_id,
        }
        .encode_to_vec(),
    };
    let head = Response::builder().header("content-type", "application/grpc");
    let mut stream = sender.send_response(head.body(())?, false)?;
    let length = u32::try_from(message.len())?.to_be_bytes();
    stream.send_data([&[0], &length[..], &message].concat().into(), false)?;
    Ok(stream.send_trailers(HeaderMap::from_iter([("grpc-status".parse()?, 0.into())]))?)
}
