//go:build stress && linux

package stress

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"agentctl/broker/action"
	"agentctl/broker/audit"
	"agentctl/tests/support/rig"
)

// onTmpfs keeps the home's state in 2 MiB of memory.
func onTmpfs(h *rig.Home) {
	rig.Must(h.T, unix.Mount("tmpfs", h.Dirs.State, "tmpfs", 0, "size=2m,mode=700"))
	h.T.Cleanup(func() {
		if h.BrokerPID() != 0 {
			h.KillBroker()
		}
		_ = unix.Unmount(h.Dirs.State, unix.MNT_DETACH)
	})
}

// diskFaults each break the state directory, and return what mends it.
var diskFaults = map[string]func(*scene) (mend func()){
	"no space left on device": func(s *scene) func() {
		filler := filepath.Join(s.Dirs.State, "filler")
		s.wantError(os.WriteFile(filler, make([]byte, 4<<20), 0o600), "no space")
		return func() { rig.Must(s.T, os.Remove(filler)) }
	},
	"read-only file system": func(s *scene) func() {
		rig.Must(s.T, unix.Mount(s.Dirs.State, s.Dirs.State, "", unix.MS_BIND, ""))
		rig.Must(s.T, unix.Mount("", s.Dirs.State, "", unix.MS_REMOUNT|unix.MS_BIND|unix.MS_RDONLY, ""))
		return func() { rig.Must(s.T, unix.Unmount(s.Dirs.State, unix.MNT_DETACH)) }
	},
}

func TestABrokerThatCannotWriteDeniesAndThenRecovers(t *testing.T) {
	for cause, fault := range diskFaults {
		t.Run(cause, func(t *testing.T) {
			var arrived atomic.Int64
			s := newScene(t, func(w http.ResponseWriter, r *http.Request) { arrived.Add(1); answerText(w, r) }, onTmpfs)
			victim, survivor := s.newRun(), s.newRun()
			question := s.expect(victim, action.Deny, pushLine).Approval
			mend := fault(s)

			var err error
			rig.Eventually(t, "a request is refused", func() bool { err = survivor.post("", "hello"); return err != nil })
			s.wantError(err, "audit record", cause)
			if denial := s.expect(survivor, action.Deny, "ls"); !strings.Contains(denial.Reason, cause) {
				t.Errorf("a call was denied with %q", denial.Reason)
			}
			for _, command := range [][]string{{"approve", question}, {"policy", "allow-host", "docs.example.com"}, {"run", "--", "true"}} {
				if result := s.Run(command...); result.Exit == 0 || !strings.Contains(result.Stderr, cause) {
					t.Errorf("%q: %+v", command, result)
				}
			}
			s.operatorStillRules(victim, question)

			mend()
			rig.Must(t, survivor.post("", "hello"))
			s.expect(survivor, action.Allow, "ls")
			s.OK("audit", "verify")
			var recorded, recoveries int64
			for _, r := range s.Records() {
				if r.Event == audit.EventRecovery {
					recoveries++
				} else if r.Host == "api.anthropic.com" && r.Decision == action.Allow {
					recorded++
				}
			}
			if recorded != arrived.Load() || recoveries == 0 {
				t.Errorf("%d requests arrived; the chain has %d, and %d recoveries", arrived.Load(), recorded, recoveries)
			}
		})
	}
}

func TestNothingRunsWhileTheBrokerCannotStartWriting(t *testing.T) {
	for cause, fault := range diskFaults {
		t.Run(cause, func(t *testing.T) {
			s := newScene(t, answerText, onTmpfs)
			s.OK("run", "--", "true")
			s.OK("service", "stop")
			time.Sleep(100 * time.Millisecond)
			mend := fault(s)
			// A full disk has room for what still fits in the chain's last page.
			var result rig.Result
			rig.Eventually(t, "a run is refused", func() bool { result = s.Run("run", "--", "echo", "it ran"); return result.Exit != 0 })
			if result.Exit < 125 || result.Stdout != "" || !strings.Contains(result.Stderr, cause) {
				t.Errorf("%+v", result)
			}
			t.Log(strings.TrimSpace(result.Stderr))
			mend()
			s.OK("run", "--", "true")
			s.OK("audit", "verify")
		})
	}
}
