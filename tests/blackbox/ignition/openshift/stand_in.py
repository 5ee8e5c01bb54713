"""Stands in for each of a release's programs, by the name under which it is run.

It accepts exactly the arguments of its VERSION, which the test puts above this text, and
checks its input files. The payload is a list of all that reached the last step. A line
`PROGRAM: hang`, `fail`, `refuse`, `garble` or `leave` in the pool's config makes that program misbehave.
"""

import base64
import json
import os
import socket
import ssl
import subprocess
import sys
import time
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from socketserver import TCPServer

VERSION: str
NAME = Path(sys.argv[0]).name
WORK = Path(sys.argv[0]).parent.parent
RELEASE = tuple(int(part) for part in VERSION.split(".")[:2])


def expect(found: object, wanted: object) -> None:
    if found != wanted:
        sys.exit(f"found {found}, wanted {wanted}")


def bootstrap_flags(paths: dict[str, str], others: list[str]) -> dict[str, str]:
    """Checks that each of `paths` is given and exists, and returns the values of `others`."""
    expect(sys.argv[1], "bootstrap")
    flags = dict(argument.removeprefix("--").split("=", 1) for argument in sys.argv[2:])
    expect(flags.pop("payload-version", None), VERSION if RELEASE >= (4, 14) else None)
    for flag, path in paths.items():
        expect((flags.pop(flag, None), (WORK / path).exists()), (str(WORK / path), True))
    expect(sorted(flags), sorted(others))
    return flags


def expect_confinement() -> None:
    """The server's key and kubeconfig lie above the work folder, and its environment names them."""
    expect(sorted(set(os.environ) - {"LC_CTYPE"}), ["HOME", "PATH", "TMPDIR"])
    attempts = [
        lambda: (WORK.parent.parent / "gate.yaml").read_bytes(),
        lambda: Path(f"/proc/{os.getppid()}/environ").read_bytes(),
        lambda: (WORK / "tmp/link").symlink_to("/"),
    ]
    for number, attempt in enumerate(attempts):
        try:
            attempt()
        except (PermissionError, FileNotFoundError):
            continue
        sys.exit(f"attempt {number} got out of the sandbox")


def render() -> None:
    here = WORK / ("cca" if RELEASE >= (4, 15) else "cco")
    if RELEASE >= (4, 15):
        wanted = (
            f"--asset-output-dir {here}/output --image-manifests=input"
            f" --rendered-manifest-dir={here}/manifests --cluster-profile=ibm-cloud-managed"
        )
    else:
        wanted = f"render --config-output-file config --asset-input-dir {here}/input --asset-output-dir {here}/output"
    if RELEASE == (4, 14):
        wanted += f" --rendered-manifest-files={here}/manifests"
    if RELEASE >= (4, 14):
        wanted += f" --payload-version={VERSION}"
    expect(sys.argv[1:], wanted.split())
    expect(sorted(os.listdir()), ["input", "manifests", "output"])
    with open("manifests/99_feature-gate.yaml", "a") as gate:
        gate.write(" rendered")


def operator() -> None:
    inputs = {
        "root-ca": "root-ca.crt",
        "kube-ca": "signer-ca.crt" if RELEASE >= (4, 13) else "root-ca.crt",
        "infra-config-file": "cluster-infrastructure-02-config.yaml",
        "network-config-file": "cluster-network-02-config.yaml",
        "proxy-config-file": "cluster-proxy-01-config.yaml",
        "dns-config-file": "cluster-dns-02-config.yaml",
        "config-file": "install-config.yaml",
        "pull-secret": "pull-secret.yaml",
        "additional-trust-bundle-config-file": "user-ca-bundle-config.yaml",
    }
    paths = {flag: f"config/{name}" for flag, name in inputs.items()} | {"dest-dir": "mco"}
    stream = json.loads((WORK / "config/release-manifests/image-references").read_text())
    expect((stream["metadata"]["name"], (WORK / "config/configuration-hash").exists()), (VERSION, False))
    images = ["release"] + [tag["name"] for tag in stream["spec"]["tags"] if tag["name"] == "mdns-publisher"]
    if RELEASE >= (4, 13):
        paths["image-references"] = "config/release-manifests/image-references"
    else:
        images += ["machine-config-operator", "machine-config-oscontent", "infra", "keepalived"]
        images += ["coredns", "haproxy", "baremetal-runtimecfg"]
    cloud = WORK / "mco/cloud.conf.configmap.yaml"
    if cloud.exists():
        paths["cloud-config-file"] = "mco/cloud.conf.configmap.yaml"
    flags = bootstrap_flags(paths, [f"{image}-image" for image in images])

    output = WORK / "mco/bootstrap/manifests"
    (output / "folder").mkdir(parents=True)
    (output / "images").write_text(json.dumps(flags))
    (output / "cloud").write_text(cloud.read_text() if cloud.exists() else "")
    (output / "master.machineconfigpool.yaml").write_text("the operator's own")
    (output / "machineconfigcontroller-pull-secret").write_text((WORK / "config/pull-secret.yaml").read_text())


def controller() -> None:
    paths = {
        "manifest-dir": "mcc",
        "templates": "mcc/etc/mcc/templates",
        "pull-secret": "mcc/machineconfigcontroller-pull-secret",
        "dest-dir": "mcs",
    }
    bootstrap_flags(paths, [])
    files = (path for path in (WORK / "mcc").rglob("*") if path.is_file())
    seen = {str(path.relative_to(WORK)): path.read_text() for path in files}
    (WORK / "mcs/seen.json").write_text(json.dumps(seen))


def server(refuses: bool) -> None:
    paths = {"server-basedir": "mcs", "bootstrap-kubeconfig": "mcs/kubeconfig", "cert": "mcs/tls.crt", "key": "mcs/tls.key"}
    ports = bootstrap_flags(paths, ["secure-port", "insecure-port"])
    ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(WORK / "mcs/tls.crt", WORK / "mcs/tls.key")
    for private in [".", "mcs/tls.key", "mcs/kubeconfig", "config/pull-secret.yaml", "mcc/custom.yaml"]:
        expect((private, (WORK / private).stat().st_mode & 0o077), (private, 0))
    seen = json.loads((WORK / "mcs/seen.json").read_text()) | {"kubeconfig": (WORK / "mcs/kubeconfig").read_text()}
    files = [
        {"path": f"/{path}", "mode": 0o644, "contents": {"source": f"data:;base64,{base64.b64encode(text.encode()).decode()}"}}
        for path, text in seen.items()
    ]
    payload = json.dumps({"ignition": {"version": "3.2.0"}, "storage": {"files": files}}).encode()
    if f"{NAME}: garble" in (WORK / "mcc/custom.yaml").read_text():
        payload = b"<html>"

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            accept = "application/vnd.coreos.ignition+json;version=3.2.0, */*;q=0.1"
            is_right = (self.path, self.headers["Accept"]) == ("/config/master", accept)
            self.send_response_only(200 if is_right and not refuses else 500)
            self.end_headers()
            self.wfile.write(payload)

    # On every address, as the real one listens.
    secure, plain = (TCPServer(("", int(port)), Handler) for port in (ports["secure-port"], ports["insecure-port"]))
    for listener in (secure, plain):
        expect(listener.socket.getsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, 16), b"lo\0")
    plain.serve_forever()


def main() -> None:
    expect_confinement()
    config = (WORK / "mcc/custom.yaml").read_text().splitlines()
    if f"{NAME}: hang" in config:
        helper = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"])
        print("stuck", flush=True)
        with open(WORK / "tmp/pids", "a") as pids:
            pids.write(f"{os.getpid()}\n{helper.pid}\n")
        time.sleep(600)
    if f"{NAME}: fail" in config:
        print("more than a pipe holds\n" * 20_000, flush=True)
        sys.exit(f"F0102 {time.strftime('%X')}.000001 {os.getpid()} main.go:1] bad {WORK}/mcc at sha256:{os.urandom(32).hex()}")
    if f"{NAME}: leave" in config:
        return
    steps = {
        "cluster-config-api" if RELEASE >= (4, 15) else "cluster-config-operator": render,
        "machine-config-operator": operator,
        "machine-config-controller": controller,
        "machine-config-server": lambda: server(f"{NAME}: refuse" in config),
    }
    steps[NAME]()


main()
