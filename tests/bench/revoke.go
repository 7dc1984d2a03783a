package main

import (
	"crypto/rand"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

func init() {
	rows = append(rows, row{order: 700, name: "revoke: from the command to the task's tunnel closing", unit: "ms", goal: 50, measure: revocation})
}

// revocation has a task's curl hold a request open with a vault secret, and
// times `agentctl revoke` from its start until the server sees that request go.
func revocation(b *bench) (figures, error) {
	curl, err := exec.LookPath("curl")
	if err != nil {
		return figures{}, fmt.Errorf("%w: %w", errSkipped, err)
	}
	arrived, left := make(chan struct{}, 1), make(chan time.Time, 1)
	server := httptest.NewTLSServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		arrived <- struct{}{}
		<-r.Context().Done()
		left <- time.Now()
	}))
	defer server.Close()
	defer server.CloseClientConnections()

	h, err := b.newHome("")
	if err != nil {
		return figures{}, err
	}
	ca, passphrase := filepath.Join(h.dir, "ca.pem"), rand.Text()+"\n"
	operate := func(input string, args ...string) *exec.Cmd {
		cmd := h.command("agentctl", append([]string{"--passphrase-fd", "0"}, args...)...)
		cmd.Stdin = strings.NewReader(passphrase + input)
		return cmd
	}
	if err := errors.Join(
		os.WriteFile(ca, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600),
		os.WriteFile(filepath.Join(h.state, "config.json"),
			fmt.Appendf(nil, `{"routes": [{"host": "example.com", "address": %q, "ca": %q}]}`, server.Listener.Addr(), ca), 0o600),
		operate(rand.Text(), "secret", "set", "TOKEN", "--host", "example.com").Run(),
	); err != nil {
		return figures{}, err
	}

	medians, err := b.medians(func() (float64, error) {
		task := operate("", "run", "--secret", "TOKEN", "--", "/bin/sh", "-c", `exec "$0" -H "Authorization: Bearer $TOKEN" https://example.com`, curl)
		exited := make(chan error, 1)
		go func() { exited <- task.Run() }()
		select {
		case <-arrived:
		case err := <-exited:
			return 0, fmt.Errorf("the task made no request: %w", err)
		}
		var runs []struct{ ID string }
		if out, err := h.command("agentctl", "ps", "--json").Output(); err != nil || json.Unmarshal(out, &runs) != nil || len(runs) != 1 {
			return 0, fmt.Errorf("agentctl ps printed %q", out)
		}
		start := time.Now()
		if err := h.command("agentctl", "revoke", runs[0].ID).Run(); err != nil {
			return 0, err
		}
		<-exited
		return milliseconds((<-left).Sub(start)), nil
	})
	if err != nil {
		return figures{}, err
	}
	return figures{Value: medians[0]}, nil
}
