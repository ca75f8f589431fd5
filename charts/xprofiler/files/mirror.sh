#!/bin/sh
# Keep FOLDER/data equal to the profiles, their notes and the event files at LOGDIR, and the errors of the last try in FOLDER/status.
#
#   mirror.sh sync LOGDIR FOLDER SECONDS   again every SECONDS; with 0, until it has worked once
#   mirror.sh check LOGDIR FOLDER          only list the top of LOGDIR, into FOLDER/listing
set -u
mode=$1 logdir=$2/ folder=$3 # without the slash, rclone first asks whether LOGDIR is a file

attempt() {
  rclone "$@" --config /dev/null --log-level ERROR --retries 1 --low-level-retries 3 --contimeout 5s --timeout 60s \
    >"$folder/listing" 2>"$folder/errors" &
  wait $!
  status=$?
  if [ $status = 0 ]; then : >"$folder/errors"; elif [ ! -s "$folder/errors" ]; then echo "rclone exited $status" >"$folder/errors"; fi
  cat "$folder/errors" >&2
  mv "$folder/errors" "$folder/status"
  return $status
}

if [ "$mode" = check ]; then
  attempt lsf "$logdir"
  exit 0 # the next container explains the status
fi

seconds=$4
trap 'kill $! 2>/dev/null; exit 0' TERM
while :; do
  # In place, because TensorBoard keeps event files open. In order, so that a file in transit looks cut short.
  # With the server's dates and one listing, a try that finds nothing new costs a request for each 1,000 objects.
  if attempt sync "$logdir" "$folder/data" --include '*tfevents*' --include '*.xplane.{pb,riegeli}' \
    --include 'plugins/profile/*/capture.json' --inplace --multi-thread-streams 0 --local-no-preallocate \
    --use-server-modtime --fast-list; then
    pause=$((seconds ? seconds : 2147483647))
  else
    pause=$((seconds ? seconds : 10))
  fi
  sleep $pause &
  wait $!
done
