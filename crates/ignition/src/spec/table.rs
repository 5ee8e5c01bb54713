//! Every field of Ignition 3.5.

use super::Shape::{Flag, List, Number, Record, Refused, Text};
use super::{Key, Shape, rules, text};

macro_rules! record {
    ($($shared:ident +)? { $($name:ident: $shape:expr),* $(,)? }) => {
        record!($($shared +)? { $($name: $shape),* } where |_| Ok(()))
    };
    ($($shared:ident +)? { $($name:ident: $shape:expr),* $(,)? } where $rule:expr) => {
        Record(&[$($shared,)? &[$((stringify!($name), $shape)),*]], $rule)
    };
}

const ANY: Shape = Text(|_| Ok(()));
const NAME: Shape = Text(text::name);
const PATH: Shape = Text(text::path);
const COUNT: Shape = Number(u32::MAX as u64);
const MODE: Shape = Number(0o7777);
const SET: Shape = List(&ANY, Key::Itself);
const ARGUMENTS: Shape = List(&ANY, Key::None);
const BY_NAME: Key = Key::Field("name");
const BY_PATH: Key = Key::Field("path");
const BY_DEVICE: Key = Key::Field("device");

pub const CONFIG: Shape = record!({
    ignition: record!({
        version: ANY,
        config: Refused("a pool's config cannot refer to other configs; put their content in a MachineConfig"),
        proxy: record!({ httpProxy: Text(text::web_url), httpsProxy: Text(text::web_url), noProxy: SET }),
        security: record!({ tls: record!({ certificateAuthorities: List(&RESOURCE, Key::Field("source")) }) }),
        timeouts: record!({ httpResponseHeaders: COUNT, httpTotal: COUNT }),
    }),
    kernelArguments: record!({ shouldExist: SET, shouldNotExist: SET } where rules::kernel_arguments),
    passwd: record!({ groups: List(&GROUP, BY_NAME), users: List(&USER, BY_NAME) }),
    storage: record!({
        directories: List(&record!(NODE + { mode: MODE }), BY_PATH),
        disks: List(&DISK, BY_DEVICE),
        files: List(&FILE, BY_PATH),
        filesystems: List(&FILESYSTEM, BY_DEVICE),
        links: List(&record!(NODE + { hard: Flag, target: ANY } where rules::link), BY_PATH),
        luks: List(&LUKS, BY_NAME),
        raid: List(&RAID, BY_NAME),
    }),
    systemd: record!({ units: List(&UNIT, BY_NAME) }),
} where rules::paths);

const RESOURCE: Shape = record!({
    compression: Text(text::compression),
    httpHeaders: List(&record!({ name: NAME, value: Text(text::not_empty) } where rules::header), BY_NAME),
    source: Text(text::source),
    verification: record!({ hash: Text(text::hash) }),
} where rules::resource);

const OWNER: Shape = record!({ id: COUNT, name: ANY } where rules::owner);
const NODE: &[(&str, Shape)] = &[
    ("group", OWNER),
    ("overwrite", Flag),
    ("path", PATH),
    ("user", OWNER),
];
const FILE: Shape = record!(NODE + { append: List(&RESOURCE, Key::None), contents: RESOURCE, mode: MODE } where rules::file);

const UNIT: Shape = record!({
    contents: Text(text::unit),
    dropins: List(&record!({ contents: Text(text::unit), name: Text(text::drop_in_name) }), BY_NAME),
    enabled: Flag,
    mask: Flag,
    name: Text(text::unit_name),
});

const GROUP: Shape =
    record!({ gid: COUNT, name: NAME, passwordHash: ANY, shouldExist: Flag, system: Flag });
const USER: Shape = record!({
    gecos: ANY,
    groups: SET,
    homeDir: ANY,
    name: NAME,
    noCreateHome: Flag,
    noLogInit: Flag,
    noUserGroup: Flag,
    passwordHash: ANY,
    primaryGroup: ANY,
    shell: ANY,
    shouldExist: Flag,
    sshAuthorizedKeys: SET,
    system: Flag,
    uid: COUNT,
});

const DISK: Shape = record!({ device: PATH, partitions: List(&PARTITION, Key::NumberOrLabel), wipeTable: Flag } where rules::disk);
const PARTITION: Shape = record!({
    guid: Text(text::guid),
    label: Text(text::partition_label),
    number: COUNT,
    resize: Flag,
    shouldExist: Flag,
    sizeMiB: COUNT,
    startMiB: COUNT,
    typeGuid: Text(text::guid),
    wipePartitionEntry: Flag,
} where rules::partition);

const FILESYSTEM: Shape = record!({
    device: PATH,
    format: ANY,
    label: ANY,
    mountOptions: ARGUMENTS,
    options: ARGUMENTS,
    path: PATH,
    uuid: ANY,
    wipeFilesystem: Flag,
} where rules::filesystem);

const RAID: Shape = record!({
    devices: List(&PATH, Key::Itself),
    level: ANY,
    name: NAME,
    options: ARGUMENTS,
    spares: COUNT,
} where rules::raid);

const LUKS: Shape = record!({
    cex: record!({ enabled: Flag }),
    clevis: record!({
        custom: record!({ config: ANY, needsNetwork: Flag, pin: ANY } where rules::custom_pin),
        tang: List(&record!({ advertisement: ANY, thumbprint: ANY, url: Text(text::web_url) } where rules::tang), Key::Field("url")),
        threshold: COUNT,
        tpm2: Flag,
    } where rules::clevis),
    device: PATH,
    discard: Flag,
    keyFile: RESOURCE,
    label: ANY,
    name: NAME,
    openOptions: ARGUMENTS,
    options: ARGUMENTS,
    uuid: ANY,
    wipeVolume: Flag,
} where rules::luks);
