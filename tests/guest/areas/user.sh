# The per-user service, and carrying a user over into system mode and back.
install_package
add_user alice
uid=$(id -u alice) && own=/home/alice/.local/state/agentctl
session() { as alice "export XDG_RUNTIME_DIR=/run/user/$uid; $1"; }

refused "without a session, install says so" 'login session' as alice 'agentctl service install'
says "and leaves nothing installed" '"installed": ?false' as alice 'agentctl service status --json'
must "start the user's systemd" systemctl start "user@$uid.service"
check "a confined run starts a broker on demand" session 'agentctl run -- true'
check "service install" session 'agentctl service install'
says "systemd has taken over" '"supervised": ?true' session 'agentctl service status --json'
check "installing twice is harmless" session 'agentctl service install'
pid=$(broker_pid alice) && kill -9 "$pid"
restarted() { now=$(broker_pid alice) && [ "$now" != "$pid" ]; }
check "it is restarted after kill -9" eventually restarted
says "it attests a run's sandbox" '"confined":true' session 'agentctl run -- true && agentctl audit log --json --last 2'
check "service stop" session 'agentctl service stop'
says "it stays stopped" '"running": ?false' session 'sleep 3; agentctl service status --json'
journalctl --sync
says "the user checks the chain against their journal" 'outside head' session 'agentctl audit verify --journal'
says "service start" '"supervised": ?true' session 'agentctl service start && agentctl service status --json'
says "another AGENTCTL_HOME, with an awkward name, is another service" '"supervised": ?true' \
  session 'export AGENTCTL_HOME="$HOME/100% \"odd\" \$x"; agentctl service install && agentctl service status --json && agentctl service uninstall'
says "which leaves the first alone" '"supervised": ?true' session 'agentctl service status --json'

start_provider
token=value-$(openssl rand -hex 12)
check "she has a secret, routes and a rule" operate alice "secret set TOKEN --host api.example.com <<<$token &&
  cp /srv/mock/config.json ~/.config/agentctl/ && echo '[{\"id\": \"mine\", \"match\": {\"command\": \"date\"}, \"decision\": \"deny\"}]' >~/.config/agentctl/policy.json"
key=$(as alice 'agentctl audit key')
carry() { agentctl-enroll --carry-over --passphrase-fd 0 alice <<<"$1"; }
as alice 'agentctl run -- sh -c "touch up; until [ -e down ]; do sleep 1; done"' >/dev/null 2>&1 &
live=$!
eventually test -e /home/alice/project/up
refused "nothing is carried from under a live run" 'live runs' carry "$passphrase"
touch /home/alice/project/down && wait $live
refused "nor with a wrong passphrase" 'this is not it' carry wrong
check "those attempts left nothing behind, and took nothing" test ! -e "/var/lib/agentctl/$uid" -a -s "$own/vault.json"
enroll alice --carry-over
says "the system broker has her chain" 'until \[ -e down' as alice 'agentctl audit verify && agentctl audit log --json'
check "under the same key" test "$(as alice 'agentctl audit key')" = "$key"
says "and her rule" mine as alice 'agentctl policy show'
check "a task uses her secret and her route" operate alice "run --secret TOKEN -- sh -c 'curl -fsS -H \"Authorization: Bearer \$TOKEN\" https://api.example.com/v1/x'"
says "the host got it" "$token" received
check "no vault or signing key is left in her home" test ! -e "$own/vault.json" -a ! -e "$own/audit.key"
refused "a second carry-over would lose state, so it is refused" 'already has' carry "$passphrase"
check "her old service can be removed" session 'agentctl service uninstall && test ! -e ~/.config/systemd/user/agent-broker.service'

says "she is listed" "^$uid alice\$" agentctl-enroll --list
check "unenrol" agentctl-enroll --remove alice
says "she is in per-user mode, with a new chain" 'per-user' as alice 'agentctl run -- true && agentctl audit verify && agentctl status'
pid=$(broker_pid alice)
check "enrolling again needs no passphrase" agentctl-enroll alice </dev/null
says "and finds the state that was kept" TOKEN as alice 'agentctl secret list'
check "her own broker makes way" eventually test ! -e "/proc/$pid"
agentctl-enroll --remove alice 2>/dev/null && useradd --non-unique --uid "$uid" bob && sed -i '/^alice:/d' /etc/passwd
refused "a new user with her uid does not get her state" 'state of alice' agentctl-enroll bob
