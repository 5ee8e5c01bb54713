//! What of Ignition a machine that already runs cannot be given.

use super::views::{Account, Config, Node, Resource, Unit};
use crate::Fault;

type Checked = Result<(), Fault>;

const NEEDS_IGNITION: &str = "only Ignition can apply this, and neither a script nor cloud-init";

pub fn check(config: &Config) -> Checked {
    let Config {
        ignition,
        passwd,
        storage,
        ..
    } = config;
    let of_first_boot = [
        ("kernelArguments", config.kernel_arguments),
        ("storage.disks", storage.disks),
        ("storage.filesystems", storage.filesystems),
        ("storage.luks", storage.luks),
        ("storage.raid", storage.raid),
    ];
    if let Some((field, _)) = of_first_boot.iter().find(|(_, value)| value.is_some()) {
        return Err(Fault::at(field, NEEDS_IGNITION));
    }
    let authorities = &ignition.security.tls.certificate_authorities;
    each(
        "ignition.security.tls.certificateAuthorities",
        authorities,
        resource,
    )?;
    one_line("ignition.proxy.noProxy", &ignition.proxy.no_proxy.concat())?;
    each("passwd.groups", &passwd.groups, account)?;
    each("passwd.users", &passwd.users, account)?;
    each("storage.directories", &storage.directories, node)?;
    each("storage.files", &storage.files, node)?;
    each("storage.links", &storage.links, node)?;
    each("systemd.units", &config.systemd.units, unit)
}

fn each<T>(field: &str, items: &[T], check: fn(&T) -> Checked) -> Checked {
    items.iter().enumerate().try_for_each(|(index, item)| {
        check(item).map_err(|fault| fault.under(&format!("{field}[{index}]")))
    })
}

fn demand(holds: bool, field: &str, problem: &str) -> Checked {
    if holds {
        Ok(())
    } else {
        Err(Fault::at(field, problem))
    }
}

fn one_line(field: &str, text: &str) -> Checked {
    let is_one_line = !text.contains(['\0', '\n', '\r']);
    demand(is_one_line, field, "cannot hold a line break or a NUL")
}

/// Of /etc/passwd, /etc/shadow or /etc/group.
fn column(field: &str, text: &str) -> Checked {
    one_line(field, text)?;
    demand(!text.contains(':'), field, "cannot hold a colon")
}

/// The shell cannot hold a NUL.
fn text(field: &str, text: &str) -> Checked {
    demand(!text.contains('\0'), field, "cannot hold a NUL")
}

fn resource(resource: &Resource) -> Checked {
    let scheme = resource.source.split(':').next().unwrap_or_default();
    demand(
        matches!(scheme, "" | "data" | "http" | "https"),
        "source",
        "a script or cloud-init takes only data, http and https URLs",
    )?;
    each("httpHeaders", &resource.http_headers, |header| {
        let is_token = |c: char| c.is_ascii_alphanumeric() || "!#$%&'*+-.^_`|~".contains(c);
        demand(
            header.name.chars().all(is_token),
            "name",
            "expected the name of an HTTP header",
        )?;
        one_line("value", &header.value)
    })
}

fn node(node: &Node) -> Checked {
    demand(node.path != "/", "path", NEEDS_IGNITION)?;
    column("user.name", &node.user.name)?;
    column("group.name", &node.group.name)?;
    text("target", &node.target)?;
    resource(&node.contents).map_err(|fault| fault.under("contents"))?;
    each("append", &node.append, resource)
}

fn account(account: &Account) -> Checked {
    let columns = [
        ("name", &account.name),
        ("passwordHash", &account.password_hash),
        ("gecos", &account.gecos),
        ("groups", &account.groups.concat()),
        ("homeDir", &account.home_dir),
        ("primaryGroup", &account.primary_group),
        ("shell", &account.shell),
    ];
    columns
        .iter()
        .try_for_each(|(field, value)| column(field, value))?;
    demand(
        !account.name.starts_with(['.', '+', '-']),
        "name",
        "cannot begin with a dot, a plus or a minus",
    )?;
    text("sshAuthorizedKeys", &account.ssh_authorized_keys.concat())
}

fn unit(unit: &Unit) -> Checked {
    demand(
        !unit.name.starts_with('.'),
        "name",
        "cannot begin with a dot",
    )
}
