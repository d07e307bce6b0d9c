# daxpy as a native sidecar (Kubernetes 1.29 or later): it starts before the application and stops
# after it. The data port stays on the pod's loopback. Only health and metrics are on its address.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: app
  annotations:
    # A role with iam-policy.json.
    eks.amazonaws.com/role-arn: arn:aws:iam::111122223333:role/app
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: daxpy
data:
  daxpy.toml: |
    [server]
    # Under IRSA each container gets other credentials for the one role, so daxpy cannot recognise
    # the application's. Only the pod can reach this port, and all of it has that role already.
    # If some container in it must not have the role, set auth.keys instead.
    allow_anonymous = true

    [upstream]
    url = "aws"
    region = "us-east-1"

    [cache]
    item_memory = "256MB"
    query_memory = "128MB"

    [admin]
    listen = "0.0.0.0:9000"  # "[::]:9000" in an IPv6 cluster

    [log]
    format = "json"
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: app
spec:
  # A shard takes two readers. With more pods, set fleet.url so that they share one.
  replicas: 1
  selector:
    matchLabels: {app: app}
  template:
    metadata:
      labels: {app: app}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9000"
    spec:
      serviceAccountName: app
      initContainers:
        - name: daxpy
          image: daxpy:0.2.0  # built from configs/Dockerfile, under your registry's name
          restartPolicy: Always
          args: [serve, --config, /etc/daxpy/daxpy.toml]
          ports:
            - {name: daxpy-admin, containerPort: 9000}
          startupProbe:
            httpGet: {path: /healthz, port: 9000}
            periodSeconds: 1
            failureThreshold: 30
          livenessProbe:
            httpGet: {path: /healthz, port: 9000}
          # This takes the pod out of service while DynamoDB cannot be reached. Remove it if the
          # application is of use without its tables.
          readinessProbe:
            httpGet: {path: /readyz, port: 9000}
          resources:
            requests: {cpu: 250m, memory: 512Mi}
            # The sum under "Sizing" in docs/operations.md gives this limit.
            limits: {memory: 1024Mi}
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: daxpy, mountPath: /etc/daxpy, readOnly: true}
            - {name: daxpy-data, mountPath: /data}  # for DAX clients' attribute lists
      containers:
        - name: app
          image: app:1.0.0  # yours
          env:
            - {name: AWS_REGION, value: us-east-1}
            - {name: AWS_ENDPOINT_URL_DYNAMODB, value: "http://127.0.0.1:8000"}
      volumes:
        - name: daxpy
          configMap: {name: daxpy}
        - name: daxpy-data
          emptyDir: {}
