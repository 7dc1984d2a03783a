package scantest

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// A Text is one sort of text that requests carry, for benchmarks.
type Text struct {
	Name string
	// next returns some more of it, or nothing if this machine has none.
	next func(r *rand.Rand) []byte
}

// Texts are real files where the toolchains have them, and otherwise made up.
var Texts = []Text{
	{"Go", func(*rand.Rand) []byte { return files(goSource(), ".go", "go", "net", "os", "cmd/go", "runtime") }},
	{"Python", func(*rand.Rand) []byte {
		return files(output("python3", "-c", "import sysconfig; print(sysconfig.get_path('stdlib'))"), ".py", ".")
	}},
	{"minified JavaScript", func(*rand.Rand) []byte {
		return files(goSource(), ".html",
			"internal/trace/traceviewer/static")
	}},
	{"logs", func(r *rand.Rand) []byte {
		return fmt.Appendf(nil, "2026-01-02T03:04:%02dZ INFO request_id=%x path=/v1/items/%d status=200 auth=ok "+
			"took=%dms\n",
			r.IntN(60), random(r, 8), r.IntN(1e6), r.IntN(900))
	}},
	{"lock files", func(r *rand.Rand) []byte {
		return fmt.Appendf(nil, "  \"node_modules/p%d\": {\n    \"resolved\": "+
			"\"https://example.com/p/-/p-1.0.0.tgz\",\n    \"integrity\": \"sha512-%s\"\n  },\n",
			r.IntN(1e4), base64.StdEncoding.EncodeToString(random(r, 64)))
	}},
	{"Chinese", func(r *rand.Rand) (sentence []byte) {
		for range 8 + r.IntN(30) {
			sentence = append(sentence, string(rune(0x4e00+r.IntN(0x5000)))...)
		}
		return append(sentence, []string{"，", "，", "。", "。\n"}[r.IntN(4)]...)
	}},
	{"base64", func(r *rand.Rand) []byte { return base64.StdEncoding.AppendEncode(nil, random(r, 3<<10)) }},
	{"near misses", func(r *rand.Rand) []byte {
		return fmt.Appendf(nil, "token = reply.json()[\"token\"]\npassword: ${DB_PASSWORD}\nghp_short AKIA%d "+
			"sk-learn\ncache_key = \"%x\"\nhttps://db:5432/app\n",
			r.IntN(1e4), random(r, 16))
	}},
	{"secrets", func(r *rand.Rand) (text []byte) {
		for _, sample := range All(r) {
			text = append(append(text, sample.Text...), '\n')
		}
		return text
	}},
}

// Make returns the same size bytes each time, or nil if this machine has no such text.
func (t Text) Make(size int) []byte {
	r := rand.New(rand.NewPCG(1, 2))
	var text []byte
	for len(text) < size {
		more := t.next(r)
		if len(more) == 0 {
			return nil
		}
		text = append(text, more...)
	}
	return bytes.ToValidUTF8(text[:size], nil)
}

func random(r *rand.Rand, n int) []byte {
	b := make([]byte, n)
	for i := range b {
		b[i] = byte(r.Uint32())
	}
	return b
}

func output(name string, args ...string) string {
	out, _ := exec.Command(name, args...).Output()
	return strings.TrimSpace(string(out))
}

func goSource() string { return filepath.Join(output("go", "env", "GOROOT"), "src") }

// files joins the files of one type under some directories of root, tests aside.
func files(root, suffix string, dirs ...string) (text []byte) {
	if !filepath.IsAbs(root) {
		return nil
	}
	for _, dir := range dirs {
		_ = filepath.WalkDir(filepath.Join(root, dir), func(path string, d fs.DirEntry, err error) error {
			switch {
			case err != nil:
			case d.IsDir() && (strings.HasPrefix(d.Name(), "test") || d.Name() == "site-packages"):
				return fs.SkipDir
			case strings.HasSuffix(path, suffix) && !strings.HasSuffix(path, "_test"+suffix):
				data, _ := os.ReadFile(path)
				text = append(text, data...)
			}
			return nil
		})
	}
	return text
}
