//! The files that a program needs beside itself.

use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::ensure;

pub struct Needs {
    pub loader: PathBuf,
    /// The name that the loader looks for, and the file that has it here.
    pub libraries: Vec<(String, PathBuf)>,
}

/// `None` for a static program.
pub fn needed_by(program: &Path) -> anyhow::Result<Option<Needs>> {
    // `ldd` would not do: it calls a Go program static that still cannot start without its loader.
    let Some(loader) = loader_of(&File::open(program)?)? else {
        return Ok(None);
    };
    let listed = Command::new(&loader)
        .arg("--list")
        .arg(program.canonicalize()?)
        .output()?;
    ensure!(
        listed.status.success(),
        "its loader says: {}",
        String::from_utf8_lossy(&listed.stderr).trim()
    );
    let listing = String::from_utf8_lossy(&listed.stdout);
    Ok(Some(Needs {
        loader,
        libraries: listing.lines().filter_map(library).collect(),
    }))
}

/// Reads `libc.so.6 => /lib/libc.so.6 (0x00007f...)`.
fn library(line: &str) -> Option<(String, PathBuf)> {
    let (name, rest) = line.trim().split_once(" => ")?;
    let (path, _address) = rest.rsplit_once(" (")?;
    // A name with a folder is the loader itself.
    (!name.contains('/')).then(|| (name.to_owned(), path.into()))
}

/// The path in the ELF file's `PT_INTERP` segment.
fn loader_of(file: &File) -> anyhow::Result<Option<PathBuf>> {
    const PT_INTERP: u32 = 3;
    const LONGEST_PATH: u64 = 4096;

    ensure!(
        bytes(file, 0).is_ok_and(|start| start == *b"\x7fELF\x02"),
        "it is not a 64-bit ELF program"
    );
    let table = u64::from_ne_bytes(bytes(file, 32)?);
    let entry_size = u64::from(u16::from_ne_bytes(bytes(file, 54)?));
    for index in 0..u64::from(u16::from_ne_bytes(bytes(file, 56)?)) {
        let entry = table.saturating_add(index * entry_size);
        if u32::from_ne_bytes(bytes(file, entry)?) == PT_INTERP {
            let offset = u64::from_ne_bytes(bytes(file, entry + 8)?);
            let size = u64::from_ne_bytes(bytes(file, entry + 32)?);
            let mut path = vec![0; usize::try_from(size.min(LONGEST_PATH))?];
            file.read_exact_at(&mut path, offset)?;
            let path = path.split(|&byte| byte == 0).next().unwrap_or_default();
            return Ok(Some(OsStr::from_bytes(path).into()));
        }
    }
    Ok(None)
}

fn bytes<const N: usize>(file: &File, offset: u64) -> std::io::Result<[u8; N]> {
    let mut bytes = [0; N];
    file.read_exact_at(&mut bytes, offset).map(|()| bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_libraries_that_are_files_are_listed() {
        let listing = "\tlinux-vdso.so.1 (0x7f01)\n\
                       \tlibc.so.6 => /my tools (old)/libc.so.6 (0x7f02)\n\
                       \t/lib64/ld-linux-x86-64.so.2 => /usr/lib64/ld-linux-x86-64.so.2 (0x7f03)\n";
        let libraries: Vec<_> = listing.lines().filter_map(library).collect();
        assert_eq!(
            libraries,
            [("libc.so.6".to_owned(), "/my tools (old)/libc.so.6".into())]
        );
    }

    #[test]
    fn a_wrapper_script_is_refused() {
        let script = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&script, "#!/bin/sh\nexec etcd \"$@\"\n").unwrap();
        assert_eq!(
            needed_by(script.path()).err().unwrap().to_string(),
            "it is not a 64-bit ELF program"
        );
    }
}
