//! Our own parsers, each as a function of any bytes. None may panic, hang or take much memory.

#![allow(clippy::unwrap_used, reason = "a target reports a fault by panicking")]

use std::fs::File;
use std::io::{Read, Seek, Write};

use bytes::Bytes;
use futures::FutureExt;
use hostplane_backup::{Backup, Key};
use hostplane_etcd::snapshot;
use hostplane_konnectivity::wire::{ConnectionId, Deframer, DialFailure, DialId, Packet};
use hostplane_net::connect::{self, HostHeader};
use hostplane_net::{Address, ReadAhead};
use hostplane_proxies::socks5::protocol;

const BACKUP: &[u8] = include_bytes!("../../blackbox/backups/format-1.backup");
const BACKUP_KEY: &[u8] = include_bytes!("../../blackbox/backups/format-1.key");
const MACHINE_CONFIGS: &str = include_str!("machine-configs.yaml");

pub struct Target {
    pub name: &'static str,
    /// Returns whether the input was accepted.
    pub run: fn(&[u8]) -> bool,
    /// Inputs that are.
    pub seeds: fn() -> Vec<Vec<u8>>,
}

pub static TARGETS: [Target; 6] = [
    Target {
        name: "socks5",
        run: socks5,
        seeds: || {
            vec![
                b"\x05\x01\0\x05\x01\0\x03\x06a.test\x01\xbb".into(),
                b"\x05\x01\0\x05\x01\0\x01\xc0\0\x02\x01\0\x50".into(),
            ]
        },
    },
    Target {
        name: "connect",
        run: connect,
        seeds: || {
            vec![
                b"CONNECT [2001:db8::1]:443 HTTP/1.1\r\nHost: a\r\n\r\n".into(),
                b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n".into(),
            ]
        },
    },
    Target {
        name: "packets",
        run: packets,
        seeds: packet_seeds,
    },
    Target {
        name: "backups",
        run: backups,
        seeds: || vec![BACKUP.into()],
    },
    Target {
        name: "snapshots",
        run: snapshots,
        seeds: snapshot_seeds,
    },
    Target {
        name: "machine-configs",
        run: machine_configs,
        seeds: || vec![MACHINE_CONFIGS.into()],
    },
];

fn peer(input: &[u8]) -> impl hostplane_net::Stream {
    tokio::io::join(input, tokio::io::sink())
}

/// Whatever was accepted goes into a request line.
fn is_safe(target: Address) -> bool {
    assert_eq!(target.to_string().parse(), Ok(target));
    true
}

fn socks5(input: &[u8]) -> bool {
    protocol::accept(&mut peer(input))
        .now_or_never()
        .unwrap()
        .is_ok_and(is_safe)
}

fn connect(input: &[u8]) -> bool {
    thread_local! {
        static RUNTIME: tokio::runtime::Runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
    }
    let both_sides = async {
        let as_server = connect::read_request(&mut ReadAhead::new(peer(input)))
            .await
            .is_ok_and(is_safe);
        let (mut proxy, target) = (ReadAhead::new(peer(input)), "a.test:443".parse().unwrap());
        as_server
            | connect::request(&mut proxy, &target, HostHeader::WithoutPort, None)
                .await
                .is_ok()
    };
    RUNTIME.with(|runtime| runtime.block_on(both_sides))
}

/// The first byte says how the stream is cut into chunks.
fn packets(input: &[u8]) -> bool {
    let Some((size, stream)) = input.split_first() else {
        return false;
    };
    let (mut deframer, mut count) = (Deframer::default(), 0);
    for mut chunk in stream
        .chunks(usize::from(*size) + 1)
        .map(Bytes::copy_from_slice)
    {
        loop {
            match deframer
                .next(&mut chunk)
                .and_then(|message| message.map(Packet::decode).transpose())
            {
                Ok(Some(packet)) => count += usize::from(packet.is_some()),
                Ok(None) => break,
                Err(_) => return false,
            }
        }
    }
    count > 0
}

fn packet_seeds() -> Vec<Vec<u8>> {
    let dial = DialId(7);
    let packets = [
        Packet::DialRequest {
            dial,
            protocol: "tcp".into(),
            address: "a.test:443".into(),
        },
        Packet::DialResponse {
            dial,
            outcome: Ok(ConnectionId(3)),
        },
        Packet::DialResponse {
            dial,
            outcome: Err(DialFailure("refused".into())),
        },
        Packet::DialClosed(dial),
        Packet::Drain,
    ];
    vec![
        [9].into_iter()
            .chain(packets.iter().flat_map(Packet::encode))
            .collect(),
    ]
}

fn file_with(bytes: &[u8]) -> File {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(bytes)
        .and_then(|()| file.rewind())
        .map(|()| file)
        .unwrap()
}

fn open(backup: &[u8]) -> Option<Backup> {
    let file = file_with(backup);
    hostplane_backup::needed_key(&file).ok()?;
    Backup::verify(file, &Key::parse(BACKUP_KEY).unwrap()).ok()
}

fn backups(input: &[u8]) -> bool {
    let is_accepted = open(input).is_some();
    assert_eq!(is_accepted, input == BACKUP, "any change must show");
    is_accepted
}

/// The input is a database. A snapshot's checksum proves nothing, since anybody can make one.
fn snapshots(input: &[u8]) -> bool {
    let mut file = file_with(&[]);
    file.write_all(input)
        .and_then(|()| file.write_all(&[0; 32]))
        .unwrap();
    let Ok(revision) = snapshot::detach(&file, 0) else {
        return false;
    };
    let records = hostplane_etcd::records::Records::read(&file).unwrap();
    assert_eq!(
        records.compacted, revision,
        "what a restore has rewritten must load"
    );
    true
}

fn snapshot_seeds() -> Vec<Vec<u8>> {
    let mut database = Vec::new();
    open(BACKUP)
        .unwrap()
        .snapshot
        .reader()
        .read_to_end(&mut database)
        .unwrap();
    database.truncate(database.len() - 32);
    vec![database]
}

fn machine_configs(input: &[u8]) -> bool {
    let text = String::from_utf8_lossy(input);
    let _ = (
        hostplane_ignition::decode(input),
        hostplane_runtime::json::object(&text),
    );
    hostplane_ignition::Worker::default().payload(&text).is_ok()
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_target_accepts_its_seeds_and_not_their_first_bytes() {
        for super::Target { name, run, seeds } in &super::TARGETS {
            assert!(
                seeds().iter().all(|seed| run(seed) && !run(&seed[..4])),
                "{name}"
            );
        }
    }
}
