# docs/kubernetes.md explains these. No value is a secret: `ferrule init --kubernetes` makes those.
# Every component also takes image.repository, image.tag, image.digest, nodeSelector, tolerations,
# podAnnotations and egress. Its `config` is laid over the configuration file that the chart writes.

image:
  registry: localhost # each image is REGISTRY/ferrule/TARGET, from the Dockerfile
  tag: "" # the chart's appVersion
  pullPolicy: IfNotPresent
  pullSecrets: []

storageClass: "" # the cluster's default

# Your own NATS, with nats.enabled false.
bus:
  urls: [] # tls://HOST:PORT
  caSecret: "" # a Secret with the key ca.crt, unless the servers use secrets/bus.pem
  replicas: 3

# Your own broker, with mosquitto.enabled false.
broker:
  url: ""
  privateAuthority: false # `ferrule init` was given --cafile

observe: [] # filters of plain topics to watch, which NATS then stores unencrypted

keyd:
  enabled: true
  replicas: 2
  storage: 1Gi
  resources: {requests: {cpu: 100m, memory: 64Mi}, limits: {memory: 2Gi}}
  config: {}

smqttBridge:
  enabled: true
  # One pod for each, with that configuration: {hall2: {brokers: [{name: hall2, url: ...}]}}
  instances: {main: {}} # yours are added to this one, unless you give `main: null`
  storage: 2Gi
  # MQTT-SN has no login, so whoever reaches the gateway gets a member's at the broker. It also takes
  # a gateway's topics, plain, predefined, max_clients and max_payload.
  mqttSn: {enabled: false}
  service: {type: ClusterIP}
  resources: {requests: {cpu: 200m, memory: 64Mi}, limits: {memory: 512Mi}}
  config: {}

coapEdge:
  enabled: true
  replicas: 1
  storage: 1Gi
  service: {type: ClusterIP}
  resources: {requests: {cpu: 100m, memory: 64Mi}, limits: {memory: 512Mi}}
  config: {}

anomalyd:
  enabled: true
  replicas: 2
  autoscaling: {enabled: false, min: 2, max: 8, target: 200} # batches behind, for each replica
  resources: {requests: {cpu: 200m, memory: 128Mi}, limits: {memory: 2Gi}}
  config: {}

vulnd:
  enabled: true
  replicas: 1
  dataClaim: "" # a volume that `ferrule data` has filled
  autoscaling: {enabled: false, min: 1, max: 8, target: 4} # jobs, for each replica
  resources: {requests: {cpu: 200m, memory: 128Mi}, limits: {memory: 4Gi}}
  config: {}

malxd:
  enabled: true
  replicas: 1
  dataClaim: "" # a volume that `ferrule malware model` has filled
  pullModel: false # or else each pod fetches the official model as it starts
  autoscaling: {enabled: false, min: 1, max: 8, target: 20}
  resources: {requests: {cpu: 200m, memory: 128Mi}, limits: {memory: 4Gi}}
  config: {}

forwarder:
  enabled: true
  # One pod for each. `secret` is mounted at /etc/ferrule/destination, for --token-file and the like:
  #   {soc: {args: [--alertmanager, "http://alertmanager.monitoring:9093"], secret: ""}}
  destinations: {}
  storage: 128Mi
  resources: {requests: {cpu: 10m, memory: 32Mi}, limits: {memory: 1Gi}}

nats:
  enabled: true
  storage: 10Gi
  resources: {requests: {cpu: 200m, memory: 256Mi}, limits: {memory: 2Gi}}

mosquitto:
  enabled: true
  storage: 4Gi
  service: {type: ClusterIP}
  resources: {requests: {cpu: 200m, memory: 64Mi}, limits: {memory: 3Gi}}

backup:
  enabled: true
  schedule: "17 2 * * *"
  keep: 14
  storage: 4Gi
  restore: "" # for `helm template`: a backup's file name, for a Job that restores it
  resources: {requests: {cpu: 100m, memory: 384Mi}, limits: {memory: 2Gi}}

monitoring:
  podMonitor: false # for the Prometheus operator
  prometheusUrl: "" # where KEDA reads anomalyd's lag
  natsEndpoint: "" # HOST:PORT of your own NATS's monitoring, where KEDA reads the queues

# Who may come in, as NetworkPolicy peers.
networkPolicy:
  enabled: true
  devices: [{ipBlock: {cidr: 0.0.0.0/0}}, {ipBlock: {cidr: "::/0"}}, {namespaceSelector: {}}]
  clients: [] # of the bus
  monitoring:
    - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}
    - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: keda}}
