//! A Unix socket, which only the containers that share its folder reach.

use std::io::{self, ErrorKind};
use std::os::unix::fs::FileTypeExt;
use std::path::Path;

use tokio::net::{UnixListener, UnixStream};

/// A pod's volume outlives its containers, so the socket of an earlier one may be in the way.
pub fn listen(path: &Path) -> io::Result<UnixListener> {
    match UnixListener::bind(path) {
        Err(error)
            if error.kind() == ErrorKind::AddrInUse
                && path.symlink_metadata()?.file_type().is_socket() =>
        {
            std::fs::remove_file(path)?;
            UnixListener::bind(path)
        }
        outcome => outcome,
    }
}

/// As [`crate::tcp::serve`].
pub async fn serve<F>(
    listener: UnixListener,
    mut handle: impl FnMut(UnixStream) -> F,
) -> anyhow::Result<()>
where
    F: Future<Output = ()> + Send + 'static,
{
    crate::tcp::serve_each(|| listener.accept(), |(stream, _)| handle(stream)).await
}
