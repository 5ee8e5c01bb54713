use serde_json::{Value, json};

/// What is not set has Kubernetes' default: no delay, every 10 s, 1 s to answer, 3 failures.
#[derive(Clone)]
pub struct Probe(pub(super) Value);

impl Probe {
    /// The port is a number or a name.
    pub fn https(port: impl Into<Value>, path: &str) -> Self {
        Self::get("HTTPS", port.into(), path)
    }

    pub fn http(port: impl Into<Value>, path: &str) -> Self {
        Self::get("HTTP", port.into(), path)
    }

    pub fn exec(command: &[&str]) -> Self {
        Self(json!({ "exec": { "command": command } }))
    }

    /// For an HTTP probe of a pod on the node's network.
    pub fn at(mut self, host: &str) -> Self {
        self.0["httpGet"]["host"] = host.into();
        self
    }

    /// In seconds, as are the next two.
    pub fn after(self, delay: u16) -> Self {
        self.with("initialDelaySeconds", delay)
    }

    pub fn every(self, period: u16) -> Self {
        self.with("periodSeconds", period)
    }

    pub fn timeout(self, limit: u16) -> Self {
        self.with("timeoutSeconds", limit)
    }

    pub fn failures(self, count: u16) -> Self {
        self.with("failureThreshold", count)
    }

    fn get(scheme: &str, port: Value, path: &str) -> Self {
        Self(json!({ "httpGet": { "scheme": scheme, "port": port, "path": path } }))
    }

    fn with(mut self, field: &str, number: u16) -> Self {
        self.0[field] = number.into();
        self
    }
}
