# berth apply -f examples/service.yaml
type: service
name: hello
commands:
  - echo "hello from $BERTH_NODE" > index.html
  - exec python3 -m http.server "$BERTH_PORT"
port: auto
replicas: 1..4
scaling:
  metric: rps
  target: 20
  scale_down_delay: 2m
probes:
  - url: /index.html
    interval: 5s
resources:
  cpu: 0.25
  memory: 256MB
