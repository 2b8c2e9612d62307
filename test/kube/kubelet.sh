#!/bin/sh
# The first process of a node's own namespaces: network, mounts, processes and cgroups. Killing it ends all the rest.
# Usage: kubelet.sh DIRECTORY RELAY-COMMAND...
set -e
cd "$1"
shift

# Both daemons have paths here that no setting moves.
for directory in /run /var/lib /var/log; do mount -n -t tmpfs -o mode=755 none "$directory"; done

# Mounted afresh, each hierarchy has the test's own cgroup for its root.
grep -E '^[^ ]+ /sys/fs/cgroup[^ ]* cgroup2? ' /proc/mounts > cgroup-mounts
umount -n -R /sys/fs/cgroup
mount -n -t tmpfs -o mode=755 none /sys/fs/cgroup
while read -r source target type options _; do
  mkdir -p "$target"
  mount -n -t "$type" -o "$options" "$source" "$target"
done < cgroup-mounts

# The kubelet insists on these settings, which are the whole machine's. It is shown files that have them.
for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
  kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
  file=$(mktemp -p /run)
  echo "${setting#*=}" > "$file"
  mount -n --bind "$file" "/proc/sys/${setting%=*}"
done

ip link set lo up
ip address add 198.51.100.1/32 dev lo
mount --make-rshared /

"$@" &
containerd --config containerd.toml > containerd.log 2>&1 &
until ctr version > /dev/null 2>&1; do sleep 0.05; done
ctr --namespace k8s.io images import --snapshotter native images.tar
kubelet --config kubelet.json --kubeconfig kubeconfig --root-dir "$PWD/kubelet" --cert-dir "$PWD/pki" \
  --hostname-override localhost --node-ip 198.51.100.1 > kubelet.log 2>&1 &
wait $!
