package e2e

import (
	"os"
	"runtime"
	"strings"
	"testing"

	"agentctl/tests/support/rig"
)

func TestServiceStartsAndStopsABrokerThatIsNotInstalled(t *testing.T) {
	t.Parallel()
	h := rig.New(t)
	if got := h.OK("service", "status"); !strings.Contains(got, "not installed") || !strings.Contains(got, "not running") || h.BrokerPID() != 0 {
		t.Errorf("status said %q, or started the broker", got)
	}
	h.OK("service", "start")
	pid := h.BrokerPID()
	if h.OK("service", "start"); pid == 0 || h.BrokerPID() != pid {
		t.Errorf("the broker was %d, and is %d after a second start", pid, h.BrokerPID())
	}
	if h.OK("service", "uninstall"); h.BrokerPID() != pid {
		t.Error("removing a service that is not installed stopped the broker")
	}
	if h.OK("service", "stop"); h.BrokerPID() != 0 {
		t.Error("the broker is still running")
	}
}

func TestServiceInstallSaysWhenThereIsNoManager(t *testing.T) {
	t.Parallel()
	if _, err := os.Stat("/run/systemd/system"); err == nil || runtime.GOOS != "linux" {
		t.Skip("this machine has a service manager")
	}
	h := rig.New(t)
	if result := h.Run("service", "install"); result.Exit != 3 || !strings.Contains(result.Stderr, "does not run systemd") {
		t.Errorf("got %+v", result)
	}
}

func TestConfigSetStoresOnlyWhatLoads(t *testing.T) {
	t.Parallel()
	h := rig.New(t)
	const good = "\ufeff// mine\r\n{\"budgets\": {\"tokens_per_day\": 9},}\r\n"
	h.OK("config", "set", h.Write("good.json", good))
	notPEM := h.Write("not.pem", "text")
	for text, problem := range map[string]string{
		"":                               "neither empty",
		"{\n\"budget\": {}}":             `line 2: unknown key "budget"`,
		`{"ca": "/no/such/file.pem"}`:    "no such file",
		"{\n\"ca\": \"" + notPEM + "\"}": "line 2: ca: " + notPEM + " holds no PEM certificate",
	} {
		if result := h.Feed(text, "config", "set", "-"); result.Exit != 2 || !strings.Contains(result.Stderr, problem) {
			t.Errorf("%q: got %+v, want %q", text, result, problem)
		}
	}
	if got := h.OK("config", "show"); got != good {
		t.Errorf("the configuration is %q", got)
	}
	if got := strings.Count(string(h.Chain()), "the configuration was replaced"); got != 1 {
		t.Errorf("%d changes are recorded", got)
	}
}

func TestALaterRunDoesNotInheritTheLimitsOfTheShellThatStartedTheBroker(t *testing.T) {
	t.Parallel()
	for name, limit := range map[string]string{"soft": "ulimit -S -f 16", "hard": "ulimit -f 16"} {
		t.Run(name, func(t *testing.T) {
			h := rig.NewOrdinary(t)
			first := h.Command("sh", "-c", limit+`; exec "$0" service start`, rig.Program("agentctl"))
			if result := h.Start(first)(); result.Exit != 0 {
				t.Fatalf("under the limit: got %+v, want status 0", result)
			}
			for range 8 { // their records are well past the limit
				h.OK("run", "--no-sandbox", "--", "true", strings.Repeat("word ", 400))
			}
		})
	}
}
