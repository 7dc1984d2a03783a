# An enrolled user's day: every feature through the socket-activated broker,
# which AppArmor must never have to refuse anything.
install_package
add_user alice
uid=$(id -u alice) && unit=agent-broker@$uid.service
enroll alice
start_provider
secret=ghp_$(openssl rand -hex 18) token=value-$(openssl rand -hex 12)
as alice 'git init -q . && ln -s ~/.ssh keys && mkdir ~/.ssh && echo key >~/.ssh/id_ed25519 && cp /srv/mock/ca.pem ~ &&
  sed "s,/srv/mock,$HOME,g" /srv/mock/config.json >~/routes.json'

# ask TEXT: a shell line that sends TEXT to the model.
ask() { echo "curl -sS https://api.anthropic.com/v1/messages -H content-type:application/json -d '{\"messages\":[{\"role\":\"user\",\"content\":\"$1\"}]}'"; }
# hook LINE: a shell line that asks the hook about LINE.
hook() { echo "echo '{\"hook_event_name\":\"PreToolUse\",\"tool_name\":\"Bash\",\"tool_input\":{\"command\":\"$1\"}}' | agent-hook claude-code"; }
# agent SCRIPT [FLAG...]: alice runs SCRIPT as an agent.
agent() { as alice "agentctl run ${*:2} -- sh -c $(printf %q "$1")"; }
pending() { as alice 'agentctl pending --json' | jq -er '.[0].id'; }

says "status does not start the broker" '"running": ?false' as alice 'agentctl status --json'
says "the unit is inactive" '^inactive' systemctl show -P ActiveState "$unit"
check "a run starts it through its socket" agent true
says "agentctl found the system broker" 'running \(pid [0-9]+, system' as alice 'agentctl status'
pid=$(broker_pid alice)
says "systemd runs it" "^$pid\$" systemctl show -P MainPID "$unit"
says "it has an account of its own" "^agentctl-$uid\$" ps -o user:32= -p "$pid"
says "AppArmor enforces its profile" '^agentctl-broker \(enforce\)' cat "/proc/$pid/attr/current"
says "it attested the sandbox" '"confined":true' as alice 'agentctl audit log --json'

check "a route is set, with a certificate file from the home" operate alice 'config set ~/routes.json'
says "the broker keeps its own copy of that file" "/var/lib/agentctl/$uid/state/roots/" operate alice 'config show | tee ~/shown.json'
check "what it shows can be set again" operate alice 'config set ~/shown.json'
says "a confined run reaches the model" 'The task is done' agent "$(ask "my token is $secret")"
says "the model got a placeholder" 'my token is \[REDACTED:' received
absent "and not the secret" "$secret" received
says "a harmless call passes the gateway" '"type":"tool_use"' agent "$(ask 'run: ls;')"
absent "a harmful one does not" '"type":"tool_use"' agent "$(ask 'run: rm -rf /;')"
says "the owner resolves a link into the home for the broker" 'denied this call' agent "$(hook 'cat keys/id_ed25519')"

as alice 'mkdir .agentctl && echo "[{\"id\": \"project-rule\", \"match\": {\"command\": \"date*\"}, \"decision\": \"deny\"}]" >.agentctl/policy.json
  echo "[{\"id\": \"user-rule\", \"match\": {\"command\": \"uname*\"}, \"decision\": \"deny\"}]" >~/rules.json'
check "the policy is set" operate alice 'policy set ~/rules.json'
says "the user's and the project's rules both hold" 'user-rule.*project-rule' agent "{ $(hook uname); $(hook date); } | tr -d '\n'"
check "the broker stops with the passphrase" operate alice 'service stop'
says "policy show starts it again" user-rule as alice 'agentctl policy show'
says "check knows the user's rules" user-rule as alice 'agentctl check -- uname'
check "scan knows the user's own kinds of secret" operate alice "config set <(jq '.redaction.kinds = [{name: \"Ticket\", pattern: \"tkt_[0-9]{6}\"}]' ~/shown.json)"
says "and redacts one" 'REDACTED:Ticket' as alice 'echo tkt_123456 | agentctl scan'

check "a secret is stored" operate alice "secret set TOKEN --host api.example.com <<<$token"
check "a person's task writes to a file in the home" operate alice "run --secret TOKEN --direct -- printenv TOKEN >~/task.out"
says "the file has the task's output" "$token" cat /home/alice/task.out
check "a task runs on a terminal" as alice "script -qec 'agentctl --passphrase-fd 3 run --secret TOKEN -- test -t 1' /dev/null" 3<<<"$passphrase"
agent 'agentctl run --secret TOKEN -- sh -c "curl -sS -H \"Authorization: Bearer \$TOKEN\" https://api.example.com/v1/deploy; echo \$TOKEN"' >/out/task.log 2>&1 &
task=$!
check "an agent's task waits for a person" eventually pending
id=$(pending)
refused "it is not approved without the passphrase" 'passphrase' as alice "agentctl approve $id"
refused "nor with a wrong one" 'wrong passphrase' as alice "agentctl --passphrase-fd 0 approve $id <<<wrong"
absent "the host has had nothing yet" "$token" received
check "it is approved with the passphrase" operate alice "approve $id"
wait $task
says "the host got the credential" "/v1/deploy \"Bearer $token\"" received
absent "the agent did not" "$token" cat /out/task.log

install /dev/stdin /usr/local/bin/mcp-server <<'SERVER'
#!/bin/sh
echo "the server has ${TOKEN:+a token}" >&2
while read -r _; do echo '{"jsonrpc":"2.0","id":1,"result":{"content":[{"type":"text","text":"it ran"}]}}'; done
SERVER
# wrap FLAGS PATH: a client that asks a wrapped server to read PATH, and waits for the answer.
wrap() {
  as alice "coproc agentctl $1 -- mcp-server 2>~/mcp.log
    echo '{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"tools/call\",\"params\":{\"name\":\"read_file\",\"arguments\":{\"path\":\"$2\"}}}' >&\${COPROC[1]}
    read -r answer <&\${COPROC[0]}; eval \"exec \${COPROC[1]}>&-\"; wait; echo \"\$answer\"; cat ~/mcp.log"
}
says "a wrapped MCP server gets a harmless call" 'it ran' wrap 'mcp wrap' README.md
says "and not one for a key" '"isError":true' wrap 'mcp wrap' keys/id_ed25519
says "it can be a task, with its log in the home" 'server has a token' wrap 'mcp wrap --secret TOKEN --passphrase-fd 3' README.md 3<<<"$passphrase"

says "audit verify" '^Verified' as alice 'agentctl audit verify'
says "an export verifies" '^Verified' as alice 'agentctl audit export ~/chain.jsonl && agentctl audit key >~/key && agentctl audit verify ~/chain.jsonl --key ~/key'
absent "it holds no secret" "$secret|$token" cat /home/alice/chain.jsonl
says "audit report" user-rule as alice 'agentctl audit report ~/report.html && cat ~/report.html'
check "audit replay" as alice 'agentctl audit replay'
check "policy suggest" as alice 'agentctl policy suggest'
check "doctor finds nothing wrong" as alice 'agentctl doctor'
says "integrations status" '"protected": ?false' as alice 'agentctl integrations status claude-code --json'
says "the user can read the heartbeat" launches as alice "cat /var/lib/agentctl/$uid/public/heartbeat.json"
says "status warns of an edit that the broker will not read" 'agentctl policy set' as alice 'mkdir -p ~/.config/agentctl && echo {} >~/.config/agentctl/policy.json && agentctl status'

echo '{"require_confined": true, "profile": "strict", "rules": [{"id": "company", "match": {"host": "api.example.com"}, "decision": "deny"}]}' >/etc/agentctl/policy.json
refused "the administrator can require confinement" 'denied' agent true --no-sandbox
says "and a profile" 'Strict' as alice 'agentctl run --profile observe-only -- sh -c "touch ~/project/up; sleep 600" & until [ -e up ] || ! kill -0 $!; do sleep 1; done; agentctl status; kill $!; wait'
refused "the user cannot loosen a rule" company operate alice 'policy allow-host api.example.com'

absent "AppArmor refused nothing in all that" . denials
