# One node for a course, on the next twelve Tuesdays from nine to noon:
#
#   berth apply -f examples/reservation.yaml
#   berth submit --reservation course -- ./exercise.sh
type: reservation
name: course
start: now
duration: 3h
nodes: 1
groups: [students]
repeat: 0 9 * * tue
until: +12w
time_zone: Europe/Lisbon
