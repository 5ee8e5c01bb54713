controlPlane:
  spec:
    auditWebhook: {name: audit-hook}
    configuration:
      apiServer:
        audit:
          profile: WriteRequestBodies
          customRules: [{group: admins, profile: AllRequestBodies}, {group: robots, profile: None}, {group: staff, profile: Default}]
secrets:
  audit-hook: {webhook-kubeconfig: x}
