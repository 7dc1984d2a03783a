package main

import (
	"runtime/debug"
	"runtime/metrics"
	"time"

	"agentctl/broker/audit"
	"agentctl/broker/internal/core"
)

const (
	// trimAfter is how long the chain must be still for the broker to count as idle.
	trimAfter = 2 * time.Second
	// usualHeap is what ordinary work needs, and would only have to be faulted in again.
	usualHeap = 4 << 20
	// softLimit has the collector work harder when the gateway's budget for bodies
	// is full, where it would otherwise let garbage grow to their size again.
	softLimit = 384 << 20
)

// ballast is never touched, so it takes no memory. It spaces out the collections
// of a small heap, where raising GOGC would also multiply a large one.
var ballast []byte

// trimWhenIdle gives memory back after a burst. Left to itself, an idle Go program
// takes minutes over that.
func trimWhenIdle(b *core.Broker) {
	ballast = make([]byte, 6<<20)
	debug.SetMemoryLimit(softLimit)
	idle := time.AfterFunc(trimAfter, trim)
	b.Journal.OnHead(func(audit.Head) { idle.Reset(trimAfter) })
}

func trim() {
	held := []metrics.Sample{
		{Name: "/memory/classes/heap/objects:bytes"}, {Name: "/memory/classes/heap/free:bytes"},
		{Name: "/memory/classes/heap/stacks:bytes"},
	}
	metrics.Read(held)
	if held[0].Value.Uint64()+held[1].Value.Uint64()+held[2].Value.Uint64() > usualHeap+uint64(len(ballast)) {
		debug.FreeOSMemory()
		debug.FreeOSMemory() // pools let go at the second collection
	}
}
