# kernel: 6.12
# vsock over loopback: alice has a system broker, and the user vm stands for her
# virtual machine. Nothing but vsock joins the two.
install_package
add_user alice && add_user vm && add_user stranger
enroll alice
start_provider
must "load the loopback transport" modprobe vsock_loopback
as alice 'cp /srv/mock/ca.pem ~ && sed "s,/srv/mock,$HOME,g" /srv/mock/config.json >~/routes.json'
must "a route is set" operate alice 'config set ~/routes.json'
secret=ghp_$(openssl rand -hex 18)

ask() { echo "curl -sS https://api.anthropic.com/v1/messages -H content-type:application/json -d '{\"messages\":[{\"role\":\"user\",\"content\":\"$1\"}]}'"; }
hook() { echo "echo '{\"hook_event_name\":\"PreToolUse\",\"tool_name\":\"Bash\",\"tool_input\":{\"command\":\"$1\"}}' | agent-hook claude-code"; }
# agent SCRIPT [FLAG...]: SCRIPT runs as an agent in the machine.
agent() { as vm "agentctl run ${*:2} -- sh -c $(printf %q "$1")"; }
chain() { as alice 'agentctl audit log --json'; }
running() { as alice 'agentctl ps --json' | jq -e '.[0].machine == "build-vm"'; }
idle() { as alice 'agentctl ps --json' | jq -e 'length == 0'; }

absent "vsock is off by default" LISTEN ss --vsock -l
key=$(as vm 'agentctl machine key')
refused "enrolling needs the passphrase" passphrase as alice "agentctl machine enroll build-vm $key"
must "a machine is enrolled" operate alice "machine enroll build-vm $key --cid 1"
read -r port host < <(sed -n 's/^agentctl machine join //p' <<<"$output")
says "the broker now listens" "LISTEN.*:$port" ss --vsock -l

refused "an unknown key is refused" 'is not enrolled' as stranger "agentctl machine join 1:$port $host"
refused "a host with another key is refused" 'does not hold the key' as vm "agentctl machine join 1:$port $key"
must "the enrolled key joins" as vm "agentctl machine join 1:$port $host"
says "a replayed handshake is refused" "the host hung up" as vm replay
says "both refusals are in the chain" "is not enrolled.*proved no key" eval 'chain | tr -d "\n"'

says "a run reaches the model through the host's gateway" 'The task is done' agent "$(ask "my token is $secret")"
says "the model got a placeholder" 'my token is \[REDACTED:' received
absent "and not the secret" "$secret" received
absent "a harmful call is taken out of the reply" '"type":"tool_use"' agent "$(ask 'run: rm -rf /;')"
as vm 'ln -s ~/.ssh keys && mkdir ~/.ssh && echo key >~/.ssh/id_ed25519'
says "the hook is answered from the machine's files" 'denied this call' agent "$(hook 'cat keys/id_ed25519')"
says "the same without a sandbox" 'The task is done.*denied this call' agent "{ $(ask hello); $(hook 'cat keys/id_ed25519'); } | tr -d '\n'" --no-sandbox
says "a nested run works" 'The task is done' agent "agentctl run -- $(ask nested)"
says "and the broker derived its parent" '"note":"inside run r' chain
says "the chain names the machine" "the run is in machine build-vm" chain
refused "the agent cannot read the machine's key" 'No such file' agent 'cat ~/.local/state/agentctl/machine.key'
absent "the machine started no broker of its own" agent-broker eval 'ps -u vm -o comm=; true'

says "doctor checks the host's broker" 'on the host' as vm 'agentctl doctor'

agent 'sleep 600' >/out/killed.log 2>&1 &
check "the host lists the machine's run" eventually running
kill -9 "$(pgrep -u vm -f '^agentctl run')"
check "it ends with its connection" eventually idle

agent 'sleep 600' >/out/removed.log 2>&1 &
removed=$!
eventually running
check "the machine is removed, with no passphrase" as alice 'agentctl machine rm build-vm'
wait $removed
says "which ended its run" 'the run was ended' cat /out/removed.log
absent "the broker has stopped listening" LISTEN ss --vsock -l
refused "and the machine does not fall back on a broker of its own" "cannot reach the host's broker" agent true
check "until it leaves" as vm 'agentctl machine leave && agentctl run -- true'

says "the chain verifies" '^Verified' as alice 'agentctl audit verify'
absent "AppArmor refused nothing" . denials
