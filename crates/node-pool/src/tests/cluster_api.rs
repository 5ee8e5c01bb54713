//! What Cluster API and its providers store, add and refuse.

use hostplane_api::node_pool::CURRENT_TEMPLATE;
use hostplane_api::workers::NODE_POOL;
use hostplane_engine::kinds::{self, AWS_MACHINE_TEMPLATE, MACHINE_DEPLOYMENT, MACHINE_SET};
use hostplane_engine::object::Fields;
use serde_json::{Value, json};

use super::{KUBERNETES, OPENSHIFT, PLANE, Server};

const RELEASED: &str = "workers-released";

fn of_pool() -> Value {
    json!({"annotations": {NODE_POOL: "clusters/workers"}})
}

impl Server {
    fn deploy(self) -> Self {
        self.edit_pool(json!({"replicas": 1}));
        self.pass("new");
        self.generate_payloads();
        self.pass("the payload is there");
        self.finish_rollout(1);
        self.pass("complete");
        self
    }

    /// Gives the pool the template that the first release wrote, with the defaults of today's schema.
    fn store_as_released(&self) {
        self.remove(AWS_MACHINE_TEMPLATE, PLANE, &self.template());
        let machine = json!({
            "instanceType": "m5.large", "ami": {"id": "ami-own"}, "subnet": {"id": "subnet-1"},
            "iamInstanceProfile": "infra-worker-profile", "rootVolume": {"size": 16},
            "additionalTags": {"kubernetes.io/cluster/infra": "owned"},
            "uncompressedUserData": true,
            "cloudInit": {"insecureSkipSecretsManager": true, "secureSecretsBackend": "secrets-manager"},
            "instanceMetadataOptions": {
                "httpEndpoint": "enabled", "httpPutResponseHopLimit": 2, "httpTokens": "optional",
                "instanceMetadataTags": "disabled", "httpProtocolIpv6": "disabled",
            },
            "hostAffinity": "default",
        });
        let template = json!({"metadata": of_pool(), "spec": {"template": {"spec": machine}}});
        self.put(AWS_MACHINE_TEMPLATE, PLANE, RELEASED, template);
        self.change_machines(json!({"infrastructureRef": {"name": RELEASED}}));
        let current = json!({"metadata": {"annotations": {CURRENT_TEMPLATE: RELEASED}}});
        self.change(kinds::NODE_POOL, "", current);
    }

    fn change_machines(&self, spec: Value) {
        let fields = json!({"spec": {"template": {"spec": spec}}});
        self.change(MACHINE_DEPLOYMENT, "", fields);
    }

    fn deployment(&self) -> Value {
        self.get(MACHINE_DEPLOYMENT, PLANE, "workers")["spec"].take()
    }

    fn template(&self) -> String {
        let name = &self.deployment()["template"]["spec"]["infrastructureRef"]["name"];
        name.text().into()
    }

    fn machine(&self, template: &str) -> Value {
        self.get(AWS_MACHINE_TEMPLATE, PLANE, template)["spec"]["template"]["spec"].take()
    }

    /// The MachineSet that Cluster API would make of the MachineDeployment as it is.
    fn add_machine_set(&self, status: Value) {
        let set = json!({"metadata": of_pool(), "spec": self.deployment(), "status": status});
        self.put(MACHINE_SET, PLANE, "set", set);
    }

    /// The writes of one pass, but for those to the pool.
    fn writes(&self) -> Vec<String> {
        let before = self.journal().len();
        self.pass("");
        let journal = self.journal();
        let lines = journal[before..].lines();
        let writes = lines.filter(|line| line.starts_with(char::is_uppercase));
        let short = writes.map(|line| Vec::from_iter(line.split(' ').take(3)).join(" "));
        short.filter(|line| !line.contains(" nodepools ")).collect()
    }

    /// As `STATUS/REASON: MESSAGE`.
    fn condition(&self, name: &str) -> String {
        let pool = self.get(kinds::NODE_POOL, "clusters", "workers");
        let found = pool.condition(name).unwrap_or(&Value::Null);
        let [status, reason, message] =
            ["status", "reason", "message"].map(|key| found[key].text());
        format!("{status}/{reason}: {message}")
    }
}

#[test]
fn a_pool_of_the_first_release_keeps_its_template_and_does_not_roll() {
    for lacks_v1beta2 in [true, false] {
        let server = Server::aws(KUBERNETES);
        if lacks_v1beta2 {
            server.serve_only_v1beta1();
        }
        let server = server.deploy();
        server.store_as_released();
        let before = (server.deployment(), server.machine(RELEASED));
        assert_eq!(
            server.writes(),
            [format!("PATCH awsmachinetemplates {RELEASED}")]
        );
        assert_eq!((server.deployment(), server.machine(RELEASED)), before);

        let later = json!({"spec": {"template": {"spec": {"laterDefault": true}}}});
        server.change(AWS_MACHINE_TEMPLATE, RELEASED, later);
        assert_eq!(server.writes(), [""; 0]);
        assert_eq!(
            server.condition("UpdatingPlatformMachineTemplate"),
            "False/AsExpected: "
        );

        server.edit_pool(json!({"platform": {"aws": {"instanceType": "m5.xlarge"}}}));
        server.pass("a real change");
        assert_ne!(server.template(), RELEASED);
    }
}

#[test]
fn a_template_whose_machines_are_refused_is_made_again_under_its_name() {
    let server = Server::aws(KUBERNETES).deploy();
    server.store_as_released();
    let (deployment, old) = (server.deployment(), server.machine(RELEASED));
    let failure = json!({"type": "MachinesCreated", "status": "False", "reason": "InfrastructureTemplateCloningFailed", "message": "denied"});
    server.add_machine_set(json!({"deprecated": {"v1beta1": {"conditions": [failure]}}}));
    let spare = format!("{RELEASED}-spare");

    server.refuse(AWS_MACHINE_TEMPLATE, 422);
    server.pass("the provider refuses the new one too");
    assert_eq!(server.machine(RELEASED), old);
    assert_eq!(
        server.condition("AllMachinesReady"),
        "False/InfrastructureTemplateCloningFailed: MachineSet set cannot make a Machine: denied"
    );

    let write = |verb, name| format!("{verb} awsmachinetemplates {name}");
    let last = [write("POST", RELEASED), write("DELETE", &spare)];
    let first = [write("POST", &spare), write("DELETE", RELEASED)];
    assert_eq!(server.writes(), [first, last.clone()].concat());
    let new = server.machine(RELEASED);
    assert_eq!(
        new["cloudInit"],
        json!({"insecureSkipSecretsManager": true})
    );
    assert_eq!(new["instanceMetadataOptions"]["httpTokens"], "optional");
    assert_eq!(server.writes(), [""; 0]);

    // An operator that ended halfway has left only the spare.
    let mut left = server.get(AWS_MACHINE_TEMPLATE, PLANE, RELEASED);
    left["metadata"]["name"] = spare.as_str().into();
    server.put(AWS_MACHINE_TEMPLATE, PLANE, &spare, left);
    server.remove(AWS_MACHINE_TEMPLATE, PLANE, RELEASED);
    assert_eq!(server.writes(), last);
    assert_eq!(
        (server.deployment(), server.machine(RELEASED)),
        (deployment, new)
    );
}

#[test]
fn a_refused_template_shows_in_the_providers_words_and_replaces_nothing() {
    let server = Server::aws(KUBERNETES).deploy();
    let before = server.deployment();
    server.edit_pool(json!({"platform": {"aws": {"rootVolume": {"type": "io2"}}}}));
    server.refuse(AWS_MACHINE_TEMPLATE, 422);
    server.pass("refused");
    let condition = server.condition("ValidMachineTemplate");
    assert!(
        condition.starts_with("False/Refused: cannot create AWSMachineTemplate workers-")
            && condition.ends_with(": refused"),
        "{condition}"
    );
    assert_eq!(server.deployment(), before);
    server.pass("accepted");
    assert_eq!(server.condition("ValidMachineTemplate"), "/: ");
}

#[test]
fn a_rollout_is_not_complete_while_an_old_machine_set_has_machines() {
    let server = Server::aws(KUBERNETES).deploy();
    server.add_machine_set(json!({"replicas": 1}));
    server.edit_pool(json!({"platform": {"aws": {"instanceType": "m5.xlarge"}}}));
    let is_updating = || {
        server.pass("");
        let condition = server.condition("UpdatingPlatformMachineTemplate");
        condition.starts_with("True")
    };
    // The MachineDeployment's counts are still those of the old machine.
    assert!(is_updating() && is_updating());
    let emptied = json!({"spec": {"replicas": 0}, "status": {"replicas": 0}});
    server.change(MACHINE_SET, "set", emptied);
    assert!(!is_updating());
}

#[test]
fn a_machine_set_of_v1beta2_is_ready_once_it_has_its_machines_and_they_are() {
    let server = Server::aws(OPENSHIFT);
    server.edit_pool(
        json!({"replicas": 1, "management": {"upgradeType": "InPlace", "replace": null}}),
    );
    server.pass("new");
    let ready = |scaling, ready| {
        let conditions = json!([
            {"type": "ScalingUp", "status": scaling, "reason": "ScalingUp", "message": "from 0 to 1"},
            {"type": "MachinesReady", "status": ready, "reason": "Judged"},
        ]);
        server.change(
            MACHINE_SET,
            "",
            json!({"status": {"conditions": conditions}}),
        );
        assert_eq!(server.writes(), [""; 0]);
        server.condition("Ready")
    };
    assert_eq!(ready("True", "True"), "False/ScalingUp: from 0 to 1");
    assert_eq!(ready("False", "False"), "False/Judged: ");
    assert_eq!(ready("False", "True"), "True/AsExpected: ");
}
