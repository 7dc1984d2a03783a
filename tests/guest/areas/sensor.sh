# kernel: 6.12
# The sensor under its own unit, for alice's system broker and bob's per-user one.
install_package
add_user alice && add_user bob
enroll alice
secret=ghp_$(openssl rand -hex 18)
openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost -keyout /srv/tls.pem -out /srv/tls.pem 2>/dev/null
openssl s_server -quiet -www -accept 127.0.0.1:8443 -cert /srv/tls.pem >/dev/null 2>&1 &
install /bin/true /usr/local/bin/claude

# agent USER SCRIPT [FLAG...]
agent() { as "$1" "agentctl run ${*:3} -- sh -c $(printf %q "$2")"; }
# save USER: keeps that user's chain for "seen", and the ID of their last run.
save() {
  as "$1" 'agentctl audit log --json' >/out/chain
  run=$(jq -rs 'map(select(.event == "run_end")) | last.run' /out/chain)
}
# seen FILTER: the last run has an Observed record whose "sensor" passes the filter.
seen() {
  jq -es --arg run "$run" "any(.[] | select(.run == \$run and .claim == \"Observed\").sensor | values; $1)" /out/chain ||
    ! jq -r --arg run "$run" 'select(.run == $run).note' /out/chain
}
logged() { as "$1" 'agentctl audit log --json' | grep -E -- "$2"; }

check "a run works before the sensor is started" agent alice true
says "status says that it is Absent" 'Sensor +Absent: agent-sensor is not running' as alice 'agentctl status'
must "start the sensor" systemctl enable --now agentctl-sensor
says "status says that it is present" 'Sensor +present \([^)]*\)$' as alice 'agentctl status'
pid=$(systemctl show -P MainPID agentctl-sensor)
says "it has an account of its own" '^agentctl-sensor$' ps -o user:32= -p "$pid"
says "with CAP_BPF and CAP_PERFMON alone" '^CapEff:\s0*c000000000$' cat "/proc/$pid/status"
check "its unit is hardened" systemd-analyze security --threshold=20 agentctl-sensor.service

# The same user does the same things outside the run, while it is live.
as alice "until [ -e started ]; do sleep 1; done
  cp /bin/true unrelated-program && ./unrelated-program; mv unrelated-program unrelated-file; rm unrelated-file
  curl -sk https://127.0.0.1:8443/unrelated >/dev/null; touch finished" &
agent alice "touch started; until [ -e finished ]; do sleep 1; done
  ln -s . link; echo hello >link/made; cat made; mv made moved; rm moved; touch /etc/refused
  /bin/echo $secret \$HTTPS_PROXY; claude
  curl -sS https://unlisted.example/ -d private-content" >/out/run.log 2>&1
save alice
check "it sees an exec" seen '.kind == "exec" and .command == "mv made moved" and .target == "/usr/bin/mv"'
check "a write, by its real path" seen '.kind == "open_write" and .target == "/home/alice/project/made"'
check "a read" seen '.kind == "open_read" and .target == "/home/alice/project/made" and .program == "cat"'
check "a rename" seen '.kind == "rename" and .target == "/home/alice/project/made" and .to == "/home/alice/project/moved"'
check "a deletion" seen '.kind == "delete" and .target == "/home/alice/project/moved"'
check "what the sandbox refused" seen '.target == "/etc/refused" and .error == "read-only file system"'
check "a connect" seen '.kind == "connect" and (.target | startswith("127.0.0.1:")) and .program == "curl"'
check "an OpenSSL write" seen '.kind == "ssl_write" and .bytes > 0 and .groups[0].name == "curl"'
check "an OpenSSL read" seen '.kind == "ssl_read" and .bytes > 0'
check "a secret argument is redacted" seen '.command // "" | startswith("/bin/echo [REDACTED:")'
absent "the chain has neither it nor the capability" "$secret|http://$run:[A-Z0-9]{26}" cat /out/chain
absent "nothing of the unrelated process is there" 'unrelated|8443' cat /out/chain
absent "a harness inside a run is not unmanaged" '"unmanaged"' cat /out/chain

as alice 'claude "a private prompt"'
check "an unmanaged launch is reported" eventually logged alice '"kind":"unmanaged".*"program":"claude"'
absent "without its arguments" 'a private prompt' as alice 'agentctl audit log --json'

# A process that is detached, and one that has become root, in a run with no sandbox.
echo 'bob ALL=(root) NOPASSWD: /usr/bin/head' >/etc/sudoers.d/bob
as bob claude
agent bob "(setsid touch detached &); sudo head -c0 /etc/shadow; until [ -e detached ]; do sleep 1; done
  head -c 100000 /dev/zero >body; env -i curl -sk -m 3 https://127.0.0.1:8443/ -H Expect: --data-binary @body" --no-sandbox >/out/bob.log 2>&1
save bob
check "a per-user broker is served too, and a detached process followed" seen '.target == "/home/bob/project/detached"'
check "a connect around the gateway is seen" seen '.kind == "connect" and .target == "127.0.0.1:8443"'
check "with the size of what was sent" seen '.kind == "ssl_write" and .bytes > 100000 and .bytes < 101000'
check "root's exec is seen" seen '.command == "head -c0 /etc/shadow"'
absent "but not what root opens" '"target":"/etc/(shadow|sudoers)' cat /out/chain
says "a launch from before the broker started is reported, to its own user only" '^1$' grep -c '"unmanaged"' /out/chain
absent "bob has nothing of alice's" alice cat /out/chain

agent alice 'agentctl run -- touch inner; touch outer' >/out/nested.log 2>&1
save alice
check "after a nested run, the outer one is watched still" seen '.target == "/home/alice/project/outer"'
run=$(jq -rs 'map(select(.event == "run_start")) | last.run' /out/chain)
check "and the nested run has its own events" seen '.target == "/home/alice/project/inner"'

agent bob 'mkdir many; i=0; while [ $i -lt 3000 ]; do : >many/$i; i=$((i + 1)); done' --no-sandbox >/dev/null 2>&1
save bob
says "a flood is summarised, and every event counted" '^true$' jq -s --arg run "$run" \
  '[.[] | select(.run == $run).sensor | select(.kind == "open_write")] | length < 1000 and (map(.count // 1) | add) >= 3000' /out/chain

agent bob "touch waiting; until [ -e go ]; do sleep 1; done; i=0
  while [ \$i -lt 9000 ]; do : <\$PWD/$(printf 'n%.0s' {1..250}); i=\$((i + 1)); done; touch last" --no-sandbox >/dev/null 2>&1 &
flood=$!
eventually test -e /home/bob/project/waiting
as bob "touch $(printf 'n%.0s' {1..250})"
kill -STOP "$pid"
as bob 'touch go' && eventually test -e /home/bob/project/last
kill -CONT "$pid"
wait $flood
save bob
check "what a full ring loses is counted" seen '.kind == "lost" and .count > 0'
check "and lost reads hide no write" seen '.target == "/home/bob/project/last" and .kind == "open_write"'

agent alice 'touch up; until [ -e restarted ]; do sleep 1; done; touch after' >/dev/null 2>&1 &
live=$!
eventually test -e /home/alice/project/up
says "a program under seccomp survives the OpenSSL probes" s_server \
  systemd-run -qP -p SystemCallFilter=@system-service curl -sk https://127.0.0.1:8443/
kill -9 "$pid"
check "a killed sensor comes back, and the gap is recorded" eventually logged alice 'watching from here on'
as alice 'touch restarted'
wait $live
save alice
check "the live run is watched again" seen '.target == "/home/alice/project/after"'

says "the chain verifies" '^Verified' as alice 'agentctl audit verify'
absent "AppArmor refused nothing" . denials
