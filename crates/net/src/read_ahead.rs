use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use tokio::io::{AsyncBufRead, AsyncRead, AsyncWrite, ReadBuf};

use crate::buffer::{self, Buffer};

/// A buffered reader that holds no buffer while it is empty.
///
/// Above a stream, it keeps the bytes that came with a header. Below TLS, it saves system calls,
/// since rustls asks for 4 KiB at a time.
pub struct ReadAhead<S> {
    stream: S,
    buffer: Option<Buffer>,
}

impl<S> ReadAhead<S> {
    pub fn new(stream: S) -> Self {
        Self {
            stream,
            buffer: None,
        }
    }
}

impl<S: AsyncRead + Unpin> AsyncBufRead for ReadAhead<S> {
    fn poll_fill_buf(self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<&[u8]>> {
        let this = self.get_mut();
        if this.buffer.is_none() {
            let mut buffer = Buffer::take();
            let mut room = ReadBuf::new(buffer.room());
            ready!(Pin::new(&mut this.stream).poll_read(context, &mut room))?;
            let count = room.filled().len();
            buffer.filled(count);
            this.buffer = (count > 0).then_some(buffer);
        }
        Poll::Ready(Ok(this.buffer.as_ref().map_or(&[], Buffer::unread)))
    }

    fn consume(mut self: Pin<&mut Self>, count: usize) {
        self.buffer.take_if(|buffer| {
            buffer.consume(count);
            buffer.unread().is_empty()
        });
    }
}

impl<S: AsyncRead + Unpin> AsyncRead for ReadAhead<S> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        into: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        if self.buffer.is_none() && into.remaining() >= buffer::CAPACITY / 4 {
            return Pin::new(&mut self.stream).poll_read(context, into);
        }
        let unread = ready!(self.as_mut().poll_fill_buf(context))?;
        let count = unread.len().min(into.remaining());
        into.put_slice(&unread[..count]);
        self.consume(count);
        Poll::Ready(Ok(()))
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for ReadAhead<S> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(context, bytes)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        parts: &[IoSlice],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write_vectored(context, parts)
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
