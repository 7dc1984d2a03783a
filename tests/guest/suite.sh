#!/bin/bash
# Runs the scripts in areas/, each as root in a fresh guest, two guests at a time.
#   suite.sh [AREA...]     all of them, unless some are named
# A script has lib.sh's functions, and the programs in cmd/ on its PATH.
# A line "# kernel: 6.12" picks its kernel; the default is 6.1.
# Logs, the journal and the console are left in dist/guest/AREA.
set -euo pipefail
cd "$(dirname "$0")"
unset MAKEFLAGS MAKELEVEL
dist=$PWD/../../dist

if [ "${1:-}" = --one ]; then
  job=$2/$3 area=areas/$3.sh out=$dist/guest/$3
  mkdir "$job" && ln -s "$2"/common/* "$job/" && cp "$area" "$job/area.sh"
  status=0
  report=$(KERNEL=$(sed -n 's/^# kernel: //p' "$area") ./guest.sh run "$job" "$out" 2>&1) || status=$?
  printf '== %s (%ds)\n%s\n' "$3" "$SECONDS" "$report"
  [ $status = 0 ] || { echo "FAIL: $3; see dist/guest/$3"; exit 1; }
  exit
fi

[ $# -gt 0 ] || set -- $(basename -s .sh areas/*.sh)
work=$(mktemp -d) && trap 'rm -rf "$work"' EXIT
mkdir -p "$work/common/bin"
cp lib.sh "$work/common/"
printf '%s\n' '. ./lib.sh' '. ./area.sh' finish >"$work/common/run.sh"
package() { mv "$(make -s -C ../.. "${3:-deb}" ARCHES=amd64 DIST="$work" VERSION="$1")" "$work/common/$2"; }
package v1.0.0 agentctl.deb
if [[ " $* " = *" package "* ]]; then package v1.0.1 upgrade.deb; fi
if [[ " $* " = *" rpm "* ]]; then package v1.0.0 agentctl.rpm rpm && package v1.0.0 agentctl.tar.gz archive; fi
GOOS=linux GOARCH=amd64 CGO_ENABLED=0 go build -ldflags '-s -w' -o "$work/common/bin/" ./cmd/...
./guest.sh build
printf '%s\n' "$@" | xargs -n 1 -P "${GUESTS:-2}" ./suite.sh --one "$work"
