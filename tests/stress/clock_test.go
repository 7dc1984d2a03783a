//go:build stress && linux

package stress

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"agentctl/broker/action"
	"agentctl/tests/rig"
)

// clockHook makes time.Now add some seconds to the wall clock, and leave the
// monotonic one alone, as setting the date does. A file's time says how many.
const clockHook = `
func jumped() int64 {
	path, _ := syscall.Getenv("CLOCK_FILE")
	var file syscall.Stat_t
	if syscall.Stat(path, &file) != nil {
		return 0
	}
	return file.Mtim.Sec - %d
}
`

var noJump = time.Unix(1e9, 0)

// startWithClock builds and starts a broker whose wall clock the test can set.
func (s *scene) startWithClock() (jump func(time.Duration)) {
	goroot, err := exec.Command("go", "env", "GOROOT").Output()
	rig.Must(s.T, err)
	original := filepath.Join(strings.TrimSpace(string(goroot)), "src", "time", "time.go")
	source, err := os.ReadFile(original)
	rig.Must(s.T, err)
	const reading = "func Now() Time {\n\tsec, nsec, mono := runtimeNow()\n"
	if !strings.Contains(string(source), reading) {
		s.T.Fatal("this Go's time.Now reads the clock in another way")
	}
	patched := strings.NewReplacer(reading, reading+"\tsec += jumped()\n", "\nimport (\n", "\nimport (\n\t\"syscall\"\n").Replace(string(source))
	overlay := fmt.Sprintf(`{"Replace": {%q: %q}}`, original, s.Write("time.go", patched+fmt.Sprintf(clockHook, noJump.Unix())))
	program := filepath.Join(s.Base, "agent-broker")
	if out, err := exec.Command("go", "build", "-overlay", s.Write("overlay.json", overlay), "-o", program, "agentctl/broker/cmd/agent-broker").CombinedOutput(); err != nil {
		s.T.Fatalf("%v: %s", err, out)
	}

	file := s.Write("clock", "")
	jump = func(by time.Duration) { rig.Must(s.T, os.Chtimes(file, noJump, noJump.Add(by))) }
	jump(0)
	broker := s.Command(program)
	broker.Env = append(broker.Env, "CLOCK_FILE="+file)
	go s.Start(broker)()
	rig.Eventually(s.T, "the broker is up", func() bool { return s.BrokerPID() != 0 })
	return jump
}

func TestAJumpOfTheClockExtendsNothingAndBreaksNothing(t *testing.T) {
	if testing.Short() {
		t.Skip("it compiles the standard library again")
	}
	const day = 24 * time.Hour
	s := newScene(t, answerText)
	setBroker := s.startWithClock()
	r := s.newRun()
	jump := func(by time.Duration) {
		t.Helper()
		setBroker(by)
		r.tls.Time = func() time.Time { return time.Now().Add(by) }
		r.client.CloseIdleConnections()
		rig.Must(t, r.post("", "hello"))
		records := s.Records()
		if off := time.Until(records[len(records)-1].Time) - by; off.Abs() > time.Minute {
			t.Fatalf("the broker's clock is %v from where it was set", off)
		}
	}

	s.OK("approve", s.expect(r, action.Deny, pushLine).Approval, "--for", "1h")
	s.expect(r, action.Allow, pushLine)
	jump(2 * time.Hour)
	s.OK("approve", s.expect(r, action.Deny, pushLine).Approval, "--for", "2s")
	jump(-day)
	time.Sleep(2 * time.Second)
	s.expect(r, action.Deny, pushLine)

	jump(400 * day) // past the life of every leaf
	jump(0)
	s.operatorStillRules(r, s.expect(r, action.Deny, pushLine).Approval)
	s.OK("audit", "verify")
}
