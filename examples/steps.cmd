#!/bin/sh
# Three steps, of which the last runs only if the second fails. Submit it with `berth submit -f steps.cmd`.
# @ job_name = steps
# @ output = $(job_name).$(jobid).$(step_name).out
# @ error = $(output)
# @ wall_clock_limit = 5:00
#
# @ step_name = prepare
# @ queue
#
# @ step_name = compute
# @ dependency = prepare == 0
# @ resources = ConsumableCpus(2) ConsumableMemory(200 mb)
# @ queue
#
# @ step_name = rescue
# @ dependency = (compute != 0) && (compute != CC_NOTRUN)
# @ resources = ConsumableCpus(1)
# @ queue

case $LOADL_STEP_NAME in
  prepare) seq 1000 > numbers.txt ;;
  compute) awk '{ sum += $1 } END { print sum }' numbers.txt ;;
  rescue) echo "compute failed" ;;
esac
