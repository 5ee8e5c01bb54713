apiVersion: v1
kind: Namespace
metadata:
  name: hostplane-cluster-api
  labels:
    pod-security.kubernetes.io/enforce: restricted
    pod-security.kubernetes.io/warn: restricted
---
# Whoever may write a HostplaneControlPlane, or a Cluster with a topology, gets each privilege that this has.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: provider
  namespace: hostplane-cluster-api
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: hostplane-cluster-api-provider
rules:
  - apiGroups: [controlplane.cluster.x-k8s.io]
    resources: [hostplanecontrolplanes]
    verbs: [get, list, watch, patch]
  - apiGroups: [controlplane.cluster.x-k8s.io]
    resources: [hostplanecontrolplanes/status, hostplanecontrolplanes/finalizers]
    verbs: [update, patch]
  - apiGroups: [cluster.x-k8s.io]
    resources: [clusters]
    verbs: [get, list, watch]
  - apiGroups: [hypershift.openshift.io]
    resources: [hostedclusters]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, create, patch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: hostplane-cluster-api-provider
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: hostplane-cluster-api-provider }
subjects:
  - { kind: ServiceAccount, name: provider, namespace: hostplane-cluster-api }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: provider
  namespace: hostplane-cluster-api
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: provider
  namespace: hostplane-cluster-api
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: provider }
subjects:
  - { kind: ServiceAccount, name: provider, namespace: hostplane-cluster-api }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: provider
  namespace: hostplane-cluster-api
spec:
  replicas: 1
  # The old pod gives the lease back as it stops, so the new one leads at once.
  strategy:
    type: Recreate
  selector:
    matchLabels:
      app: cluster-api-provider
  template:
    metadata:
      labels:
        app: cluster-api-provider
    spec:
      serviceAccountName: provider
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        # clusterctl looks for this name.
        - name: manager
          image: hostplane:latest
          imagePullPolicy: IfNotPresent
          command: [/usr/bin/hostplane, cluster-api-provider]
          env:
            - name: MY_NAMESPACE
              valueFrom:
                fieldRef:
                  fieldPath: metadata.namespace
            - name: POD_NAME
              valueFrom:
                fieldRef:
                  fieldPath: metadata.name
          ports:
            - name: metrics
              containerPort: 8080
            - name: health
              containerPort: 6060
          livenessProbe:
            httpGet: { path: /healthz, port: health }
            periodSeconds: 30
            timeoutSeconds: 10
          readinessProbe:
            httpGet: { path: /readyz, port: health }
            timeoutSeconds: 10
          resources:
            requests: { cpu: 10m, memory: 16Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          terminationMessagePolicy: FallbackToLogsOnError
