# Makes a list of numbers, counts the primes in each block of it, and adds up the counts:
#
#   berth run -f examples/workflow.yaml --param blocks=6
type: workflow
name: count-primes
params:
  blocks: 4
max_parallel: 3
steps:
  - name: make
    commands:
      - seq $((${{ params.blocks }} * 10000)) > numbers.txt
    outputs:
      numbers: numbers.txt

  - name: count
    needs: make
    for_each: 1..int(params.blocks)
    inputs:
      numbers.txt: make.numbers
    commands:
      - head -n $((${{ item }} * 10000)) numbers.txt | tail -n 10000 > block.txt
      - factor < block.txt | grep -c '^[0-9]*. [0-9]*$'
    retries: 1

  - name: report
    needs: count
    commands:
      - echo "${{ sum(fromJSON(steps.count.result)) }} primes in ${{ params.blocks }} blocks"

  - name: warn
    needs: count
    when: min(fromJSON(steps.count.result)) < 900
    commands:
      - echo "the primes are thinning out"

finally:
  commands:
    - echo "the workflow ended as ${{ workflow.status }}"
