# The sensor where it can do less, or nothing: on Linux 6.1, without capabilities,
# without BTF, and under the wrong account.
install_package
add_user alice

# restart SETTING...: restarts the sensor with those lines added to its unit.
restart() {
  mkdir -p /etc/systemd/system/agentctl-sensor.service.d
  printf '%s\n' '[Service]' "$@" >/etc/systemd/system/agentctl-sensor.service.d/test.conf
  systemctl daemon-reload
  must "start the sensor $*" systemctl restart agentctl-sensor
}
# touched FILE: a run makes FILE, and the chain is printed.
touched() { as alice "agentctl run -- touch $1 && agentctl audit log --json"; }

restart
says "files are seen on 6.1" '"target":"/home/alice/project/first"' touched first
says "and status says why OpenSSL is not" 'present.*OpenSSL probes Absent: before Linux 6.6' as alice 'agentctl status'

restart AmbientCapabilities=
absent "without capabilities a run works, unseen" project/second touched second
says "and status says why" 'Absent: the sensor lacks CAP_BPF' as alice 'agentctl status'

restart InaccessiblePaths=/sys/kernel/btf
absent "without BTF a run works, unseen" project/third touched third
says "and status says why" 'Absent: the kernel has no BTF' as alice 'agentctl status'

restart User=nobody
absent "no other account can send events" project/fourth touched fourth
says "and status says why" 'Absent: .* is not served by the account agentctl-sensor' as alice 'agentctl status'
