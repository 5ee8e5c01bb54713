# Health checks for Argo CD, as a patch of its ConfigMap. See docs/guides/gitops.md.
apiVersion: v1
kind: ConfigMap
metadata:
  name: argocd-cm
data:
  resource.customizations.health.hypershift.openshift.io_HostedCluster: &health |
    local conditions = {}
    for _, condition in ipairs(obj.status and obj.status.conditions or {}) do
      -- One about an earlier spec says nothing of this one.
      if condition.observedGeneration == nil or condition.observedGeneration == obj.metadata.generation then
        conditions[condition.type] = condition
      end
    end

    local rules = {
      { "Stalled", "True", "Degraded" },
      { "ReconciliationActive", "False", "Suspended" },
      { "Reconciling", "True", "Progressing" },
      { "Ready", "False", "Progressing" },
      { "Degraded", "True", "Degraded" },
      { "Ready", "True", "Healthy" },
      -- OpenShift's control planes, and its pools without Machines, have no Ready.
      { "Available", "False", "Progressing" },
      { "ReconciliationSucceeded", "True", "Healthy" },
    }
    for _, rule in ipairs(rules) do
      local condition = conditions[rule[1]]
      if condition ~= nil and condition.status == rule[2] then
        return { status = rule[3], message = condition.message }
      end
    end
    return { status = "Progressing", message = "waiting for the operator" }
  resource.customizations.health.hypershift.openshift.io_HostedControlPlane: *health
  resource.customizations.health.hypershift.openshift.io_NodePool: *health
  resource.customizations.health.hostplane.dev_ControlPlaneRestore: *health
  resource.customizations.health.hostplane.dev_ClusterUpgrade: *health
  resource.customizations.health.controlplane.cluster.x-k8s.io_HostplaneControlPlane: *health
  resource.customizations.health.agent-install.openshift.io_AgentServiceConfig: *health
