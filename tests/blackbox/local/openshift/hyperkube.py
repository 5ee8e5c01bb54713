#!/usr/bin/python3
"""Stands in for OpenShift's hyperkube: it starts plain Kubernetes with the settings that this has too."""

import json
import os
import re
import subprocess
import sys


def api_server_flags(path: str) -> dict[str, list[str]]:
    with open(path, encoding="utf-8") as file:
        config = json.load(file)
    serving = config["servingInfo"]
    flags: dict[str, list[str]] = config["apiServerArguments"]
    return flags | {
        "authorization-mode": [mode for mode in flags["authorization-mode"] if mode in ("RBAC", "Node")],
        "enable-admission-plugins": [name for name in flags["enable-admission-plugins"] if "/" not in name],
        "secure-port": [serving["bindAddress"].rpartition(":")[2]],
        "service-account-key-file": config["serviceAccountPublicKeyFiles"],
        "service-cluster-ip-range": [config["servicesSubnet"]],
        "tls-sni-cert-key": [f"{one['certFile']},{one['keyFile']}" for one in serving["namedCertificates"]],
    }


def main(program: str, words: list[str]) -> None:
    for word in list(words):
        if word.startswith("--openshift-config="):
            words.remove(word)
            if program == "kube-apiserver":
                flags = api_server_flags(word.partition("=")[2])
                words += [f"--{name}={value}" for name, values in flags.items() for value in values]
    usage = subprocess.run([program, "--help"], capture_output=True, text=True, check=True).stdout
    gates = set(re.findall(r"(\w+)=true\|false", usage))

    def is_known(word: str) -> bool:
        flag, _, value = word.partition("=")
        return flag != "--feature-gates" or value.partition("=")[0] in gates

    os.execvp(program, [program, *filter(is_known, words)])


main(sys.argv[1], sys.argv[2:])
