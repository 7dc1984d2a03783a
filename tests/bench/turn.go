package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"

	"agentctl/broker/audit"
	"agentctl/platform/dirs"
	"agentctl/tests/support/mock"
)

// measureTurn gives all that one more turn adds to the chain: its request, tokens, call, result and activity.
func measureTurn(b *bench) (figures, error) {
	const turns = 20
	h, err := b.newHome("")
	if err != nil {
		return figures{}, err
	}
	var asked atomic.Int32
	server, err := mock.Start(func(*mock.Request) mock.Turn {
		path := fmt.Sprintf("%s/%d.go", h.work, asked.Add(1))
		input := fmt.Sprintf(`{"file_path": %q, "content": %q}`, path, strings.Repeat("x := f(y)\n", 2200))
		return mock.Turn{Calls: []mock.Call{{Tool: "Write", Input: input}}}
	})
	if err != nil {
		return figures{}, err
	}
	defer server.Close()
	ca := filepath.Join(h.dir, "ca.pem")
	if err := errors.Join(
		b.build(h.work, "agentctl/tests/loadgen"),
		os.WriteFile(ca, server.CA, 0o600),
		os.WriteFile(filepath.Join(h.state, "config.json"), []byte(`{"routes": `+server.Routes(ca)+`}`), 0o600),
	); err != nil {
		return figures{}, err
	}
	var sizes []int64
	for _, n := range []int{1, 1, 1 + turns} { // the first also starts the chain
		asked.Store(0)
		run := h.command("agentctl", "run", "--", "./loadgen", "turns", "-origin", "https://api.anthropic.com", "-n", fmt.Sprint(n))
		if out, err := run.CombinedOutput(); err != nil {
			return figures{}, fmt.Errorf("%w: %s", err, out)
		}
		info, err := os.Stat(filepath.Join(dirs.Under(h.state).AuditDir(), audit.FileName(1)))
		if err != nil {
			return figures{}, err
		}
		sizes = append(sizes, info.Size())
	}
	short, long := sizes[1]-sizes[0], sizes[2]-sizes[1]
	return figures{Value: float64(long-short) / turns / 1000}, nil
}
