//! Both sides of HTTP CONNECT. Neither has a deadline of its own.

use std::io;
use std::time::Duration;

use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWrite, AsyncWriteExt};

use crate::{Address, AddressError};

pub const MAX_HEAD_BYTES: usize = 16 * 1024;
const MAX_HEADERS: usize = 64;
const MAX_REASON_BYTES: usize = 512;
/// For the text of a refusal, which a peer may announce and never send.
const REASON_TIMEOUT: Duration = Duration::from_secs(1);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("the header is longer than {MAX_HEAD_BYTES} bytes or {MAX_HEADERS} lines")]
    TooLarge,
    #[error("the peer does not speak HTTP/1")]
    NotHttp,
    #[error("only CONNECT is served")]
    NotConnect,
    #[error(transparent)]
    Target(#[from] AddressError),
    #[error("CONNECT was answered with {status}{}{reason}", if .reason.is_empty() { "" } else { ": " })]
    Refused { status: u16, reason: String },
}

impl From<httparse::Error> for Error {
    fn from(error: httparse::Error) -> Self {
        if error == httparse::Error::TooManyHeaders {
            Self::TooLarge
        } else {
            Self::NotHttp
        }
    }
}

/// The server's side: the target of a request. Bytes after the header stay in `stream`.
pub async fn read_request(stream: &mut (impl AsyncBufRead + Unpin)) -> Result<Address, Error> {
    read_head(stream, |head| {
        let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
        let mut request = httparse::Request::new(&mut headers);
        match (request.parse(head)?, request.method) {
            (httparse::Status::Partial, _) => Ok(None),
            (_, Some("CONNECT")) => Ok(Some(request.path.unwrap_or_default().parse()?)),
            _ => Err(Error::NotConnect),
        }
    })
    .await
}

/// The answer to a request whose target is reached.
pub async fn accept(client: &mut dyn crate::Stream) -> io::Result<()> {
    say(client, "HTTP/1.1 200 Connection Established\r\n\r\n").await
}

/// The answer to any other. It ends our side of the connection.
pub async fn refuse(client: &mut dyn crate::Stream, status: u16, reason: &str) -> io::Result<()> {
    let status = http::StatusCode::from_u16(status).unwrap_or(http::StatusCode::BAD_GATEWAY);
    let headers = format!(
        "Content-Type: text/plain\r\nContent-Length: {}\r\nConnection: close",
        reason.len()
    );
    say(
        client,
        &format!("HTTP/1.1 {status}\r\n{headers}\r\n\r\n{reason}"),
    )
    .await?;
    crate::within(
        crate::HANDSHAKE_TIMEOUT,
        "a client to read",
        client.shutdown(),
    )
    .await
}

async fn say(client: &mut dyn crate::Stream, text: &str) -> io::Result<()> {
    crate::within(crate::HANDSHAKE_TIMEOUT, "a client to read", async {
        client.write_all(text.as_bytes()).await?;
        client.flush().await
    })
    .await
}

impl Error {
    /// With which a server answers this error of [`read_request`].
    pub fn status(&self) -> u16 {
        match self {
            Self::NotConnect => 405,
            Self::TooLarge => 431,
            _ => 400,
        }
    }
}

/// The client's side. `authorization` is the value of `Proxy-Authorization`. Bytes that arrive
/// with the answer stay in `stream`.
pub async fn request(
    stream: &mut (impl AsyncBufRead + AsyncWrite + Unpin),
    target: &Address,
    host_header: HostHeader,
    authorization: Option<&str>,
) -> Result<(), Error> {
    let host = match host_header {
        HostHeader::WithPort => target.to_string(),
        HostHeader::WithoutPort => target.host.bracketed(),
    };
    let authorization = authorization
        .map(|value| format!("Proxy-Authorization: {value}\r\n"))
        .unwrap_or_default();
    stream
        .write_all(
            format!("CONNECT {target} HTTP/1.1\r\nHost: {host}\r\n{authorization}\r\n").as_bytes(),
        )
        .await?;
    stream.flush().await?;

    let (status, length) = read_head(stream, parse_answer).await?;
    if (200..300).contains(&status) {
        return Ok(());
    }
    let mut body = Vec::new();
    let mut limited = stream.take(length.unwrap_or(usize::MAX).min(MAX_REASON_BYTES) as u64);
    let _ = tokio::time::timeout(REASON_TIMEOUT, limited.read_to_end(&mut body)).await;
    let reason = String::from_utf8_lossy(&body)
        .replace(char::is_control, " ")
        .trim()
        .to_owned();
    Err(Error::Refused { status, reason })
}

#[derive(Clone, Copy)]
pub enum HostHeader {
    WithPort,
    /// As HyperShift's proxies send it to the tunnel.
    WithoutPort,
}

fn parse_answer(head: &[u8]) -> Result<Option<(u16, Option<usize>)>, Error> {
    let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
    let mut answer = httparse::Response::new(&mut headers);
    if answer.parse(head)?.is_partial() {
        return Ok(None);
    }
    let length = answer
        .headers
        .iter()
        .find(|header| header.name.eq_ignore_ascii_case("content-length"));
    let length = length.and_then(|header| str::from_utf8(header.value).ok()?.parse().ok());
    Ok(answer.code.map(|status| (status, length)))
}

/// Takes at most a line at a time, so that nothing past the header is consumed. Garbage is refused
/// at its first bytes.
async fn read_head<T>(
    stream: &mut (impl AsyncBufRead + Unpin),
    parse: impl Fn(&[u8]) -> Result<Option<T>, Error>,
) -> Result<T, Error> {
    let mut head = Vec::new();
    loop {
        let unread = stream.fill_buf().await?;
        if unread.is_empty() {
            return Err(io::Error::new(
                io::ErrorKind::UnexpectedEof,
                "the peer closed the connection",
            )
            .into());
        }
        let line = unread
            .split_inclusive(|byte| *byte == b'\n')
            .next()
            .unwrap_or_default();
        if head.len() + line.len() > MAX_HEAD_BYTES {
            return Err(Error::TooLarge);
        }
        let (is_first, count) = (head.is_empty(), line.len());
        head.extend_from_slice(line);
        stream.consume(count);
        let may_be_whole = head.ends_with(b"\n\r\n") || head.ends_with(b"\n\n");
        if (is_first || may_be_whole)
            && let Some(parsed) = parse(&head)?
        {
            return Ok(parsed);
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use tokio::io::BufReader;

    use super::*;

    fn run<T>(work: impl Future<Output = T>) -> T {
        tokio::runtime::Builder::new_current_thread()
            .enable_time()
            .build()
            .unwrap()
            .block_on(work)
    }

    /// The outcome, and what is left in the stream.
    fn served(input: &[u8], piece: usize) -> (Result<Address, Error>, Vec<u8>) {
        let mut stream = BufReader::with_capacity(piece, input);
        let (outcome, mut rest) = (run(read_request(&mut stream)), Vec::new());
        run(stream.read_to_end(&mut rest)).unwrap();
        (outcome, rest)
    }

    fn answered(answer: &[u8]) -> (Result<(), Error>, Vec<u8>, String) {
        let mut stream = BufReader::new(tokio::io::join(answer, Vec::new()));
        let target = "[fd00::1]:443".parse().unwrap();
        let (outcome, mut rest) = (
            run(request(&mut stream, &target, HostHeader::WithoutPort, None)),
            Vec::new(),
        );
        run(stream.read_to_end(&mut rest)).unwrap();
        (
            outcome,
            rest,
            String::from_utf8(stream.into_inner().into_inner().1).unwrap(),
        )
    }

    #[test]
    fn a_status_line_without_a_reason_counts_and_early_bytes_are_kept() {
        let (outcome, rest, sent) = answered(b"HTTP/1.1 200\r\n\r\nSSH-2.0");
        assert!(outcome.is_ok());
        assert_eq!(rest, b"SSH-2.0");
        assert_eq!(
            sent,
            "CONNECT [fd00::1]:443 HTTP/1.1\r\nHost: [fd00::1]\r\n\r\n"
        );
    }

    #[test]
    fn a_refusal_carries_its_text_on_one_line() {
        let (outcome, ..) =
            answered(b"HTTP/1.1 502 Bad Gateway\r\nContent-Length: 9\r\n\r\nno\nroute\nmore");
        assert_eq!(
            outcome.unwrap_err().to_string(),
            "CONNECT was answered with 502: no route"
        );
    }

    #[test]
    fn each_bad_request_has_its_error() {
        let error = |text: &str| served(text.as_bytes(), 4096).0.unwrap_err();
        assert!(matches!(error("GET / HTTP/1.1\r\n\r\n"), Error::NotConnect));
        assert!(matches!(
            error("CONNECT a HTTP/1.1\r\n\r\n"),
            Error::Target(_)
        ));
        assert!(matches!(error("\x16\x03\x01"), Error::NotHttp));
        assert!(matches!(
            error(&format!(
                "CONNECT a:1 HTTP/1.1\r\nA: {}",
                "a".repeat(MAX_HEAD_BYTES)
            )),
            Error::TooLarge
        ));
    }

    proptest! {
        #[test]
        fn a_request_reads_the_same_however_it_is_cut(
            target in r"([a-z][a-z0-9.-]{0,20}|10\.0\.0\.1|\[fd00::1\]):[1-9][0-9]{0,3}",
            headers in "([A-Z][a-z]{0,5}: [a-z ]{0,9}\r?\n){0,4}",
            payload: Vec<u8>,
            piece in 1..64_usize,
        ) {
            let input = [format!("CONNECT {target} HTTP/1.1\r\n{headers}\r\n").into_bytes(), payload.clone()].concat();
            let (outcome, rest) = served(&input, piece);
            prop_assert_eq!((outcome.unwrap().to_string(), rest), (target, payload));
        }

        #[test]
        fn a_damaged_message_is_refused_or_harmless(position in 0..24_usize, bytes: [u8; 2], piece in 1..64_usize) {
            let damage = |text: &[u8]| [&text[..position], &bytes, &text[position..]].concat();
            if let (Ok(target), _) = served(&damage(b"CONNECT a.b:80 HTTP/1.1\r\n\r\n"), piece) {
                prop_assert!(target.to_string().bytes().all(|byte| byte.is_ascii_graphic()));
            }
            prop_assert!(answered(&damage(b"HTTP/1.1 502 Bad Gateway\r\n\r\n")).0.is_err());
        }
    }
}
