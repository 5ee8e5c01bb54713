use hostplane_engine::{Manifest, Object, kinds};
use serde_json::{Value, json};

pub struct Service {
    name: String,
    body: Value,
    ports: Vec<Value>,
}

impl Service {
    pub fn new(name: &str) -> Self {
        Self {
            name: name.into(),
            body: json!({ "spec": { "type": "ClusterIP" } }),
            ports: Vec::new(),
        }
    }

    /// It selects the pods labelled `app: APP`, and has that label itself.
    pub fn of_app(name: &str, app: &str) -> Self {
        Self::new(name).select("app", app).label("app", app)
    }

    pub fn select(mut self, key: &str, value: &str) -> Self {
        self.body["spec"]["selector"][key] = value.into();
        self
    }

    pub fn label(mut self, key: &str, value: &str) -> Self {
        self.body["metadata"]["labels"][key] = value.into();
        self
    }

    pub fn annotate(mut self, key: &str, value: &str) -> Self {
        self.body["metadata"]["annotations"][key] = value.into();
        self
    }

    /// The name may be empty. The target is a number or a name.
    pub fn port(mut self, name: &str, number: u16, target: impl Into<Value>) -> Self {
        let mut port = json!({ "port": number, "protocol": "TCP", "targetPort": target.into() });
        if !name.is_empty() {
            port["name"] = name.into();
        }
        self.ports.push(port);
        self
    }

    /// In every IP family that the management cluster has.
    pub fn dual_stack(self) -> Self {
        self.set("ipFamilyPolicy", "PreferDualStack".into())
    }

    pub fn headless(self) -> Self {
        self.set("clusterIP", "None".into())
    }

    /// For a field of the spec that has no method.
    pub fn set(mut self, field: &str, value: Value) -> Self {
        self.body["spec"][field] = value;
        self
    }

    pub fn finish(mut self) -> Manifest {
        self.body["spec"]["ports"] = self.ports.into();
        Manifest::new(kinds::SERVICE, &self.name, self.body)
    }
}

impl From<Service> for Object {
    fn from(service: Service) -> Self {
        service.finish().into()
    }
}
