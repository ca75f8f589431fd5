#!/bin/bash
# The embedded cluster: one real Kubernetes node, made of upstream binaries.
#
#   cluster.sh check        say whether this machine can run it
#   cluster.sh up           start it, unless it is running; writes .local/kubeconfig
#   cluster.sh run CMD...   run a command on the node, where pod and Service addresses work
#   cluster.sh down         stop it and delete its objects and volumes; images are kept
#
# The node has its own network, mount, PID and cgroup namespaces, so no packet can leave it,
# and its mounts end with its processes. This file is the host's side; node.sh is the inside.
set -euo pipefail

HERE=$(cd "$(dirname "$0")" && pwd -P)
die() { echo "$*" >&2; exit 1; }
unsupported() {
  die "The embedded cluster $1. To use a cluster of your own: make demo KUBE_CONTEXT=<name>"
}

check() {
  [ "$(uname -s)" = Linux ] || unsupported "needs Linux"
  [ "$(id -u)" = 0 ] || unsupported "needs root (try sudo)"
  case $HERE in /var/lib/* | /var/log/* | /run/*) unsupported "cannot run from under /var/lib, /var/log or /run" ;; esac
  [ -e /sys/fs/cgroup/cgroup.controllers ] || return 0
  for controller in cpu cpuset memory pids; do
    grep -qw $controller /sys/fs/cgroup/cgroup.subtree_control ||
      unsupported "needs '$controller' in /sys/fs/cgroup/cgroup.subtree_control, a host setting that it leaves to you"
  done
}

running() { [ -e "$STATE/ready" ] && kubectl get --raw /readyz --request-timeout 20s >/dev/null 2>&1; }

up() {
  check
  if running; then return; fi
  down
  "$HERE/host-packages.sh" "$LOCAL"
  mkdir -p "$STATE"
  setsid "$0" isolate >"$STATE/boot.log" 2>&1 </dev/null &
  local deadline=$((SECONDS + 180))
  until [ -e "$STATE/ready" ]; do
    if ! kill -0 $! 2>/dev/null || ((SECONDS > deadline)); then
      tail -n 20 "$STATE/boot.log" >&2
      die "The cluster did not start. Its logs are in $STATE"
    fi
    sleep 0.2
  done
}

new_cgroup() {
  echo "$1" >>"$STATE/cgroups"
  mkdir -p "$1"
  for file in cpuset.cpus cpuset.mems; do
    if [ -e "$1/tasks" ] && [ -e "$1/$file" ]; then cat "$1/../$file" >"$1/$file"; fi
  done
  echo $$ >"$1/cgroup.procs"
}

isolate() {
  local name controllers path
  name=tf-charts-$(cksum <<<"$LOCAL" | cut -d' ' -f1)
  if [ -e /sys/fs/cgroup/cgroup.controllers ]; then
    # v2 hands no controllers to the children of a group that has processes, such as the caller's.
    new_cgroup "/sys/fs/cgroup/$name"
  else
    # v1 can nest, so the caller's limits hold for the pods too.
    while IFS=: read -r _ controllers path; do
      if [ -n "$controllers" ]; then new_cgroup "/sys/fs/cgroup/${controllers#name=}${path%/}/$name"; fi
    done <<<"$(cat /proc/self/cgroup)"
  fi
  echo $$ >"$STATE/pid"
  exec unshare --net --mount --pid --uts --ipc --cgroup --fork --kill-child --mount-proc \
    "$HERE/node.sh" "$LOCAL" 9</proc/self/ns/net
}

run() {
  [ -e "$STATE/ready" ] || die "The cluster is not running: make cluster-up"
  local parent init
  parent=$(cat "$STATE/pid")
  read -r init _ <<<"$(cat "/proc/$parent/task/$parent/children")"
  KUBECONFIG=$STATE/super-admin.conf exec nsenter --target "$init" --net --mount --pid --uts --wd="$PWD" "$@"
}

# Processes are found by cgroup: after a crash or a reboot, a saved PID may be someone else's.
remove_cgroup() {
  local deadline=$((SECONDS + 60))
  while [ -d "$1" ]; do
    grep -rhs --include cgroup.procs . "$1" | xargs -r kill -KILL 2>/dev/null || true
    find "$1" -name freezer.state -exec sh -c 'echo THAWED >"$1"' - {} \; 2>/dev/null || true
    find "$1" -depth -type d -delete 2>/dev/null || sleep 0.2
    ((SECONDS < deadline)) || die "Processes in $1 do not end"
  done
}

down() {
  if [ -e "$STATE/cgroups" ]; then
    check
    # The freezer first: a frozen process cannot die.
    for group in $(grep /freezer/ "$STATE/cgroups" || true) $(cat "$STATE/cgroups"); do remove_cgroup "$group"; done
  fi
  rm -rf "$STATE" "$KUBECONFIG"
}

mkdir -p "$HERE/../../.local"
LOCAL=$(cd "$HERE/../../.local" && pwd -P)
STATE=$LOCAL/cluster/state
export KUBECONFIG=$LOCAL/kubeconfig
export PATH=$LOCAL/bin:$LOCAL/conda/cluster/bin:$LOCAL/debs/usr/bin:$PATH:/usr/sbin:/sbin

case ${1:-} in
  check | up | run | down | isolate) "$@" ;;
  *) die "usage: $0 check | up | run CMD... | down" ;;
esac
