package authority

import (
	"context"
	"testing"
)

func TestASecretWorksOnlyForItsPurposeOnItsListenerWhileItsLineageLives(t *testing.T) {
	var g Registry
	connection, hangUp := context.WithCancel(t.Context())
	parent := &Run{}
	parent.Entry = parent
	addRun(connection, &g, parent)
	child := addRun(t.Context(), &g, &Run{Parent: parent, Entry: parent})
	works := func(secret string, entry *Run) bool { _, ok := g.Lookup(secret, entry); return ok }

	if _, asks := g.Asker(child.Capability, parent); asks || works(child.Token, parent) || works(child.ID, parent) {
		t.Error("one kind of value stood in for another")
	}
	if !works(child.Capability, parent) || works(child.Capability, nil) {
		t.Error("a capability must work on its own listener, and only there")
	}
	if hangUp(); works(child.Capability, parent) {
		t.Error("a child outlived its parent's connection")
	}
	child.Wait()
	if parent.Wait(); len(g.byID)+len(g.bySecret)+len(g.nested) != 0 {
		t.Error("ended runs are still held")
	}
}

func TestNestingIsLimited(t *testing.T) {
	var g Registry
	var run *Run
	for range MaxDepth {
		run = addRun(t.Context(), &g, &Run{Parent: run})
	}
	if g.Add(t.Context(), &Run{Parent: run}) == nil {
		t.Error("too deep a run was added")
	}
	for range MaxNested + 1 - MaxDepth {
		addRun(t.Context(), &g, &Run{Parent: run.Root()})
	}
	if g.Add(t.Context(), &Run{Parent: run.Root()}) == nil {
		t.Error("too many runs were added")
	}
}
