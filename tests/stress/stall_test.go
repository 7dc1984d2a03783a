//go:build stress && linux

package stress

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"agentctl/broker/action"
	"agentctl/broker/rpc"
	"agentctl/tests/support/rig"
)

const (
	textEvent = `data: {"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":"some text"}}` + "\n\n"
	halfACall = `data: {"type":"content_block_start","index":0,"content_block":{"type":"tool_use","id":"t","name":"Bash","input":{}}}` + "\n\n" +
		`data: {"type":"content_block_delta","index":0,"delta":{"type":"input_json_delta","partial_json":"{\"command\":\"rm -rf"}}` + "\n\n"
)

// unreliable is a provider that does as a request's query says.
func unreliable(w http.ResponseWriter, r *http.Request) {
	if r.URL.RawQuery == "" {
		answerText(w, r)
		return
	}
	_, _ = io.Copy(io.Discard, r.Body)
	w.Header().Set("Content-Type", "text/event-stream")
	for r.URL.RawQuery == "endless" {
		if _, err := io.WriteString(w, strings.Repeat(textEvent, 100)); err != nil {
			return
		}
	}
	_, _ = io.WriteString(w, textEvent+halfACall)
	w.(http.Flusher).Flush()
	if r.URL.RawQuery == "stall" {
		<-r.Context().Done()
	}
	panic(http.ErrAbortHandler)
}

// open starts a reply, and reads its first text.
func (s *scene) open(r *run, query string) io.ReadCloser {
	s.T.Helper()
	resp, err := r.client.Post(messagesURL+"?"+query, "application/json", strings.NewReader(conversation("hello")))
	rig.Must(s.T, err)
	_, err = io.ReadFull(resp.Body, make([]byte, len(textEvent)))
	rig.Must(s.T, err)
	return resp.Body
}

func TestAProviderThatStallsOrDropsPassesNoHalfCall(t *testing.T) {
	s := newScene(t, unreliable)
	idle := s.idle()
	r, other := s.newRun(), s.newRun()
	question := s.expect(r, action.Deny, pushLine).Approval
	var replies []io.ReadCloser
	for range 100 {
		replies = append(replies, s.open(r, "stall"), s.open(r, "drop"))
	}
	rig.Must(t, other.post("", "hello"))
	s.operatorStillRules(r, question)
	for _, reply := range replies {
		if rest, err := io.ReadAll(reply); err == nil || len(rest) > 0 {
			t.Fatalf("the reply went on with %q, and ended with %v", rest, err)
		}
	}
	r.conn.Close()
	other.conn.Close()
	s.settles(idle)
}

func TestAClientThatStopsReadingCostsLittle(t *testing.T) {
	s := newScene(t, unreliable)
	idle := s.idle()
	r, other := s.newRun(), s.newRun()
	question := s.expect(r, action.Deny, pushLine).Approval
	for n := range 40 {
		if reply := s.open(r, "endless"); n%2 == 0 {
			reply.Close()
		}
	}
	time.Sleep(2 * time.Second)
	rig.Must(t, other.post("", "hello"))
	if now := s.footprint(); now.PeakMiB > idle.PeakMiB+30 {
		t.Errorf("the broker went from %+v to %+v", idle, now)
	}
	s.operatorStillRules(r, question)
	r.conn.Close()
	other.conn.Close()
	s.settles(idle)
}

func TestUploadsThatStallSendNothingAndStarveNoOtherRun(t *testing.T) {
	var arrived atomic.Int64
	s := newScene(t, func(w http.ResponseWriter, r *http.Request) { arrived.Add(1); answerText(w, r) })
	idle := s.idle()
	r, other := s.newRun(), s.newRun()
	question := s.expect(r, action.Deny, pushLine).Approval
	for n := range 16 {
		conn, err := net.Dial("tcp", r.Gateway)
		rig.Must(t, err)
		defer conn.Close()
		fmt.Fprintf(conn, "POST /%s/anthropic/v1/messages HTTP/1.1\r\nHost: gateway\r\nContent-Length: %d\r\n\r\n%s", r.Capability, 60<<20, conversation("hello"))
		if n%2 == 0 {
			conn.Close()
		}
	}
	time.Sleep(time.Second)
	other.client.Timeout = 30 * time.Second // before a stalled upload is given up
	rig.Must(t, other.post("", strings.Repeat("a large request ", 1<<20)))
	s.operatorStillRules(r, question)
	r.conn.Close()
	other.conn.Close()
	if s.settles(idle); arrived.Load() != 2 {
		t.Errorf("%d requests arrived, of which 2 were whole", arrived.Load())
	}
}

// floods are what a run's processes might write to the agent socket, over and over.
var floods = []string{
	"",
	"not JSON\n",
	strings.Repeat("x", 1<<20),
	strings.Repeat(`{"jsonrpc":"2.0","id":2,"method":"status"}`+"\n", rpc.MaxInFlight),
	strings.Repeat(`{"jsonrpc":"2.0","id":2,"method":"call.decide","params":{"tool_name":"Bash","tool_input":{"command":"ls"}}}`+"\n", rpc.MaxInFlight),
}

func TestAFloodOnTheAgentSocketLeavesTheOperatorInCharge(t *testing.T) {
	const connections = 2000
	s := newScene(t, answerText)
	idle := s.idle()
	r, other := s.newRun(), s.newRun()
	question := s.expect(r, action.Deny, pushLine).Approval

	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var flood sync.WaitGroup
	var opened atomic.Int64
	for n := range connections {
		flood.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(100 * time.Millisecond) {
				if conn, err := net.Dial("unix", s.Dirs.AgentSocket()); err == nil {
					opened.Add(1)
					pour(ctx, conn, r.Token, floods[n%len(floods)], n%2 == 0)
				}
			}
		})
	}
	rig.Eventually(t, "the flood is on", func() bool { return opened.Load() >= connections })
	time.Sleep(2 * time.Second)

	start := time.Now()
	rig.Must(t, other.post("", "hello"))
	served := time.Now()
	s.operatorStillRules(r, question)
	t.Logf("among %d connections another run's request took %v, and deny, pending and revoke %v together",
		connections, served.Sub(start).Round(time.Millisecond), time.Since(served).Round(time.Millisecond))
	stop()
	flood.Wait()
	s.expect(other, action.Allow, "ls")
	r.conn.Close()
	other.conn.Close()
	s.settles(idle)
	s.OK("audit", "verify")
}

// pour writes text to conn until that fails. It may never read the answers.
func pour(ctx context.Context, conn net.Conn, token, text string, reads bool) {
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	if text == "" {
		_, _ = io.Copy(io.Discard, conn)
		return
	}
	if reads {
		go io.Copy(io.Discard, conn) //nolint:errcheck // it ends with conn
	}
	_, err := fmt.Fprintf(conn, `{"jsonrpc":"2.0","id":1,"method":"hello","params":{"version":1,"token":%q}}`+"\n", token)
	for err == nil {
		_, err = io.WriteString(conn, text)
	}
}
