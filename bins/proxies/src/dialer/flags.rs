use std::net::IpAddr;
use std::path::PathBuf;

use hostplane_net::Host;

use crate::front::MetricsFlag;

// How to reach a konnectivity server's port. A doc comment would become the programs' description.
#[derive(clap::Args)]
pub struct TunnelFlags {
    /// The konnectivity server, and the name in its certificate
    #[arg(long, value_name = "HOST", default_value = "konnectivity-server-local")]
    pub konnectivity_hostname: Host,
    /// The konnectivity server's port
    #[arg(long, value_name = "PORT", default_value_t = 8090)]
    pub konnectivity_port: u16,
    /// The authorities of the konnectivity server
    #[arg(
        long,
        value_name = "FILE",
        default_value = "/etc/konnectivity/proxy-ca/ca.crt"
    )]
    pub ca_cert_path: PathBuf,
    /// Our certificate
    #[arg(
        long,
        value_name = "FILE",
        default_value = "/etc/konnectivity/proxy-client/tls.crt"
    )]
    pub tls_cert_path: PathBuf,
    /// Its key
    #[arg(
        long,
        value_name = "FILE",
        default_value = "/etc/konnectivity/proxy-client/tls.key"
    )]
    pub tls_key_path: PathBuf,
}

// What the two konnectivity proxies have in common.
#[derive(clap::Args)]
pub struct SharedFlags {
    #[command(flatten)]
    pub tunnel: TunnelFlags,
    /// The port to listen on
    #[arg(long, value_name = "PORT", default_value_t = 8090)]
    serving_port: u16,
    /// The address to listen on, such as 0.0.0.0 for all. Clients are not authenticated.
    #[arg(long, value_name = "IP", default_value = "127.0.0.1")]
    bind_address: IpAddr,
    /// Reach the APIs of AWS, Azure and IBM Cloud without the tunnel
    #[arg(long)]
    pub connect_directly_to_cloud_apis: bool,
    #[command(flatten)]
    pub metrics: MetricsFlag,
}

impl SharedFlags {
    pub fn listen_address(&self) -> String {
        format!(
            "{}:{}",
            Host::from(self.bind_address).bracketed(),
            self.serving_port
        )
    }
}
