package main

import (
	"strings"
	"testing"
)

func TestEachRuleFindsItsFaultAndNoOther(t *testing.T) {
	for body, want := range map[string]string{
		"_ = a || b && c":                           "brackets",
		"_ = a || (b && c)":                         "",
		"if n++; n > 1 {}":                          "side effect",
		"if x = f(); x > 1 {}":                      "side effect",
		"if x, err = f(); err != nil {}":            "",
		"if x := f(); x > 1 {}":                     "",
		"// " + strings.Repeat("x", widest):         "wrap",
		"_ = `" + strings.Repeat("x", widest) + "`": "",
	} {
		faults, err := check("a.go", []byte("package a\nfunc f() {\n"+body+"\n}\n"))
		got := strings.Join(faults, "\n")
		if err != nil || (got == "") != (want == "") || !strings.Contains(got, want) {
			t.Errorf("%.40q: got %q, %v; want %q", body, got, err, want)
		}
	}
}
