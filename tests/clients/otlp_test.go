//go:build clients && linux

package clients

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"agentctl/broker/api"
	"agentctl/broker/audit"
	"agentctl/tests/support/chain"
	"agentctl/tests/support/rig"
)

// The tests have a network of their own, so the usual port is free.
const collectorAddress = "127.0.0.1:4318"

// collected is what tests/collector has printed.
type collected struct {
	records map[uint64]string
	heads   []string
}

func readCollected(t *testing.T, file string) collected {
	data, _ := os.ReadFile(file)
	c := collected{records: map[uint64]string{}}
	for line := range strings.Lines(string(data[:strings.LastIndex(string(data), "\n")+1])) {
		var log struct {
			Event, Body string
			Attributes  struct {
				Seq uint64 `json:"agentctl.seq"`
			}
			Resource map[string]string
		}
		if err := json.Unmarshal([]byte(line), &log); err != nil || log.Resource["service.name"] != "agentctl" || log.Resource["team"] != "payments" {
			t.Fatalf("%s: %v", line, err)
		}
		if log.Event == "agentctl.head" {
			c.heads = append(c.heads, log.Body)
		} else {
			c.records[log.Attributes.Seq] = log.Body
		}
	}
	return c
}

func TestCollectorGetsTheWholeChainThroughAStopAndARestart(t *testing.T) {
	h := rig.New(t)
	root, err := rig.Root()
	rig.Must(t, err)
	program, output := filepath.Join(h.Base, "collector"), filepath.Join(h.Base, "collected")
	if out, err := exec.Command("go", "build", "-C", filepath.Join(root, "tests", "collector"), "-o", program).CombinedOutput(); err != nil {
		t.Fatalf("%s\nfirst run: go -C tests/collector mod download", out)
	}
	startCollector := func() (stop func()) {
		out, err := os.OpenFile(output, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
		rig.Must(t, err)
		defer out.Close()
		cmd := h.Command(program, collectorAddress)
		cmd.Stdout, cmd.Stderr = out, os.Stderr
		rig.Must(t, cmd.Start())
		return func() { rig.Must(t, cmd.Process.Signal(syscall.SIGTERM)); rig.Must(t, cmd.Wait()) }
	}
	caughtUp := func() bool { return len(readCollected(t, output).records) == len(h.Records()) }

	_, err = chain.Write(h.Dirs, 1500, 1000, chain.Workday)
	rig.Must(t, err)
	h.Config(fmt.Sprintf(`{"otlp": {"endpoint": "http://%s", "attributes": {"team": "payments"}}}`, collectorAddress))
	stop := startCollector()
	h.NewRun(api.RunSpec{})
	rig.Eventually(t, "the earlier records", caughtUp)

	stop()
	conn, run := h.NewRun(api.RunSpec{})
	for i := range 50 {
		_, err := api.DecideCall.Call(t.Context(), conn, api.Call{Run: run.ID, Tool: "Bash", Input: fmt.Appendf(nil, `{"command": "echo %d"}`, i)})
		rig.Must(t, err)
	}
	rig.Eventually(t, "a record of the outage", func() bool { return h.OK("audit", "log", "--grep", "not reaching the collector") != "" })
	h.KillBroker()
	h.StartBroker()
	stop = startCollector()
	rig.Eventually(t, "the records of the outage", caughtUp)
	h.OK("service", "stop")
	stop()

	// The company's copy is the chain, byte for byte, and ends in a closed head.
	got := readCollected(t, output)
	var lines strings.Builder
	for seq := range uint64(len(got.records)) {
		fmt.Fprintln(&lines, got.records[seq+1])
	}
	last, _ := audit.ParseHead([]byte(got.heads[len(got.heads)-1]))
	if lines.String() != string(h.Chain()) || !last.Closed {
		t.Errorf("the collector has %d of %d records, and the head %s", len(got.records), len(h.Records()), last.Line)
	}
	heads := h.Write("heads.jsonl", strings.Join(got.heads, "\n"))
	h.OK("audit", "verify", "--heads", heads)

	_, err = chain.Write(h.Dirs, 2000, 1000, func(i int) audit.Record { return chain.Workday(i + 1) })
	rig.Must(t, err)
	if r := h.Run("audit", "verify", "--heads", heads); r.Exit != 6 || !strings.Contains(r.Stdout, "rewritten") {
		t.Errorf("a rewritten laptop: %+v", r)
	}
}
