use crate::{NumberOrText, k8s};

/// Kubernetes fills in what is not set: no delay, every 10 s, 1 s to answer, and 3 failures.
#[derive(Clone, Default)]
pub struct Probe {
    pub spec: k8s::Probe,
}

impl Probe {
    chain!(k8s::Probe);

    /// An HTTP request that names no scheme.
    pub fn get(port: impl Into<NumberOrText>, path: &str) -> Self {
        Self::request(None, port.into(), path)
    }

    pub fn http(port: impl Into<NumberOrText>, path: &str) -> Self {
        Self::request(Some("HTTP"), port.into(), path)
    }

    pub fn https(port: impl Into<NumberOrText>, path: &str) -> Self {
        Self::request(Some("HTTPS"), port.into(), path)
    }

    pub fn tcp(port: impl Into<NumberOrText>) -> Self {
        let (host, port) = (None, port.into().0);
        Self::default().change(|probe| probe.tcp_socket = Some(k8s::TCPSocketAction { host, port }))
    }

    pub fn exec(command: &[&str]) -> Self {
        Self::default().change(|probe| probe.exec = Some(exec(command)))
    }

    /// Sends an HTTP request to this host, and not to the pod's address.
    pub fn at(mut self, host: &str) -> Self {
        if let Some(request) = &mut self.spec.http_get {
            request.host = Some(host.into());
        }
        self
    }

    pub fn after(self, seconds: u16) -> Self {
        self.change(|probe| probe.initial_delay_seconds = Some(seconds.into()))
    }

    pub fn every(self, seconds: u16) -> Self {
        self.change(|probe| probe.period_seconds = Some(seconds.into()))
    }

    pub fn timeout(self, seconds: u16) -> Self {
        self.change(|probe| probe.timeout_seconds = Some(seconds.into()))
    }

    pub fn failures(self, count: u16) -> Self {
        self.change(|probe| probe.failure_threshold = Some(count.into()))
    }

    fn request(scheme: Option<&str>, port: NumberOrText, path: &str) -> Self {
        let request = k8s::HTTPGetAction {
            scheme: scheme.map(Into::into),
            port: port.0,
            path: Some(path.into()),
            ..Default::default()
        };
        Self::default().change(|probe| probe.http_get = Some(request))
    }
}

pub(crate) fn exec(command: &[&str]) -> k8s::ExecAction {
    k8s::ExecAction {
        command: Some(command.iter().map(|&word| word.into()).collect()),
    }
}
