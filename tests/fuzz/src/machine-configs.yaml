apiVersion: machineconfiguration.openshift.io/v1
kind: MachineConfig
metadata: { name: a }
spec:
  config:
    ignition: { version: 3.2.0 }
    passwd: { users: [{ name: core, sshAuthorizedKeys: [ssh-ed25519 AAAA] }] }
    storage:
      directories: [{ path: /etc/d, mode: 0755 }]
      files:
        - &file { path: /etc/d/a, mode: 0644, contents: { source: "data:;base64,YQ==" } }
        - { <<: *file, path: /etc/d/b }
      links: [{ path: /etc/l, target: /etc/d/a }]
    systemd:
      units:
        - name: a.service
          enabled: true
          contents: |
            [Service]
            ExecStart=/bin/true
          dropins: [{ name: b.conf, contents: "[Unit]" }]
---
{"apiVersion": "machineconfiguration.openshift.io/v1", "kind": "KubeletConfig", "metadata": {"name": "k"},
 "spec": {"logLevel": 2, "kubeletConfig": {"maxPods": 50, "evictionHard": {"memory.available": "100Mi"}}}}
