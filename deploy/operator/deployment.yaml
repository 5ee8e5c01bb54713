apiVersion: apps/v1
kind: Deployment
metadata:
  name: operator
spec:
  # One pod leads, and any others stand by.
  replicas: 1
  # The old pods give the lease back as they stop, so a new one leads at once, and no older build leads after it.
  strategy:
    type: Recreate
  selector:
    matchLabels:
      app: operator
  template:
    metadata:
      labels:
        app: operator
    spec:
      serviceAccountName: operator
      priorityClassName: hypershift-control-plane
      enableServiceLinks: false
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: { matchLabels: { app: operator } }
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: { matchLabels: { app: operator } }
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: operator
          image: hostplane:latest
          imagePullPolicy: IfNotPresent
          command: [/usr/bin/hostplane, operator]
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
            # On a busy node, the request is its share of the processor. With less, it would lose its lease there.
            requests: { cpu: 100m, memory: 32Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          terminationMessagePolicy: FallbackToLogsOnError
---
# A drain takes one pod at a time, and a single one never blocks it.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: operator
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app: operator
