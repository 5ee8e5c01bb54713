//! The log files of a node's programs.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use anyhow::Context;

const SIZE_LIMIT: u64 = 10 << 20;
const TAIL_BYTES: u64 = 64 << 10;
const TAIL_LINES: usize = 12;
const LINE_WIDTH: usize = 400;

pub fn open(path: &Path) -> anyhow::Result<File> {
    let file = File::options().create(true).append(true).open(path);
    file.with_context(|| format!("cannot open {}", path.display()))
}

/// Moves the content of a log that is too large to `NAME.1`. The writer keeps its file, so a few
/// lines can be lost, but it never blocks on us.
pub fn limit(path: &Path) -> io::Result<()> {
    if fs::metadata(path)?.len() > SIZE_LIMIT {
        // On a full disk the copy fails, and then emptying the log matters most.
        let copied = fs::copy(path, path.with_added_extension("1"));
        File::options().write(true).open(path)?.set_len(0)?;
        copied?;
    }
    Ok(())
}

/// The last lines of a log under a heading, for the end of an error message.
pub fn tail(path: &Path) -> String {
    let read = || {
        let mut file = File::open(path)?;
        file.seek(SeekFrom::Start(
            file.metadata()?.len().saturating_sub(TAIL_BYTES),
        ))?;
        let mut bytes = Vec::new();
        file.take(TAIL_BYTES).read_to_end(&mut bytes).map(|_| bytes)
    };
    match read() {
        Ok(bytes) => excerpt(
            &format!("The end of {}", path.display()),
            &String::from_utf8_lossy(&bytes),
        ),
        Err(error) => format!("\nCannot read {}: {error}", path.display()),
    }
}

/// The last lines of any text, in the same form.
pub fn excerpt(heading: &str, text: &str) -> String {
    let lines: Vec<_> = text.lines().collect();
    let last = lines.iter().skip(lines.len().saturating_sub(TAIL_LINES));
    last.fold(format!("\n{heading}:"), |excerpt, line| {
        excerpt + "\n    " + &line.chars().take(LINE_WIDTH).collect::<String>()
    })
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn a_large_log_is_set_aside_and_its_writer_goes_on_at_the_start() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("etcd.log");
        let mut writer = open(&path).unwrap();
        writer.set_len(SIZE_LIMIT + 1).unwrap();
        limit(&path).unwrap();
        writer.write_all(b"next\n").unwrap();
        limit(&path).unwrap();
        assert_eq!(fs::read(&path).unwrap(), b"next\n");
        assert_eq!(
            fs::metadata(folder.path().join("etcd.log.1"))
                .unwrap()
                .len(),
            SIZE_LIMIT + 1
        );
    }
}
