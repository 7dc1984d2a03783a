package main

import (
	"testing"
	"time"
)

func TestVersionsSortAsCommitsDo(t *testing.T) {
	when := time.Date(2027, 1, 2, 3, 4, 5, 0, time.UTC)
	for name, want := range map[string]string{
		"v1.2.3":               "1.2.3",
		"1.2.3":                "1.2.3",
		"v1.2.3-rc1":           "1.2.3~rc1",
		"v1.2.3-5-gabc123":     "1.2.3+5.gabc123",
		"v1.2.3-rc1-5-gabc123": "1.2.3~rc1+5.gabc123",
		"9f3a1c2":              "0.0.0+20270102030405.9f3a1c2",
		"my build/2":           "0.0.0+20270102030405.my.build.2",
	} {
		if got := packageVersion(name, when); got != want {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
}
