use std::time::Duration;

use anyhow::ensure;
use hostplane_control_plane::{MetricsSet, Settings};
use hostplane_pki::Lifetime;
use hostplane_reconcile::{Kind, kinds};
use hostplane_release::Reference;
use hostplane_runtime::flags::{parse_duration, variable};

const LONGEST_ROTATION_SCALE: Duration = Duration::from_hours(24);
/// A pass comes once a minute, and a kubelet takes as long again to deliver the new files.
const SHORTEST_VALIDITY: Duration = Duration::from_mins(10);
const LONGEST_VALIDITY: Duration = Duration::from_hours(10 * 365 * 24);

/// The variables that bear on a Kubernetes control plane.
pub struct Environment {
    pub pod_name: Option<String>,
    pub own_image: Option<String>,
    pub prober_image: Option<String>,
    pub config_operator_image: Option<String>,
    pub socks5_proxy_image: Option<String>,
    pub token_minter_image: Option<String>,
    pub only_release_image: Option<String>,
    pub metrics_set: MetricsSet,
    pub monitor_kind: &'static Kind,
    pub leaf_lifetime: Lifetime,
    pub user: i64,
}

impl Environment {
    pub fn read() -> anyhow::Result<Self> {
        let text = |name| variable(name, str::parse::<String>);
        let image = |name| variable(name, |text| text.parse::<Reference>().map(|image| image.to_string()));
        variable("CERT_ROTATION_SCALE", rotation_scale)?;
        let is_rhobs = text("RHOBS_MONITORING")?.is_some_and(|value| value == "1");
        Ok(Self {
            pod_name: text("POD_NAME")?,
            own_image: image("CONTROL_PLANE_OPERATOR_IMAGE")?,
            prober_image: image("AVAILABILITY_PROBER_IMAGE")?,
            config_operator_image: text("HOSTED_CLUSTER_CONFIG_OPERATOR_IMAGE")?,
            socks5_proxy_image: text("SOCKS5_PROXY_IMAGE")?,
            token_minter_image: text("TOKEN_MINTER_IMAGE")?,
            only_release_image: text("OPERATE_ON_RELEASE_IMAGE")?,
            metrics_set: variable("METRICS_SET", str::parse)?.unwrap_or_default(),
            monitor_kind: if is_rhobs { kinds::RHOBS_SERVICE_MONITOR } else { kinds::SERVICE_MONITOR },
            leaf_lifetime: Lifetime {
                validity: variable("CERTIFICATE_VALIDITY", validity)?.unwrap_or(Lifetime::default().validity),
                renew_at_fraction: variable("CERTIFICATE_RENEWAL_PERCENTAGE", fraction)?,
            },
            user: variable("DEFAULT_SECURITY_CONTEXT_UID", user)?.unwrap_or(Settings::DEFAULT_USER),
        })
    }
}

fn rotation_scale(text: &str) -> anyhow::Result<()> {
    ensure!(parse_duration(text)? <= LONGEST_ROTATION_SCALE, "expected at most 24h");
    Ok(())
}

fn validity(text: &str) -> anyhow::Result<Duration> {
    let validity = parse_duration(text)?;
    ensure!((SHORTEST_VALIDITY..=LONGEST_VALIDITY).contains(&validity), "expected between 10m and 87600h");
    Ok(validity)
}

/// At 1, every pass would issue every certificate again.
fn fraction(text: &str) -> anyhow::Result<f64> {
    let fraction = text.parse()?;
    ensure!(0.0 < fraction && fraction < 1.0, "expected a fraction between 0 and 1, such as 0.3");
    Ok(fraction)
}

fn user(text: &str) -> anyhow::Result<i64> {
    let user: i32 = text.parse()?;
    ensure!(user > 0, "the pods cannot run as root");
    Ok(user.into())
}
