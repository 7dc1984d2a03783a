# What every script in areas/ can use. It runs as root, inside the guest only.
[ -e /usr/local/sbin/guest-job ] || { echo "this runs inside the guest: make test-guest" >&2; exit 1; }
set -u
export PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin LANG=C.UTF-8
install -m 755 /job/bin/* /usr/local/bin/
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

finish() {
  echo "$passed passed, $failed failed"
  [ $failed = 0 ] && [ $passed -gt 0 ]
  exit
}
