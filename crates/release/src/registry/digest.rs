use std::fmt::{self, Write as _};
use std::io::{self, Read, Write};

use aws_lc_rs::digest::{Context, SHA256, SHA512};
use serde::Deserialize;

use crate::registry::Cause;

/// `sha256:HEX` or `sha512:HEX`, and so safe in a URL.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub struct Digest(String);

impl Digest {
    /// The SHA-256 of all that `reader` holds.
    pub fn of_reader(mut reader: impl Read) -> io::Result<Self> {
        let mut hasher = Hasher::sha256();
        io::copy(&mut reader, &mut hasher)?;
        Ok(hasher.finish())
    }

    pub(crate) fn of(content: &[u8]) -> Self {
        let mut hasher = Hasher::sha256();
        hasher.update(content);
        hasher.finish()
    }

    pub(crate) fn hasher(&self) -> Hasher {
        if self.0.starts_with("sha512:") {
            Hasher("sha512", Context::new(&SHA512))
        } else {
            Hasher::sha256()
        }
    }

    pub(crate) fn verify(&self, content: &[u8], what: &str) -> Result<(), Cause> {
        let mut hasher = self.hasher();
        hasher.update(content);
        self.expect(hasher, what)
    }

    pub(crate) fn expect(&self, hasher: Hasher, what: &str) -> Result<(), Cause> {
        if hasher.finish() == *self {
            return Ok(());
        }
        Err(Cause::Invalid(format!("{what} does not match its digest")))
    }
}

impl TryFrom<String> for Digest {
    type Error = crate::ReferenceError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        format!("image@{text}")
            .parse::<crate::Reference>()
            .map(|_| Self(text))
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

pub(crate) struct Hasher(&'static str, Context);

impl Hasher {
    pub fn sha256() -> Self {
        Self("sha256", Context::new(&SHA256))
    }

    pub fn update(&mut self, content: &[u8]) {
        self.1.update(content);
    }

    pub fn finish(self) -> Digest {
        let mut text = format!("{}:", self.0);
        for byte in self.1.finish().as_ref() {
            let _ = write!(text, "{byte:02x}");
        }
        Digest(text)
    }
}

impl Write for Hasher {
    fn write(&mut self, content: &[u8]) -> io::Result<usize> {
        self.update(content);
        Ok(content.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
