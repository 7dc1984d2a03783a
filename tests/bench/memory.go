package main

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"time"
)

func init() {
	rows = append(rows,
		row{order: 900, name: "memory: broker idle, after a request", unit: "MiB", goal: 20, measure: memory("-d 0", "VmRSS:")},
		row{order: 901, name: "memory: peak with 16 × 2 MiB in flight", unit: "MiB", goal: 100, measure: memory("-kib 2048 -c 16 -d 2s", "VmHWM:")})
}

// memory gives a fresh broker one job, and then reads a field of its status.
func memory(job, field string) func(*bench) (figures, error) {
	return func(b *bench) (figures, error) {
		l, err := b.lab()
		if err != nil {
			return figures{}, err
		}
		h, g, err := l.governed()
		if err != nil {
			return figures{}, err
		}
		file, err := l.offer(sourceText, h.work)
		if err != nil {
			return figures{}, err
		}
		if _, err := g.run(job+" -text "+file, "requests"); err != nil {
			return figures{}, err
		}
		if field == "VmRSS:" {
			time.Sleep(3 * time.Second) // by when it is idle
		}
		out, err := h.command("agentctl", "status", "--json").Output()
		if err != nil {
			return figures{}, err
		}
		var status struct{ Broker struct{ PID int } }
		if err := json.Unmarshal(out, &status); err != nil {
			return figures{}, err
		}
		mib, err := memoryOf(status.Broker.PID, field)
		return figures{Value: mib}, err
	}
}

// memoryOf reads a field of a process's status, in MiB.
func memoryOf(pid int, field string) (float64, error) {
	data, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		return 0, fmt.Errorf("%w: %w", errSkipped, err)
	}
	var kib float64
	_, value, _ := strings.Cut(string(data), field)
	_, err = fmt.Sscan(value, &kib)
	return kib / 1024, err
}
