# What every script in areas/ can use. It runs as root, inside the guest only.
[ -e /usr/local/sbin/guest-job ] || { echo "this runs inside the guest: make test-guest" >&2; exit 1; }
set -u
export PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin LANG=C.UTF-8
install -m 755 /job/bin/* /usr/local/bin/
sysctl -q kernel.printk_ratelimit=0 # so that no denial goes unlogged
passed=0 failed=0

# report WHAT STATUS: counts a check, and shows a failed one's $output.
report() {
  if [ "$2" = 0 ]; then
    passed=$((passed + 1))
    printf 'ok   %4ds %s\n' "$SECONDS" "$1"
  else
    failed=$((failed + 1))
    printf 'FAIL %4ds %s\n' "$SECONDS" "$1"
    tail -n 40 <<<"$output" | cut -c1-600 | sed 's/^/          /'
  fi
  return "$2"
}

# check WHAT COMMAND...: the command succeeds. What it printed is left in $output.
check() {
  output=$("${@:2}" 2>&1)
  report "$1" $?
}

# says WHAT PATTERN COMMAND...: it succeeds, and prints a match of the extended pattern.
says() {
  output=$("${@:3}" 2>&1) && grep -qE -- "$2" <<<"$output"
  report "$1" $?
}

# refused WHAT PATTERN COMMAND...: it fails, for the reason that the pattern names.
refused() {
  ! output=$("${@:3}" 2>&1) && grep -qE -- "$2" <<<"$output"
  report "$1" $?
}

# must WHAT COMMAND...: a check that the rest of the script depends on.
must() { check "$@" || finish; }

# eventually COMMAND...: repeats it until it succeeds, for up to ${PATIENCE:-180} seconds.
eventually() {
  local deadline=$((SECONDS + ${PATIENCE:-180}))
  until "$@" >/dev/null 2>&1; do
    [ $SECONDS -lt $deadline ] || { "$@"; return; }
    sleep 1
  done
}

# as USER LINE: runs a shell line as that user, with a clean environment, in ~/project.
as() {
  setpriv --reuid "$1" --regid "$1" --init-groups --reset-env \
    bash -c "export LANG=C.UTF-8; cd ~/project && { $2"$'\n}'
}

# add_user NAME: an ordinary user with a private home.
add_user() {
  useradd -m -s /bin/bash "$1" && chmod 700 "/home/$1" && install -d -o "$1" -g "$1" "/home/$1/project"
}

# install_package [FILE]: installs the deb.
install_package() { must "install ${1:-the package}" dpkg -i "${1:-/job/agentctl.deb}"; }

# enroll NAME [OPTION...]: puts a user in system mode, with $passphrase.
passphrase="phrase $(openssl rand -hex 8)"
enroll() { must "enrol $*" agentctl-enroll --passphrase-fd 0 "$@" <<<"$passphrase"; }

# operate USER ARGUMENTS: runs agentctl as that user, with the passphrase.
operate() { as "$1" "agentctl --passphrase-fd 3 $2" 3<<<"$passphrase"; }

broker_pid() { as "$1" 'agentctl status --json' | jq -e .broker.pid; }

# start_provider: serves the mock model. /srv/mock/config.json routes to it, and
# "received" prints every request that reached it.
start_provider() {
  install -d /srv/mock
  provider /srv/mock >/out/provider.log 2>&1 &
  must "start the mock provider" eventually test -e /srv/mock/config.json
}
received() { curl -sS http://127.0.0.1:9000; }

# denials: what AppArmor has refused so far.
denials() { journalctl --sync && journalctl -b --quiet --no-pager --output=cat | sed -n '/apparmor="DENIED"/p'; }

# absent WHAT PATTERN COMMAND...: the command succeeds, and prints no match.
absent() {
  output=$("${@:3}" 2>&1) && ! grep -qE -- "$2" <<<"$output"
  report "$1" $?
}

finish() {
  echo "$passed passed, $failed failed"
  [ $failed = 0 ] && [ $passed -gt 0 ]
  exit
}
