# The rpm and the plain archive. Debian's rpm runs the package's scripts, and knows none of its dependencies.
add_user alice
check "the archive unpacks in a home" as alice 'mkdir -p ~/.local && tar -xzf - --strip-components=1 -C ~/.local' </job/agentctl.tar.gz
says "and gives a confined run" '"confined":true' \
  as alice 'PATH=~/.local/bin:$PATH; agentctl run -- true && agentctl audit log --json && agentctl service stop && rm -r ~/.local/bin'

must "install the rpm" rpm -i --nodeps /job/agentctl.rpm
enroll alice
says "an enrolled user gets a confined run" '"confined":true' as alice 'agentctl run -- true && agentctl audit log --json'
pid=$(broker_pid alice)
check "installing it again is an upgrade" rpm -U --nodeps --replacepkgs /job/agentctl.rpm
check "after which she still has a broker" eventually as alice 'agentctl run -- true'
check "remove it" rpm -e agentctl
check "its broker and programs have gone, and the state stays" \
  test ! -e "/proc/$pid" -a ! -e /usr/bin/agentctl -a -d "/var/lib/agentctl/$(id -u alice)/state"
