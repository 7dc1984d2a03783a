package otlp

import (
	"context"
	"encoding/pem"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"agentctl/broker/audit"
	"agentctl/broker/config"
	"agentctl/platform/dirs"
	"agentctl/tests/support/chain"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A scene is a chain and a collector, whose refuse can answer in its place.
type scene struct {
	t      *testing.T
	dir    audit.Dir
	config *config.Config
	record func(int) audit.Record

	mu      sync.Mutex
	refuse  func(w http.ResponseWriter, body []byte) bool
	got     []logRecord
	outages []error
}

func newScene(t *testing.T) *scene {
	s := &scene{t: t, dir: audit.Dir{Layout: dirs.Under(t.TempDir())}, record: chain.Workday}
	server := httptest.NewTLSServer(s)
	t.Cleanup(server.Close)
	ca := filepath.Join(s.dir.State, "ca.pem")
	must(t, os.WriteFile(ca, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	s.config = &config.Config{OTLP: config.OTLP{Endpoint: server.URL, CA: config.CAFile(ca), Headers: map[string]string{"X-Tenant": "blue"}}}
	return s
}

func (s *scene) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	body, _ := io.ReadAll(r.Body)
	if s.refuse != nil && s.refuse(w, body) {
		return
	}
	var req request
	if err := json.Unmarshal(body, &req); err != nil || !strings.HasSuffix(r.URL.Path, "/v1/logs") || r.Header.Get("X-Tenant") != "blue" {
		s.t.Errorf("%s with %v: %v", r.URL, r.Header, err)
	}
	s.got = append(s.got, req.ResourceLogs[0].ScopeLogs[0].LogRecords...)
}

// grow makes the chain n records long, and returns its head.
func (s *scene) grow(n int) audit.Head {
	_, err := chain.Write(s.dir.Layout, n, 400, s.record)
	must(s.t, err)
	index, _ := s.dir.Index()
	head, err := audit.ParseHead(index.Head)
	must(s.t, err)
	return head
}

// send has a new exporter, as after a restart, deliver up to head. It requires
// that the collector got the records from first on, once each, and the head.
func (s *scene) send(head audit.Head, first uint64) []logRecord {
	s.t.Helper()
	s.got = nil
	ctx, cancel := context.WithTimeout(s.t.Context(), 20*time.Second)
	defer cancel()
	(&Exporter{
		Dir: s.dir, Config: func() *config.Config { return s.config }, Pause: time.Millisecond,
		Outage: func(err error) { s.outages = append(s.outages, err) },
	}).Send(ctx, head)
	if n := len(s.got); n != int(head.Seq+2-first) || s.got[n-1].Body.String != string(head.Line) {
		s.t.Fatalf("got %d logs, want records %d to %d and the head", n, first, head.Seq)
	}
	for i, l := range s.got[:len(s.got)-1] {
		if l.Attributes[0].Value != number(first+uint64(i)) {
			s.t.Fatalf("log %d is %+v", i, l)
		}
	}
	return s.got
}

func TestOutagesAndRestartsLoseNothing(t *testing.T) {
	s := newScene(t)
	s.send(s.grow(10), 1)
	requests := 0
	s.refuse = func(w http.ResponseWriter, _ []byte) bool {
		switch requests++; requests {
		case 2, 3:
			w.WriteHeader([]int{503, 401}[requests-2])
		case 4:
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(http.StatusFound)
		case 5:
			_, _ = io.WriteString(w, "<html>Sign in to this network</html>")
		default:
			return false
		}
		return true
	}
	if s.send(s.grow(700), 11); len(s.outages) != 1 {
		t.Errorf("outages: %v", s.outages)
	}
}

func TestOnlyWhatAHeadCoversIsSent(t *testing.T) {
	s := newScene(t)
	early, late := s.grow(5), s.grow(9)
	s.send(early, 1)
	s.send(late, 6)
}

func TestChangedFilesOrCollectorGetTheWholeChain(t *testing.T) {
	s := newScene(t)
	s.send(s.grow(5), 1)
	s.record = func(i int) audit.Record { return chain.Workday(i + 1) }
	head := s.grow(8)
	s.send(head, 1)
	s.config.OTLP.Endpoint += "/other"
	s.send(head, 1)
}

func TestRecordTooLargeForTheCollectorHoldsUpNoOther(t *testing.T) {
	s := newScene(t)
	s.record = func(i int) audit.Record { return audit.Record{Note: strings.Repeat("x", map[int]int{3: 9000}[i])} }
	s.refuse = func(w http.ResponseWriter, body []byte) bool {
		if len(body) > 4000 {
			w.WriteHeader(http.StatusRequestEntityTooLarge)
		}
		return len(body) > 4000
	}
	for i, l := range s.send(s.grow(12), 1) {
		if whole := strings.HasPrefix(l.Body.String, "{"); whole == (i == 3) {
			t.Errorf("log %d is %+v", i, l)
		}
	}
}
