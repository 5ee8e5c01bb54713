//! As much of D-Bus as a call with text arguments needs. A whole client would add megabytes to every program.

use std::path::Path;

use anyhow::{Context, bail, ensure};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixStream;

const CALL: u8 = 1;
const ERROR: u8 = 3;
/// The codes of header fields.
const PATH: u8 = 1;
const INTERFACE: u8 = 2;
const MEMBER: u8 = 3;
const ERROR_NAME: u8 = 4;
const REPLY_SERIAL: u8 = 5;
const DESTINATION: u8 = 6;
const SIGNATURE: u8 = 8;
const FIXED_HEADER: usize = 16;
const MAX_MESSAGE: usize = 1 << 20;

pub struct Object {
    pub service: &'static str,
    pub path: &'static str,
    pub interface: &'static str,
}

#[derive(Default)]
pub struct Message {
    /// Of the signal or the error.
    pub name: String,
    /// The arguments that are texts, up to the first that is neither text nor a 32-bit number.
    pub texts: Vec<String>,
    is_error: bool,
    answers: Option<u32>,
}

pub struct Connection {
    stream: BufReader<UnixStream>,
    serial: u32,
}

impl Connection {
    pub async fn open(socket: &Path) -> anyhow::Result<Self> {
        let stream = UnixStream::connect(socket).await;
        let mut stream = BufReader::new(
            stream.with_context(|| format!("cannot connect to {}", socket.display()))?,
        );
        let user = rustix::process::geteuid().as_raw().to_string();
        let user: String = user.bytes().map(|digit| format!("{digit:02x}")).collect();
        // systemd overlooks a call that it reads together with BEGIN, so that goes before its answer.
        stream
            .write_all(format!("\0AUTH EXTERNAL {user}\r\nBEGIN\r\n").as_bytes())
            .await?;
        let mut answer = String::new();
        (&mut stream).take(512).read_line(&mut answer).await?;
        ensure!(
            answer.starts_with("OK "),
            "{} refuses this user: {}",
            socket.display(),
            answer.trim()
        );
        Ok(Self { stream, serial: 0 })
    }

    /// `other` gets what arrives before the answer.
    pub async fn call(
        &mut self,
        object: &Object,
        method: &str,
        arguments: &[&str],
        mut other: impl FnMut(Message),
    ) -> anyhow::Result<Message> {
        self.serial += 1;
        self.stream
            .write_all(&encode(self.serial, object, method, arguments))
            .await?;
        loop {
            match self.receive().await? {
                message if message.answers != Some(self.serial) => other(message),
                error if error.is_error => {
                    bail!("{method}: {}: {}", error.name, error.texts.join(" "))
                }
                answer => return Ok(answer),
            }
        }
    }

    pub async fn receive(&mut self) -> anyhow::Result<Message> {
        let mut bytes = vec![0; FIXED_HEADER];
        self.stream
            .read_exact(&mut bytes)
            .await
            .context("the connection ended")?;
        let length_at = |position| {
            Reader {
                bytes: &bytes,
                position,
            }
            .number()
            .map_or(0, u64::from)
        };
        let size = FIXED_HEADER as u64 + length_at(12).next_multiple_of(8) + length_at(4);
        ensure!(size <= MAX_MESSAGE as u64, "a message is larger than 1 MiB");
        bytes.resize(size as usize, 0);
        self.stream
            .read_exact(&mut bytes[FIXED_HEADER..])
            .await
            .context("the connection ended")?;
        decode(&bytes).context("a message is malformed")
    }
}

fn encode(serial: u32, object: &Object, method: &str, arguments: &[&str]) -> Vec<u8> {
    let pad = |bytes: &mut Vec<u8>, to: usize| bytes.resize(bytes.len().next_multiple_of(to), 0);
    let put = |bytes: &mut Vec<u8>, kind: u8, text: &str| {
        if kind == b'g' {
            bytes.push(text.len() as u8);
        } else {
            pad(bytes, 4);
            bytes.extend((text.len() as u32).to_le_bytes());
        }
        bytes.extend(text.bytes().chain([0]));
    };
    let (mut fields, mut body, signature) = (Vec::new(), Vec::new(), "s".repeat(arguments.len()));
    arguments.iter().for_each(|text| put(&mut body, b's', text));
    let header = [
        (PATH, b'o', object.path),
        (INTERFACE, b's', object.interface),
        (MEMBER, b's', method),
        (DESTINATION, b's', object.service),
        (SIGNATURE, b'g', &signature),
    ];
    for (code, kind, text) in header.into_iter().filter(|(_, _, text)| !text.is_empty()) {
        pad(&mut fields, 8);
        fields.extend([code, 1, kind, 0]);
        put(&mut fields, kind, text);
    }
    let mut message = vec![b'l', CALL, 0, 1];
    message.extend(
        [body.len() as u32, serial, fields.len() as u32]
            .into_iter()
            .flat_map(u32::to_le_bytes),
    );
    message.append(&mut fields);
    pad(&mut message, 8);
    message.append(&mut body);
    message
}

fn decode(bytes: &[u8]) -> Option<Message> {
    let mut reader = Reader {
        bytes,
        position: 12,
    };
    let fields_end = FIXED_HEADER + reader.number()? as usize;
    let (mut message, mut signature) = (
        Message {
            is_error: bytes[1] == ERROR,
            ..Default::default()
        },
        String::new(),
    );
    while reader.position < fields_end {
        let &[code, _, kind, _] = reader.take(8, 4)? else {
            return None;
        };
        match (code, kind) {
            (REPLY_SERIAL, b'u') => message.answers = Some(reader.number()?),
            (_, b'u') => drop(reader.number()?),
            (MEMBER | ERROR_NAME, _) => message.name = reader.text(kind)?,
            (SIGNATURE, _) => signature = reader.text(kind)?,
            _ => drop(reader.text(kind)?),
        }
    }
    reader.take(8, 0)?;
    for kind in signature.bytes() {
        match kind {
            b'u' => drop(reader.number()?),
            b's' | b'o' => message.texts.push(reader.text(kind)?),
            _ => break,
        }
    }
    Some(message)
}

struct Reader<'a> {
    /// The whole message, whose first byte gives its byte order.
    bytes: &'a [u8],
    position: usize,
}

impl<'a> Reader<'a> {
    fn take(&mut self, alignment: usize, size: usize) -> Option<&'a [u8]> {
        let start = self.position.next_multiple_of(alignment);
        self.position = start.checked_add(size)?;
        self.bytes.get(start..self.position)
    }

    fn number(&mut self) -> Option<u32> {
        let bytes = self.take(4, 4)?.try_into().ok()?;
        Some(if self.bytes[0] == b'B' {
            u32::from_be_bytes(bytes)
        } else {
            u32::from_le_bytes(bytes)
        })
    }

    fn text(&mut self, kind: u8) -> Option<String> {
        let length = if kind == b'g' {
            self.take(1, 1)?[0].into()
        } else {
            self.number()? as usize
        };
        let text = String::from_utf8_lossy(self.take(1, length)?).into();
        self.take(1, 1).map(|_| text)
    }
}
