use hostplane_control_plane::Settings;
use hostplane_release::Reference;
use hostplane_runtime::flags::{Variables, variable};

pub struct Environment {
    pub pod_name: Option<String>,
    pub own_image: Option<String>,
    pub prober_image: Option<String>,
    pub config_operator_image: Option<String>,
    pub socks5_proxy_image: Option<String>,
    pub token_minter_image: Option<String>,
    pub only_release_image: Option<String>,
    pub settings: Settings,
    pub openshift: hostplane_profile_openshift::Environment,
}

impl Environment {
    pub fn read() -> anyhow::Result<Self> {
        let text = |name| variable(name, str::parse::<String>);
        let image = |name| {
            variable(name, |text| {
                text.parse::<Reference>().map(|image| image.to_string())
            })
        };
        Ok(Self {
            pod_name: text("POD_NAME")?,
            own_image: image("CONTROL_PLANE_OPERATOR_IMAGE")?,
            prober_image: image("AVAILABILITY_PROBER_IMAGE")?,
            config_operator_image: text("HOSTED_CLUSTER_CONFIG_OPERATOR_IMAGE")?,
            socks5_proxy_image: text("SOCKS5_PROXY_IMAGE")?,
            token_minter_image: text("TOKEN_MINTER_IMAGE")?,
            only_release_image: text("OPERATE_ON_RELEASE_IMAGE")?,
            openshift: hostplane_profile_openshift::Environment::read(&Variables::Own)?,
            settings: Settings::read(&Variables::Own)?,
        })
    }
}
