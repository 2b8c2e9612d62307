# berth apply -f examples/elastic-fleet.yaml
type: fleet
name: burst
provider: local
nodes: 0..4
idle_duration: 5m
blocks: shared
labels:
  tier: spare
resources:
  cpu: 2
  memory: 4GB
