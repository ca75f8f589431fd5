#!/bin/bash
# Runs Google's agent under the id that the register container hands over, and again when that id changes.
# Usage: agent.sh FILE AGENT [FLAG...], where FILE holds "PROXY_URL BACKEND_ID" or does not exist.
file=$1
shift

assignment() { cat "$file" 2>/dev/null; }
pause() { sleep 1 & wait $!; } # unlike a plain sleep, this lets the trap run at once
trap 'kill $(jobs -p) 2>/dev/null; exit 0' TERM

while true; do
  until current=$(assignment); do pause; done
  "$@" --proxy="${current% *}" --backend="${current#* }" &
  agent=$!
  while [ "$(assignment)" = "$current" ]; do
    kill -0 $agent 2>/dev/null || exit 1
    pause
  done
  kill $agent
  wait $agent
done
