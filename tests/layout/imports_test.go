// Package layout holds the rules of the source tree.
package layout

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"agentctl/tests/support/rig"
)

var bans = []struct{ from, banned, except, why string }{
	{"./platform/...", `^agentctl/`, `^agentctl/(platform/|broker/harness$)`, "platform knows nothing of the product"},
	{"./broker/harness", `^agentctl/`, `^agentctl/broker/harness$`, "it is data, which every program may use"},
	{"./broker/...", `^agentctl/(agentctl|tests)/`, "", "the broker does not depend on its clients"},
	{"./agentctl/...", `^agentctl/(broker/internal|tests)/`, "", "clients reach the broker only through its sockets"},
	{"./broker/...", `^agentctl/platform/sandbox(/guard)?$`, "", "the broker inspects sandboxes, and cannot be a keeper"},
	{"./helper/...", `^(net|os/exec)$`, "", "what runs as root can neither connect nor start anything"},
	{"./helper/...", `^(agentctl/|[^/]*\.)`, `^(agentctl/helper/|golang.org/x/sys/)`, "what runs as root stays small enough to read"},
	{"./agentctl/cmd/agent-hook", `^(net/http|crypto/tls|agentctl/broker/(policy|config))$`, "", "the hook starts for every tool call"},
	{"./broker/cmd/agent-broker ./agentctl/...", `^github.com/cilium/`, "", "only the sensor pays for eBPF in memory and start-up"},
	{"./broker/cmd/... ./agentctl/cmd/agentctl ./agentctl/cmd/agent-hook", `^github.com/modelcontextprotocol/`, "", "only agent-mcp pays for the MCP SDK at start-up"},
	{"./agentctl/...", `^(github.com/aws/|golang.org/x/oauth2/google)`, "", "only agent-cloud and the broker pay for the clouds' SDKs"},
	{"./agentctl/... ./helper/...", `^github.com/ebitengine/`, "", "only the broker calls macOS's libraries"},
	{"./broker/cmd/agent-broker", `^github.com/aws/aws-sdk-go-v2/(config|service)`, "", "the broker signs, and agent-cloud logs in"},
	{"./broker/scan ./broker/classify ./broker/policy ./broker/level ./broker/audit", `^agentctl/broker/(internal/|client)`, "", "these work without a daemon"},
}

func TestImportsRunOneWay(t *testing.T) {
	root, err := rig.Root()
	rig.Must(t, err)
	for _, goos := range []string{"linux", "darwin"} {
		for _, ban := range bans {
			cmd := exec.Command("go", append([]string{"list", "-deps"}, strings.Fields(ban.from)...)...)
			cmd.Dir, cmd.Env, cmd.Stderr = root, append(os.Environ(), "GOOS="+goos), os.Stderr
			out, err := cmd.Output()
			rig.Must(t, err)
			for dep := range strings.FieldsSeq(string(out)) {
				if regexp.MustCompile(ban.banned).MatchString(dep) && (ban.except == "" || !regexp.MustCompile(ban.except).MatchString(dep)) {
					t.Errorf("on %s, %s imports %s: %s", goos, ban.from, dep, ban.why)
				}
			}
		}
	}
}
