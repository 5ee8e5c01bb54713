//! Writing shell, in which every value stays text.

use hostplane_runtime::shell::word;

use super::views::{Proxy, Resource};

#[derive(Default)]
pub struct Shell(pub String);

impl Shell {
    /// Code of our own.
    pub fn code(&mut self, code: &str) {
        self.0.push_str(code);
        self.0.push('\n');
    }

    pub fn set(&mut self, variable: &str, value: &str) {
        self.code(&format!("{variable}={}", word(value)));
    }

    pub fn call(&mut self, function: &str, arguments: &[&str]) {
        let arguments = arguments.iter().map(|argument| word(argument));
        let words: Vec<_> = std::iter::once(function.into()).chain(arguments).collect();
        self.code(&words.join(" "));
    }

    /// Without a proxy, the machine's own variables hold.
    pub fn use_proxy(&mut self, proxy: &Proxy) {
        let (http, https) = (&proxy.http_proxy, &proxy.https_proxy);
        if http.is_empty() && https.is_empty() {
            return;
        }
        self.set("export http_proxy", http);
        // Ignition too falls back on the other.
        let https = if https.is_empty() { http } else { https };
        self.set("export https_proxy", https);
        self.set("export no_proxy", &proxy.no_proxy.join(","));
    }
}

/// A config for curl that asks for `url` with the resource's headers.
pub fn request(url: &str, resource: &Resource) -> String {
    let option = |name, value: &str| {
        let value = value.replace('\\', r"\\").replace('"', "\\\"");
        format!("{name} = \"{}\"\n", value.replace(['\n', '\r'], " "))
    };
    let headers = resource.http_headers.iter();
    let headers = headers.map(|one| option("header", &format!("{}: {}", one.name, one.value)));
    std::iter::once(option("url", url)).chain(headers).collect()
}
