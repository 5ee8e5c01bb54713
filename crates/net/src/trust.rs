//! TLS to servers that the system's authorities vouch for.

use std::io;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use hostplane_runtime::trust;
use rustls::ClientConfig;
use rustls::pki_types::ServerName;
use tokio_rustls::TlsConnector;

use crate::{BoxStream, Host, ReadAhead, within};

const TIMEOUT: Duration = Duration::from_secs(30);

/// Read at its first use, which most processes never reach.
static CONFIG: LazyLock<Result<Arc<ClientConfig>, rustls::Error>> =
    LazyLock::new(|| trust::client(&[]).map(Arc::new));

pub async fn secure(stream: BoxStream, host: &Host) -> io::Result<BoxStream> {
    let name = ServerName::try_from(host.to_string()).map_err(io::Error::other)?;
    let connector = TlsConnector::from(CONFIG.clone().map_err(io::Error::other)?);
    Ok(Box::new(
        within(
            TIMEOUT,
            "the TLS handshake",
            connector.connect(name, ReadAhead::new(stream)),
        )
        .await?,
    ))
}
