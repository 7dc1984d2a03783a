package main

import (
	"fmt"
	"os/exec"
	"strings"
)

// At ten times the size, nothing may cost more than ten times as much.
func init() {
	add := func(name, unit string, measure func(*bench) (figures, error)) {
		rows = append(rows, row{order: 950, name: "ten times: " + name, unit: unit, baseline: "a tenth of it", goal: 10, measure: measure})
	}
	add("a 20 MiB request", "ms", tenfold(func(b *bench, scale int) (figures, error) {
		return load(fmt.Sprint("-d 1s -kib ", 2048*scale), "median_ms", sourceText)(b)
	}))
	add("a 20 MiB request, peak memory", "MiB", tenfold(func(b *bench, scale int) (figures, error) {
		return memory(fmt.Sprint("-kib ", 2048*scale), "VmHWM:")(b)
	}))
	add("a stream of 10,000 events", "ms", tenfold(func(b *bench, scale int) (figures, error) {
		return load(fmt.Sprint("-events ", 1000*scale), "median_ms", sourceText)(b)
	}))
	add("a line of 5,000 commands", "ms", tenfold(func(b *bench, scale int) (figures, error) {
		h, err := b.newHome("")
		if err != nil {
			return figures{}, err
		}
		ms, err := b.medians(wallTime(func() *exec.Cmd {
			return h.command("agentctl", "check", "--", strings.Repeat("grep -n x a.go; ", 500*scale))
		}))
		return figures{Value: append(ms, 0)[0]}, err
	}))
}

func tenfold(measure func(b *bench, scale int) (figures, error)) func(*bench) (figures, error) {
	return func(b *bench) (figures, error) {
		usual, err := measure(b, 1)
		if err != nil {
			return figures{}, err
		}
		large, err := measure(b, 10)
		return figures{Value: large.Value, Baseline: usual.Value}, err
	}
}
