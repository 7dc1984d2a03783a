package e2e

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"agentctl/tests/support/rig"
	"agentctl/tests/support/tokenhost"
)

func TestATaskClientWrittenFromTheManualWorks(t *testing.T) {
	t.Parallel()
	const python = "/usr/bin/python3"
	for _, tool := range []string{python, "curl"} {
		if _, err := exec.LookPath(tool); err != nil {
			t.Skip(err)
		}
	}
	source, err := os.ReadFile("testdata/task_client.py")
	rig.Must(t, err)
	h := rig.NewOrdinary(t)
	host := tokenhost.Start(h)
	host.Store()
	client := []string{python, h.Write("client.py", string(source)), "TOKEN", "sh", "-c",
		`curl -s -H "Authorization: Bearer $TOKEN" https://` + tokenhost.Bound}

	if got := h.Start(h.Command("env", append([]string{"NO_LAUNCHER=1"}, client...)...))(); !strings.Contains(got.Stderr, "error 3") {
		t.Errorf("a requester that is no launcher: got %+v, want error 3", got)
	}
	request := func(t *testing.T, command ...string) {
		wait := h.Start(h.Command(command[0], command[1:]...))
		tokenhost.Operate(h, "", "approve", h.Pending().ID)
		if got := wait(); strings.Join(strings.Fields(got.Stdout), " ") != "ok status 0" || len(host.Got()) != 1 {
			t.Errorf("got %+v, want the task to reach its host with the secret", got)
		}
	}
	t.Run("as its own launcher", func(t *testing.T) { request(t, client...) })
	h.NeedSandbox()
	t.Run("inside a run", func(t *testing.T) { request(t, append([]string{"agentctl", "run", "--"}, client...)...) })
}
