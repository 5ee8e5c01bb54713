apiVersion: apps/v1
kind: Deployment
metadata:
  name: agent-service-operator
spec:
  replicas: 1
  # The old pod gives the lease back as it stops, so the new one leads at once.
  strategy:
    type: Recreate
  selector:
    matchLabels:
      app: agent-service-operator
  template:
    metadata:
      labels:
        app: agent-service-operator
    spec:
      serviceAccountName: agent-service-operator
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: agent-service-operator
          image: hostplane:latest
          imagePullPolicy: IfNotPresent
          command: [/usr/bin/agent-service-operator, --leader-elect]
          env:
            - name: NAMESPACE
              valueFrom:
                fieldRef:
                  fieldPath: metadata.namespace
            - name: POD_NAME
              valueFrom:
                fieldRef:
                  fieldPath: metadata.name
            - name: SERVICE_ACCOUNT_NAME
              value: assisted-service
            # List the boot images here, or in spec.osImages.
            - name: OS_IMAGES
              value: "[]"
          ports:
            - name: metrics
              containerPort: 8080
            - name: health
              containerPort: 8081
          livenessProbe:
            httpGet: { path: /healthz, port: health }
            periodSeconds: 30
            timeoutSeconds: 10
          readinessProbe:
            httpGet: { path: /readyz, port: health }
            timeoutSeconds: 10
          resources:
            requests: { cpu: 10m, memory: 32Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          terminationMessagePolicy: FallbackToLogsOnError
