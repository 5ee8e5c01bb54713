//! The backup of what a restore replaces. It waits on the volume, since the command that asked may be gone.

use std::fs::File;
use std::io::{self, Read, Write};

use anyhow::Context;
use hostplane_backup::members::SaveOrder;
use hostplane_backup::{Draft, Key};

use crate::etcd::Program;
use crate::flags::Member;
use crate::salvage;

/// Call this once writes have stopped. It returns the revision that was saved.
pub async fn save(program: &Program<'_>, number: u64, order: impl Read) -> anyhow::Result<u64> {
    // serde's error could quote a key.
    let SaveOrder { key, contents } = serde_json::from_reader(order)
        .ok()
        .context("the order is unreadable")?;
    let (key, volume) = (Key::parse(key.as_bytes())?, program.member.volume());
    let part = volume.way_back(number).with_extension("part");
    let file = File::options()
        .read(true)
        .write(true)
        .create(true)
        .truncate(true)
        .open(&part);
    let mut draft = Draft::new(
        file.with_context(|| format!("cannot make {}", part.display()))?,
        &key,
        &contents,
    )?;
    match program.member.peers()?.itself().await {
        Ok(mut own) => own.snapshot(draft.snapshot()).await?,
        Err(_) => salvage::snapshot(program, draft.snapshot()).await?,
    }
    let (file, revision) = draft.finish(&key)?;
    file.sync_all()?;
    volume
        .rename(&part, &volume.way_back(number))
        .map(|()| revision)
}

pub fn copy(member: &Member, number: u64, mut output: impl Write) -> anyhow::Result<()> {
    let mut file =
        File::open(member.volume().way_back(number)).context("its volume has no such backup")?;
    io::copy(&mut file, &mut output)?;
    Ok(output.flush()?)
}
