package audit_test

import (
	"bytes"
	"crypto/ed25519"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"agentctl/broker/audit"
	"agentctl/platform/dirs"
	"agentctl/tests/support/chain"
	_ "agentctl/tests/support/seeded"
)

func must(t rapid.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type fixture struct {
	audit.Dir
	t   *testing.T
	key ed25519.PrivateKey
}

func newFixture(t *testing.T, records, perFile int) fixture {
	layout := dirs.Under(t.TempDir())
	key, err := chain.Write(layout, records, perFile, chain.Workday)
	must(t, err)
	return fixture{audit.Dir{Layout: layout}, t, key}
}

func (f fixture) file(n int) string { return filepath.Join(f.AuditDir(), audit.FileName(n)) }

func (f fixture) chain() *audit.Chain {
	c, err := audit.Open(f.Dir)
	must(f.t, err)
	return c
}

func (f fixture) export() string {
	var out bytes.Buffer
	_, err := f.chain().Export(&out)
	path := filepath.Join(f.State, "export.jsonl")
	must(f.t, err)
	must(f.t, os.WriteFile(path, out.Bytes(), 0o600))
	return path
}

func (f fixture) verifyExport(path string) audit.Result {
	c, err := audit.OpenExport(path)
	if err != nil {
		return audit.Result{Problems: []audit.Problem{{Text: err.Error()}}}
	}
	return c.Verify(audit.Options{Key: f.key.Public().(ed25519.PublicKey)})
}

// edit changes a file's lines from the skipth on. Each has its ending.
func edit(t *testing.T, path string, skip int, change func([]string) []string) {
	data, err := os.ReadFile(path)
	must(t, err)
	lines := slices.Collect(strings.Lines(string(data)))
	must(t, os.WriteFile(path, []byte(strings.Join(append(lines[:skip:skip], change(lines[skip:])...), "")), 0o600))
}

func wantProblem(t *testing.T, r audit.Result, text string) audit.Problem {
	t.Helper()
	if r.Verified || !strings.Contains(r.Problems[0].String(), text) {
		t.Fatalf("got %+v, want first the problem %q", r, text)
	}
	return r.Problems[0]
}

func TestTamperingIsFoundAndPlaced(t *testing.T) {
	signature := regexp.MustCompile(`,"sig":"[^"]*"`)
	for name, c := range map[string]struct {
		change func([]string) []string
		text   string
		line   int
	}{
		"edited":    {func(l []string) []string { l[4] = strings.Replace(l[4], "2027", "2026", 1); return l }, "record 5 does not match its signature", 5},
		"versioned": {func(l []string) []string { l[4] = strings.Replace(l[4], `"v":1`, `"v":2`, 1); return l }, "record 5 does not match", 5},
		"removed":   {func(l []string) []string { return slices.Delete(l, 4, 5) }, "record 5 should come before record 6", 5},
		"beheaded":  {func(l []string) []string { return l[2:] }, "records 1 to 2 should come before record 3", 1},
		"reordered": {func(l []string) []string { l[4], l[5] = l[5], l[4]; return l }, "record 5 should come before record 6", 5},
		"repeated":  {func(l []string) []string { return slices.Insert(l, 5, l[4]) }, "record 5 is out of order or repeated", 6},
		"garbled":   {func(l []string) []string { l[4] = "{oops\n"; return l }, "where record 5 belongs, the line is not a record", 5},
		"added to":  {func(l []string) []string { return append(l, strings.Replace(l[9], `"seq":10`, `"seq":11`, 1)) }, "record 11 does not match", 11},
		"cut":       {func(l []string) []string { return l[:7] }, "cut short after record 7: the signed head covers records 8 to 10", 7},
		"emptied":   {func([]string) []string { return nil }, "the log is empty, but the signed head covers records 1 to 10", 0},
		"stripped": {func(l []string) []string {
			return []string{signature.ReplaceAllString(strings.Join(l, ""), "")}
		}, "record 1 has no signature", 1},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, 10, 10)
			export := f.export()
			if live, copied := f.chain().Verify(audit.Options{}), f.verifyExport(export); !live.Verified || !copied.Verified || copied.Records != 10 {
				t.Fatalf("before: %+v, %+v", live, copied)
			}
			edit(t, export, 1, c.change)
			if p := wantProblem(t, f.verifyExport(export), c.text); p.Line != c.line+1 {
				t.Errorf("export: line %d, want %d", p.Line, c.line+1)
			}
			edit(t, f.file(1), 0, c.change)
			if p := wantProblem(t, f.chain().Verify(audit.Options{}), c.text); p.Line != c.line {
				t.Errorf("live: line %d, want %d", p.Line, c.line)
			}
			wantProblem(t, f.verifyExport(f.export()), c.text)
		})
	}
}

func TestMissingFilesAreFound(t *testing.T) {
	for text, remove := range map[string]func(fixture) string{
		"records 1 to 4 should come before": func(f fixture) string { return f.file(1) },
		"records 5 to 8 should come before": func(f fixture) string { return f.file(2) },
		"cut short after record 8":          func(f fixture) string { return f.file(3) },
		"the log is empty":                  fixture.AuditDir,
		"is missing, so records may have":   fixture.HeadFile,
	} {
		f := newFixture(t, 10, 4)
		must(t, os.RemoveAll(remove(f)))
		wantProblem(t, f.chain().Verify(audit.Options{}), text)
		wantProblem(t, f.verifyExport(f.export()), text)
	}
}

func TestHeadCannotBeMovedBackToHideACut(t *testing.T) {
	f := newFixture(t, 10, 10)
	export := f.export()
	edit(t, export, 0, func(l []string) []string {
		hash := regexp.MustCompile(`"head":10,"hash":"\w+"`)
		l[0] = hash.ReplaceAllString(l[0], `"head":9,"hash":"`+audit.Sum([]byte(strings.TrimSpace(l[9]))).String()+`"`)
		return l[:10]
	})
	wantProblem(t, f.verifyExport(export), "the signed head for record 9 does not match its signature")
}

func TestAnotherKeyIsNamed(t *testing.T) {
	wantProblem(t, newFixture(t, 1, 1).verifyExport(newFixture(t, 3, 3).export()), "this is the wrong key")
}

func TestRecordFromAnotherBranchBreaksTheLink(t *testing.T) {
	f := newFixture(t, 9, 3)
	other, err := os.ReadFile(f.file(2))
	must(t, err)
	_, err = chain.Write(f.Layout, 9, 3, func(i int) audit.Record { return chain.Workday(i + 50) })
	must(t, err)
	must(t, os.WriteFile(f.file(2), other, 0o600))
	wantProblem(t, f.chain().Verify(audit.Options{}), "record 4 does not link")
}

func TestOutsideHeadsExposeAChainRewrittenWithItsKey(t *testing.T) {
	f := newFixture(t, 10, 10)
	heads, err := audit.ReadHeads(strings.NewReader("\uFEFF" + string(f.chain().Head) + "\r\n\r\n"))
	must(t, err)
	rewrite := func(n, shift int) audit.Result {
		_, err := chain.Write(f.Layout, n, 10, func(i int) audit.Record { return chain.Workday(i + shift) })
		must(t, err)
		if r := f.chain().Verify(audit.Options{}); !r.Verified {
			t.Fatalf("alone, the rewritten chain should pass: %+v", r)
		}
		return f.chain().Verify(audit.Options{Heads: heads})
	}
	if r := rewrite(15, 0); !r.Verified || r.OutsideHeads != 1 {
		t.Fatalf("a chain that only grew: %+v", r)
	}
	wantProblem(t, rewrite(15, 1), "record 10 is not the one that an outside head names")
	wantProblem(t, rewrite(8, 0), "an outside head covers records 9 to 10")
	if _, err := audit.ReadHeads(strings.NewReader("\n")); err == nil {
		t.Error("a file without heads was accepted")
	}
}

func TestTornTailIsNoAlarmUnlessTheHeadCoversIt(t *testing.T) {
	f := newFixture(t, 5, 5)
	edit(t, f.file(1), 5, func([]string) []string { return []string{`{"v":1,"seq":6,"pr`} })
	if live, copied := f.chain().Verify(audit.Options{}), f.verifyExport(f.export()); !live.Verified || !copied.Verified {
		t.Fatalf("%+v, %+v", live, copied)
	}
	edit(t, f.file(1), 4, func(l []string) []string { return []string{l[0][:50]} })
	wantProblem(t, f.chain().Verify(audit.Options{}), "cut short after record 4")
}

func TestExportEndsAtItsHead(t *testing.T) {
	f := newFixture(t, 5, 10)
	head := f.chain().Head
	_, err := chain.Write(f.Layout, 8, 10, chain.Workday)
	must(t, err)
	must(t, os.WriteFile(f.HeadFile(), head, 0o600))
	if live, copied := f.chain().Verify(audit.Options{}), f.verifyExport(f.export()); !live.Verified || live.Records != 8 || !copied.Verified || copied.Records != 5 {
		t.Fatalf("%+v, %+v", live, copied)
	}
}

func TestExportSurvivesAnEditorsSave(t *testing.T) {
	f := newFixture(t, 5, 2)
	export := f.export()
	edit(t, export, 0, func(l []string) []string {
		return []string{"\uFEFF", strings.TrimSpace(strings.ReplaceAll(strings.Join(l, ""), "\n", "\r\n\r\n"))}
	})
	if r := f.verifyExport(export); !r.Verified || r.Records != 5 {
		t.Fatalf("%+v", r)
	}
}

func TestAnyChangedByteOrCutOfAnExportIsFound(t *testing.T) {
	f := newFixture(t, 4, 2)
	export := f.export()
	clean, err := os.ReadFile(export)
	must(t, err)
	clean = bytes.TrimSpace(clean)
	rapid.Check(t, func(t *rapid.T) {
		data, at := bytes.Clone(clean), rapid.IntRange(0, len(clean)-1).Draw(t, "at")
		if data[at] ^= rapid.ByteMin(1).Draw(t, "bits"); rapid.Bool().Draw(t, "cut") {
			data = data[:at]
		}
		must(t, os.WriteFile(export, data, 0o600))
		if f.verifyExport(export).Verified {
			t.Fatal("verified")
		}
	})
}

func TestLinesOfAnySizeAreReadInBothDirections(t *testing.T) {
	f := newFixture(t, 0, 1)
	sizes := []int{10, 130 << 10, 10, 10, 600 << 10, 127 << 10, 900, 128 << 10, 10}
	_, err := chain.Write(f.Layout, len(sizes), 5, func(i int) audit.Record { return audit.Record{Note: strings.Repeat("x", sizes[i])} })
	must(t, err)
	var forward, backward, decoded []int
	var ends []audit.Position
	for line, err := range f.chain().Lines(audit.Position{}) {
		must(t, err)
		forward, ends = append(forward, len(line.Text)), append(ends, line.End)
	}
	for line, err := range f.chain().Backward() {
		must(t, err)
		backward = slices.Insert(backward, 0, len(line.Text))
	}
	for r, err := range f.chain().Records() {
		must(t, err)
		decoded = append(decoded, len(r.Note))
	}
	if !slices.Equal(forward, backward) || !slices.Equal(decoded, sizes) {
		t.Fatalf("forward %v, backward %v, decoded %v", forward, backward, decoded)
	}
	for i, end := range ends {
		rest := 0
		for range f.chain().Lines(end) {
			rest++
		}
		if rest != len(sizes)-i-1 {
			t.Errorf("%d lines follow line %d", rest, i+1)
		}
	}
}
