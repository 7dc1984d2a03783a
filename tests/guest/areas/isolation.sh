# What users cannot do to a system broker, and what it cannot do itself.
install_package
add_user alice && add_user bob
uid=$(id -u alice) && unit=agent-broker@$uid.service state=/var/lib/agentctl/$uid/state run=/run/agentctl/$uid

refused "only root enrols" 'only root' as alice '/usr/sbin/agentctl-enroll alice'
refused "root is not enrolled" 'root cannot' agentctl-enroll root
refused "nor is a name with no user" 'no user named' agentctl-enroll carol
refused "an empty passphrase is refused" 'is empty' agentctl-enroll --passphrase-fd 0 alice <<<' '
enroll alice
check "enrolling again asks for nothing" agentctl-enroll alice </dev/null
says "it will start at boot" enabled systemctl is-enabled "$unit"
must "the broker starts" as alice 'agentctl service start'
pid=$(broker_pid alice)

for user in alice bob; do
  refused "$user cannot list its state" 'Permission denied' as $user "ls $state"
  refused "$user cannot read its vault" 'Permission denied' as $user "cat $state/vault.json"
  refused "$user cannot read its environment" 'Permission denied' as $user "cat /proc/$pid/environ"
  refused "$user cannot signal it" 'not permitted' as $user "kill $pid"
  refused "$user cannot stop its unit" 'denied|authentication' as $user "systemctl --no-ask-password stop $unit"
  refused "$user cannot replace its socket" 'Permission denied' as $user "rm -f $run/agent.sock"
  refused "$user cannot read the chain's files through agentctl" 'only root' as $user 'agentctl audit log --user alice'
done
for command in 'service stop' 'policy set <(echo {})' 'config set <(echo {})' 'config show' 'passphrase'; do
  refused "alice needs the passphrase for: $command" 'passphrase is needed' as alice "agentctl $command"
done
for method in approve stop policy.set config.get config.set passphrase.set secret.set vault.backup; do
  refused "the broker itself refuses $method without it" "needs the operator's passphrase" as alice "call $run/operator.sock $method"
done
says "a refused call changed nothing" "^$pid\$" broker_pid alice
refused "bob cannot connect" 'permission denied' as bob "call $run/agent.sock status"
as alice "chmod 666 $run/*.sock"
refused "nor once alice has opened the agent socket to all" 'serves another user' as bob "call $run/agent.sock status"
refused "nor can he approve" 'serves another user' as bob "call $run/operator.sock approve"
refused "root is not admitted either" 'serves another user' call "$run/operator.sock" status

type_twice() { printf '%s\n' "$@" | script -qec 'agentctl-enroll bob' /dev/null; }
refused "on a terminal, two passphrases that differ enrol nobody" differ type_twice one two
check "two that agree do" type_twice "his $passphrase" "his $passphrase"
check "bob's passphrase opens his broker" as bob 'agentctl --passphrase-fd 0 unlock' <<<"his $passphrase"
refused "whose account cannot read alice's state" 'Permission denied' setpriv --reuid "agentctl-$(id -u bob)" --regid agentctl-brokers --clear-groups ls "$state"

check "systemd rates its exposure 2.0 or lower" systemd-analyze security --threshold=20 "$unit"
tail -n 1 <<<"$output"
says "it feeds the watchdog" '[1-9]' systemctl show -P WatchdogTimestampMonotonic "$unit"
fed=$output
fed_again() { [ "$(systemctl show -P WatchdogTimestampMonotonic "$unit")" != "$fed" ]; }
check "and again" eventually fed_again

as alice 'agentctl run -- sh -c "touch up; until [ -e down ]; do sleep 1; done"' >/out/killed.log 2>&1 &
owner=$!
check "a run is live" eventually test -e /home/alice/project/up
kill -9 "$pid"
check "it goes on under the next broker" eventually grep "goes on as" /out/killed.log
touch /home/alice/project/down
wait $owner
says "and finishes" 'calls allowed' cat /out/killed.log
restarted() { systemctl is-active "$unit" && [ "$(systemctl show -P MainPID "$unit")" != "$pid" ]; }
check "systemd restarts the broker unasked" eventually restarted
says "it serves, and the chain verifies with the crash in it" 'resumed 1 time' as alice 'agentctl run -- true && agentctl audit verify'

stop_unit() { systemctl --quiet stop "$unit"; }
stop_unit && cp -a "$state" /root/earlier
check "a later run" as alice 'agentctl run -- true'
stop_unit && journalctl --sync
says "the chain agrees with the journal's heads" 'agrees with [0-9]+ outside heads' agentctl audit verify --user alice --journal
refused "a user who cannot read them is not told that it does" 'systemd-journal' as alice 'agentctl audit verify --journal'
stop_unit && rm -r "$state" && mv /root/earlier "$state"
check "a state that was rolled back verifies by itself" agentctl audit verify --user alice
refused "but not against the journal" 'cut short' agentctl audit verify --user alice --journal

echo '{"routs": []}' >/etc/agentctl/config.json
refused "a broker that cannot start says why" '/etc/agentctl/config.json: line 1: unknown key "routs"' as alice 'agentctl run -- true'
start_provider
install -m 640 -g agentctl-brokers /srv/mock/ca.pem /etc/agentctl/ca.pem
echo '127.0.0.1 mock.example.net' >>/etc/hosts && cat /srv/mock/ca.pem >>/etc/ssl/certs/ca-certificates.crt
jq '.routes[0].address as $mock | {
  routes: [{host: "api.example.com", address: ($mock | sub("127.0.0.1"; "mock.example.net"))}],
  otlp: {endpoint: "https://\($mock)", ca: "/etc/agentctl/ca.pem"}}' /srv/mock/config.json |
  install -m 640 -g agentctl-brokers /dev/stdin /etc/agentctl/config.json
get='agentctl run -- curl -fsS https://api.example.com/'
check "it recovers unaided, and follows the administrator's route by name with the system's roots" as alice "$get"
collected() { received | grep '/v1/logs.*"user.name","value":{"stringValue":"alice"}'; }
check "the administrator's collector gets her records" eventually collected
refused "the user cannot replace the administrator's keys" 'set by the administrator' operate alice "config set <(echo '{\"otlp\": {}}')"
absent "AppArmor has refused nothing so far" . denials
cp /srv/mock/config.json /etc/agentctl/config.json
refused "the broker cannot read a world-readable file outside its profile" 'curl: ' as alice "$get"
says "AppArmor logged that" 'profile="agentctl-broker" name="/srv/mock/ca.pem"' denials
rm /etc/agentctl/config.json

check "the administrator replaces a forgotten passphrase" agentctl-enroll --new-passphrase --passphrase-fd 0 alice <<<"another $passphrase"
refused "the old one is refused" 'wrong passphrase' operate alice unlock
passphrase="another $passphrase"
says "the new one works, and the change is recorded" 'administrator set a new passphrase' operate alice 'unlock && agentctl audit log'

# As if the directory of sockets had been left open to the user.
systemctl stop "agent-broker@$uid.socket" && install -d -o alice /run/agentctl/own && rm -r "$run" && ln -s own/run "$run"
as alice 'AGENTCTL_HOME=/run/agentctl/own agentctl service start' 2>/dev/null
refused "agentctl refuses a broker that runs as the enrolled user" "served by another user" as alice 'agentctl run -- true'
