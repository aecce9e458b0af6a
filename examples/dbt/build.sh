#!/bin/sh
# Build the visits, audit one day of them, and publish that day only if dpw passes it: build.sh 2024-03-01
set -eu
cd "$(dirname "$0")"
day=$1

dbt build --select visits --vars "{day: '$day'}"
dpw run visits.yaml --window "$day"
# A monitor that is still learning what is usual also exits with 0, so ask for ok. This replay costs nothing.
dpw run visits.yaml --window "$day" --json | grep -q '"status": "ok"'
dbt build --select published_visits --vars "{day: '$day'}"
