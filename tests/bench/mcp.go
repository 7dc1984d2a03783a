package main

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"time"
)

func init() {
	for i, r := range []struct {
		name, parent string
		size         int
		goal         float64
	}{
		{"mcp wrap: time added to a call, state on tmpfs", "/dev/shm", 100, 0.3},
		{"mcp wrap: the same, state on disk", "/var/tmp", 100, 0},
		{"mcp wrap: time added to a 5 MB call and its 5 MB reply, on tmpfs", "/dev/shm", 5_000_000, 0},
	} {
		rows = append(rows, row{order: 650 + i, name: r.name, unit: "ms", goal: r.goal, measure: func(b *bench) (figures, error) {
			return wrapperCost(b, r.parent, r.size)
		}})
	}
}

// wrapperCost times a call that writes a workspace file, to a server that answers
// at once: with the wrapper, less without it.
func wrapperCost(b *bench, parent string, size int) (figures, error) {
	cat, err := exec.LookPath("cat")
	if _, missing := os.Stat(parent); err != nil || missing != nil {
		return figures{}, fmt.Errorf("%w: it needs cat and %s", errSkipped, parent)
	}
	h, err := b.newHome(parent)
	if err != nil {
		return figures{}, err
	}
	content := strings.Repeat(`x := f(\"y\")\n`, size/15+1)
	var sides []sampler
	for _, cmd := range []*exec.Cmd{h.command("agentctl", "mcp", "wrap", "--", cat), h.command(cat)} {
		in, _ := cmd.StdinPipe()
		out, _ := cmd.StdoutPipe()
		if err := cmd.Start(); err != nil {
			return figures{}, err
		}
		defer cmd.Wait() //nolint:errcheck // the replies have shown that it worked
		defer out.Close()
		defer in.Close()
		sides = append(sides, roundTrips(in, bufio.NewReaderSize(out, 1<<20), content))
	}
	medians, err := b.medians(sides...)
	if err != nil {
		return figures{}, err
	}
	return figures{Value: medians[0] - medians[1]}, nil
}

// roundTrips samples calls to a server that says back whatever it is sent.
func roundTrips(in io.Writer, out *bufio.Reader, content string) sampler {
	const pipeSize = 4 << 10
	id := 0
	return func() (float64, error) {
		id++
		call := fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":"write_file","arguments":{"path":"src/%[1]d.go","content":"%s"}}}`+"\n", id, content)
		start := time.Now()
		if len(call) > pipeSize {
			go io.WriteString(in, call) //nolint:errcheck // the read fails too
		} else if _, err := io.WriteString(in, call); err != nil {
			return 0, err
		}
		reply, err := out.ReadString('\n')
		took := time.Since(start)
		if reply != call {
			return 0, fmt.Errorf("the call was answered with %.200q (%w)", reply, err)
		}
		return milliseconds(took), nil
	}
}
