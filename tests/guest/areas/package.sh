# kernel: 6.12
# The package's life: the helper, an upgrade under a live run, removal and purge.
managed=/etc/claude-code/managed-settings.json
install_package
check "installing writes no managed settings" test ! -e /etc/claude-code
check "it has man pages and completions" ls /usr/share/man/man1/agentctl-run.1.gz /usr/share/man/man8/agentctl-enroll.8.gz /usr/share/bash-completion/completions/agentctl
check "this parser does not get the userns profile" test ! -L /etc/apparmor.d/agentctl-userns
check "so AppArmor still loads every profile" systemctl reload apparmor.service
absent "systemd finds no fault in the units" . systemd-analyze verify --man=no agent-broker@1.socket agent-broker@1.service
add_user alice
uid=$(id -u alice) && unit=agent-broker@$uid.service state=/var/lib/agentctl/$uid/state
enroll alice
check "a secret is stored" operate alice "secret set TOKEN --host api.example.com <<<value-$(openssl rand -hex 12)"

# A stand-in that only has a version: the real Claude Code is in tests/clients.
printf '#!/bin/sh\necho "2.9.0 (Claude Code)"\n' | install /dev/stdin /usr/local/bin/claude
echo 'alice ALL=(root) NOPASSWD: /usr/bin/agent-helper' >/etc/sudoers.d/alice
install -d /etc/claude-code && echo '{"theirs": true}' >$managed
place() {
  as alice 'agentctl integrations install claude-code --install-managed-settings --replace-managed-settings --yes'
  grep '/usr/bin/agent-hook claude-code' $managed
}
says "the helper's profile is enforced" 'agentctl-helper \(enforce\)' cat /sys/kernel/security/apparmor/profiles
check "the helper places the managed settings" place
says "the broker reads them back" 'Read-back' as alice 'agentctl integrations status claude-code --json'
absent "and finds no fault" 'does not read back' echo "$output"
says "verify exercises the gateway" Exercised as alice 'agentctl integrations verify claude-code; agentctl integrations status claude-code --json'
check "the helper removes them" as alice 'agentctl integrations remove claude-code --yes'
says "the file that they replaced is back" theirs cat $managed
check "it places them again" place

as alice 'agentctl run -- sh -c "touch up; until [ -e upgraded ]; do sleep 1; done; agentctl run -- echo finished"' >/out/live.log 2>&1 &
live=$!
must "a run is live" eventually test -e /home/alice/project/up
old=$(broker_pid alice)
install_package /job/upgrade.deb
sleep 10 # more than the broker takes to make way when it is idle
says "the old broker stays for its run" "pid $old, system, v1.0.0" as alice 'agentctl status'
touch /home/alice/project/upgraded && wait $live
says "which finishes" '^finished$' cat /out/live.log
check "then it makes way" eventually test ! -e "/proc/$old"
says "the new broker serves" 'system, v1.0.1' as alice 'agentctl run -- true && agentctl status'
says "with the same vault" TOKEN operate alice 'unlock && agentctl secret list'
absent "and a chain with no crash in it" resumed as alice 'agentctl audit verify'
check "an upgrade keeps the managed settings" grep agent-hook $managed
absent "AppArmor refused nothing in all that" . denials

says "the optional sensor was never started" '^inactive' systemctl show -P ActiveState agentctl-sensor.service

check "remove" dpkg --remove agentctl
says "removal undid the managed settings" theirs cat $managed
refused "no broker is left" '^$' pgrep -a agent-broker
absent "nor a socket" agent-broker systemctl list-sockets --no-legend
check "the state is kept" test -s "$state/vault.json"
install_package /job/upgrade.deb
says "installing again brings the enrolment back" TOKEN operate alice 'unlock && agentctl audit verify && agentctl secret list'

rm -r /etc/claude-code && as alice 'agentctl integrations remove claude-code --yes' >/dev/null 2>&1
check "managed settings are placed where there were none" place
check "purge" dpkg --purge agentctl
check "purge undid them" test ! -e $managed
absent "no file is left" . find /etc /run /usr /lib/systemd /var/lib /var/cache -xdev '(' -name '*agentctl*' -o -name 'agent-*' ')' -not -path '/run/systemd/*'
absent "nor an account" agentctl cat /etc/passwd /etc/group
absent "nor a profile" agentctl cat /sys/kernel/security/apparmor/profiles
