# Counts the primes in eight blocks of 10,000 numbers, a task for each block:
#
#   berth run -f examples/task.yaml
type: task
name: primes
array: 0-7
max_parallel: 4
env:
  - BLOCK=10000
commands:
  - first=$((BERTH_TASK_INDEX * BLOCK + 1)) last=$((BERTH_TASK_INDEX * BLOCK + BLOCK))
  - echo "$(seq $first $last | factor | grep -c '^[0-9]*. [0-9]*$') primes from $first to $last"
resources:
  cpu: 1
  memory: 128MB
max_duration: 5m
retries: 1
