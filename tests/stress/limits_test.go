//go:build stress && linux

package stress

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sys/unix"

	"agentctl/broker/action"
	"agentctl/broker/api"
	"agentctl/broker/mcp"
	"agentctl/broker/rpc"
	"agentctl/broker/scan/scantest"
	"agentctl/tests/support/rig"
)

const (
	// memoryCap bounds all that the broker maps for writing, touched or not.
	memoryCap  = 1 << 30
	maxRequest = 64 << 20
	maxCall    = 16 << 20
)

// capped returns a scene whose broker dies if it asks for more than memoryCap,
// and fails the test if it has.
func capped(t *testing.T, provider http.HandlerFunc) *scene {
	s := newScene(t, provider)
	s.StartBroker()
	pid := s.BrokerPID()
	rig.Must(t, unix.Prlimit(pid, unix.RLIMIT_DATA, &unix.Rlimit{Cur: memoryCap, Max: memoryCap}, nil))
	t.Cleanup(func() {
		if s.BrokerPID() != pid {
			t.Error("the broker died")
		}
	})
	return s
}

func (s *scene) logPeak() { s.T.Helper(); s.T.Logf("peak: %d MiB", s.footprint().PeakMiB) }

// padded puts as much text between two ends as makes size bytes.
func padded(start, end string, size int) string {
	room := size - len(start) - len(end)
	return start + strings.Repeat("some text ", room/10+1)[:room] + end
}

// requestOf returns a model request of exactly size bytes, whose last word is a secret.
func requestOf(size int, secret string) string {
	start, end, _ := strings.Cut(conversation("|"), "|")
	return padded(start, " "+secret+end, size)
}

func gzipped(text string) []byte {
	var b bytes.Buffer
	z := gzip.NewWriter(&b)
	_, _ = io.WriteString(z, text)
	z.Close()
	return b.Bytes()
}

// redactedOnly is a provider that fails a request which does not end with a placeholder.
func redactedOnly(w http.ResponseWriter, r *http.Request) {
	_, _ = io.CopyN(io.Discard, r.Body, r.ContentLength-100)
	if end, _ := io.ReadAll(r.Body); !placeholder.Match(end) {
		http.Error(w, "no placeholder in "+string(end), http.StatusTeapot)
		return
	}
	answerText(w, r)
}

// framings are the ways to send one body.
var framings = map[string]func(r *run, body string) (string, error){
	"sized": func(r *run, body string) (string, error) { return r.send("", strings.NewReader(body), nil) },
	"chunked": func(r *run, body string) (string, error) {
		return r.send("", io.MultiReader(strings.NewReader(body)), nil)
	},
	"gzip": func(r *run, body string) (string, error) {
		return r.send("", bytes.NewReader(gzipped(body)), http.Header{"Content-Encoding": {"gzip"}})
	},
}

func TestAModelRequestIsServedUpToItsLimit(t *testing.T) {
	s := capped(t, redactedOnly)
	r, secret := s.newRun(), scantest.Secret("GitHubToken")
	for name, send := range framings {
		if _, err := send(r, requestOf(maxRequest, secret)); err != nil {
			t.Errorf("%s: %v", name, err)
		}
		_, err := send(r, requestOf(maxRequest+1, secret))
		s.wantError(err, "status 413", "limit of 64 MiB")
	}
	s.logPeak()
}

func TestCompressionBombsAreRefusedAtTheLimit(t *testing.T) {
	s := capped(t, redactedOnly)
	bomb := gzipped(string(bytes.Repeat(gzipped(strings.Repeat(" ", 16<<20)), 640))) // 10 GiB, in two layers
	var all sync.WaitGroup
	for range 16 {
		r := s.newRun()
		all.Go(func() {
			if _, err := r.send("", bytes.NewReader(bomb), http.Header{"Content-Encoding": {"gzip, gzip"}}); err == nil || !strings.Contains(err.Error(), "limit of 64 MiB") {
				t.Error(err)
			}
		})
	}
	all.Wait()
	s.logPeak()
}

func TestRequestsPastTheMemoryBudgetWaitTheirTurn(t *testing.T) {
	s := capped(t, redactedOnly)
	body := requestOf(60<<20, scantest.Secret("GitHubToken"))
	var all sync.WaitGroup
	for range 4 {
		for name, send := range framings {
			r := s.newRun()
			all.Go(func() {
				if _, err := send(r, body); err != nil {
					t.Errorf("%s: %v", name, err)
				}
			})
		}
	}
	all.Wait()
	s.logPeak()
}

func TestAToolCallIsDecidedUpToItsLimit(t *testing.T) {
	s := capped(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		_, _ = io.WriteString(w, callReply("Write", padded(`{"file_path":"big.txt","content":"`, `"}`, maxCall+len(r.URL.RawQuery))))
	})
	r := s.newRun()
	if reply, err := r.send("", strings.NewReader(conversation("hello")), nil); err != nil || len(reply) < maxCall {
		t.Errorf("%.500s, %v", reply, err)
	}
	s.wantError(r.post("1", "hello"), "limit of 16 MiB")
	s.logPeak()
}

func TestAnIPCMessageIsServedUpToItsLimit(t *testing.T) {
	s := capped(t, answerText)
	r := s.newRun()
	const envelope = 200
	call := func(size int) (api.CallDecision, error) {
		input := padded(`{"file_path":"big.txt","content":"`, `"}`, size)
		return api.DecideCall.Call(t.Context(), r.conn, api.Call{Run: r.ID, Tool: "Write", Input: []byte(input)})
	}
	if decision, err := call(rpc.MaxMessage - envelope); err != nil || decision.Verdict != action.Allow {
		t.Errorf("%+v, %v", decision, err)
	}
	// Our own client would not send this one.
	conn, err := net.Dial("unix", s.Dirs.AgentSocket())
	rig.Must(t, err)
	defer conn.Close()
	go io.WriteString(conn, padded(`{"jsonrpc":"2.0","id":1,"method":"hello","params":{"token":"`, `"}}`, rpc.MaxMessage+1)+"\n") //nolint:errcheck // the broker hangs up
	if answer, _ := io.ReadAll(conn); !bytes.Contains(answer, []byte("limit of 16 MiB")) {
		t.Errorf("the answer is %q", answer)
	}
	s.expect(r, action.Allow, "ls")
	s.logPeak()
}

func TestAnMCPMessageIsRelayedUpToItsLimit(t *testing.T) {
	s := capped(t, answerText)
	const envelope = 1 << 10 // the question to the broker has the same limit
	for size, relayed := range map[int]bool{mcp.MaxMessage - envelope: true, mcp.MaxMessage + 1: false} {
		line := padded(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"write_file","arguments":{"path":"big.txt","content":"`, `"}}}`, size)
		got := s.Feed(line+"\n", "mcp", "wrap", "--", "cat").Stdout
		if strings.Contains(got, line) != relayed || strings.Contains(got, "limit of 16 MiB") == relayed {
			t.Errorf("%d bytes: %.300s", size, got)
		}
	}
	s.logPeak()
}

func TestNestingIsFollowedUpToItsLimit(t *testing.T) {
	s := capped(t, answerText)
	r := s.newRun()
	nested := func(open, middle, end string, depth int) string {
		return strings.Repeat(open, depth) + middle + strings.Repeat(end, depth)
	}
	json := func(depth int) error {
		_, err := r.send("", strings.NewReader(nested(`{"a":`, "1", "}", depth)), nil)
		return err
	}
	rig.Must(t, json(1000))
	s.wantError(json(1001), "1,000 levels")
	s.wantError(json(maxRequest/8), "1,000 levels")

	s.expect(r, action.Allow, nested("echo $(", "ls", ")", 31))
	for _, depth := range []int{33, 1 << 20} {
		if denial := s.expect(r, action.Deny, nested("echo $(", "ls", ")", depth)); !strings.Contains(denial.Reason, "limit") {
			t.Errorf("at depth %d: %.300s", depth, denial.Reason)
		}
	}
	s.logPeak()
}

func TestQuestionsAndNestedRunsStopAtTheirLimits(t *testing.T) {
	s := capped(t, answerText)
	r := s.newRun()
	for n := range 65 {
		if denial := s.expect(r, action.Deny, fmt.Sprint(pushLine, n)); (denial.Approval == "") != (n == 64) || n == 64 && !strings.Contains(denial.Reason, "limit of 64") {
			t.Fatalf("question %d: %+v", n+1, denial)
		}
	}
	s.OK("revoke", r.ID)

	nest := func(depth int) rig.Result {
		return s.Run(strings.Fields(strings.Repeat("agentctl run -- ", depth) + "echo innermost")[1:]...)
	}
	if result := nest(10); result.Stdout != "innermost\n" {
		t.Errorf("%+v", result)
	}
	if result := nest(11); result.Stdout != "" || !strings.Contains(result.Stderr, "limit of 10") {
		t.Errorf("%+v", result)
	}
}
