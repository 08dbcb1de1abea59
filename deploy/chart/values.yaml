# What deploy/Dockerfile builds. It is the engine, and the helper that moves a task's files.
image:
  repository: "" # Required, such as registry.example.com/sortie.
  tag: "" # Default: the chart's appVersion.
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Where runs may be submitted and their pods created. Each must exist, and none may be the release's own.
namespaces: [default]

# The engine's configuration file, without `namespaces`. The chart grants what `resourceKinds` and `kubectl` call for.
config: {}

# Every password and token follows from this. Default: generated at the first install, and kept by upgrades.
# Set it to 32 or more random characters where the chart is rendered with no cluster at hand, as by `helm template`.
secretSeed: ""

engine:
  replicas: 2
  resources:
    requests: { cpu: 250m, memory: 512Mi }
    limits: { memory: 2Gi }
  serviceAccountAnnotations: {}
  podAnnotations: {}
  # The names by which the inspector and the HTTP API are reached, such as an Ingress's, beside the Service's own.
  hosts: []
  # As in a container and a PodSpec: for an external store's credentials or volume, and for plugins.
  env: []
  envFrom: []
  volumes: []
  volumeMounts: []

nats:
  # With a URL, or a Secret that has one, no NATS is installed.
  external:
    url: ""
    secret: "" # The name of a Secret in the release's namespace. The rest name its keys.
    urlKey: "" # For a URL that holds a token or a password.
    credsKey: ""
    caKey: ""
    certKey: ""
    keyKey: ""
  image: nats:2.15.1-alpine
  replicas: 3
  storageGi: 20
  storageClass: ""
  resources:
    requests: { cpu: 100m, memory: 512Mi }
    limits: { memory: 2Gi }
  # Further users of the engine's own account, who can reach every namespace: user, password and permissions.
  users: []
  # By namespace, the users who may reach only that one: user and password.
  teams: {}

# An S3 server with one replica. It is left out where `config.store` names another store.
store:
  enabled: true
  shared: false # Needed for several namespaces, which can then read and change each other's data.
  image: chrislusf/seaweedfs:4.18
  storageGi: 50
  storageClass: ""
  resources:
    requests: { cpu: 100m, memory: 256Mi }
    limits: { memory: 2Gi }

# Closes every port of the bundled servers but the one for their clients.
networkPolicy: true

# For all of the chart's pods. Set the three ids to null where the platform assigns them, as OpenShift does.
podSecurityContext:
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
nodeSelector: {}
tolerations: []
priorityClassName: ""
