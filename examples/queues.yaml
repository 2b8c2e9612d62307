# Two teams and a queue for everyone else:
#
#   berth apply -f examples/queues.yaml
#   berth queues
type: queues
usage_half_life: 7d
queues:
  - name: research
    guaranteed: { cpus: 48 }
    max: { cpus: 96, memory: 512G }
    queues:
      - name: imaging
        guaranteed: { cpus: 32 }
        submit: { groups: [imaging] }
        limits:
          - { users: "*", max: { gpus: 2 } }
      - name: genomics
        guaranteed: { cpus: 16 }
        submit: { groups: [genomics] }
        order: efficient
  - name: default
    max: { cpus: 32 }
    default_time: 1h
    max_time: 2d
