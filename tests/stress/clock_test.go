//go:build stress && linux

package stress

import (
	"encoding/binary"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"agentctl/broker/action"
	"agentctl/tests/support/rig"
)

// clockHook has time.Now add some seconds to the wall clock, and leave the
// monotonic one alone, as setting the date does. A mapped file says how many:
// Now also runs where no system call can be made.
const clockHook = `
var jumped = func() *int64 {
	path, _ := syscall.Getenv("CLOCK_FILE")
	fd, _ := syscall.Open(path, syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	page, _ := syscall.Mmap(fd, 0, 8, syscall.PROT_READ, syscall.MAP_SHARED)
	return (*int64)(unsafe.Pointer(&page[0]))
}()
`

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
	patched := strings.NewReplacer(reading, reading+"\tsec += *jumped\n", "\nimport (\n", "\nimport (\n\t\"syscall\"\n\t\"unsafe\"\n").Replace(string(source))
	overlay := fmt.Sprintf(`{"Replace": {%q: %q}}`, original, s.Write("time.go", patched+clockHook))
	program := filepath.Join(s.Base, "agent-broker")
	if out, err := exec.Command("go", "build", "-overlay", s.Write("overlay.json", overlay), "-o", program, "agentctl/broker/cmd/agent-broker").CombinedOutput(); err != nil {
		s.T.Fatalf("%v: %s", err, out)
	}

	file, err := os.Create(filepath.Join(s.Base, "clock"))
	rig.Must(s.T, err)
	jump = func(by time.Duration) {
		_, err := file.WriteAt(binary.NativeEndian.AppendUint64(nil, uint64(by/time.Second)), 0)
		rig.Must(s.T, err)
	}
	jump(0)
	broker := s.Command(program)
	broker.Env = append(broker.Env, "CLOCK_FILE="+file.Name())
	broker.Stderr = os.Stderr
	rig.Must(s.T, broker.Start())
	go broker.Wait() //nolint:errcheck // the test ends by killing it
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
