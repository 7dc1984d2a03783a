package scan

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"agentctl/broker/rawjson"
	"agentctl/broker/scan/scantest"
)

const benchSize = 2 << 20

// benchTexts returns texts of each sort that requests carry, and the worst that
// we could think of. AGENTCTL_SCAN_TEXTS adds files, as a list like PATH.
func benchTexts() map[string][]byte {
	r := seededRand()
	fill := func(next func() string) []byte {
		var text []byte
		for len(text) < benchSize {
			text = append(text, next()...)
		}
		return text
	}
	random := func(n int) []byte {
		b := make([]byte, n)
		for i := range b {
			b[i] = byte(r.Uint32())
		}
		return b
	}
	root, _ := exec.Command("go", "env", "GOROOT").Output()
	sources, _ := filepath.Glob(filepath.Join(strings.TrimSpace(string(root)), "src", "[gno]*", "*", "*.go"))
	texts := map[string][]byte{
		"go": fill(func() string {
			data, _ := os.ReadFile(sources[r.IntN(len(sources))])
			return string(data)
		}),
		"log": fill(func() string {
			return fmt.Sprintf("2026-01-02T03:04:%02dZ INFO request_id=%x path=/v1/items/%d status=200 auth=ok took=%dms\n", r.IntN(60), random(8), r.IntN(1e6), r.IntN(900))
		}),
		"lock": fill(func() string {
			return fmt.Sprintf("  \"node_modules/p%d\": {\n    \"resolved\": \"https://example.com/p/-/p-1.0.0.tgz\",\n    \"integrity\": \"sha512-%s\"\n  },\n",
				r.IntN(1e4), base64.StdEncoding.EncodeToString(random(64)))
		}),
		"chinese": fill(func() string { return string(rune(0x4e00 + r.IntN(0x5000))) }),
		"base64":  []byte(base64.StdEncoding.EncodeToString(random(benchSize / 4 * 3))),
		"secrets": fill(func() (text string) {
			for _, sample := range scantest.All(r) {
				text += sample.Text + "\n"
			}
			return text
		}),
	}
	for _, unit := range []string{
		"ghp_short AKIA123 token = next() password: ${X} https://a:b/c ", "sk-", "-eyJ", "key=", "key_", `key="`, "key='\"", "token:a", "://a:", "://a:@",
		"-----BEGIN PRIVATE KEY-----", "-----END PRIVATE KEY----- ", `\`, `\u0061`, "bearer ", "pat", "password>", "@tcp(", "sig=",
	} {
		texts["near/"+strings.ReplaceAll(unit[:min(len(unit), 12)], "/", "|")] = bytes.Repeat([]byte(unit), benchSize/len(unit))
	}
	for _, path := range filepath.SplitList(os.Getenv("AGENTCTL_SCAN_TEXTS")) {
		data, _ := os.ReadFile(path)
		texts[filepath.Base(path)] = data[:min(len(data), benchSize)]
	}
	return texts
}

func eachText(b *testing.B, run func(b *testing.B, text []byte)) {
	texts := benchTexts()
	for _, name := range slices.Sorted(maps.Keys(texts)) {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(texts[name])))
			run(b, texts[name])
		})
	}
}

func BenchmarkCopy(b *testing.B) {
	s := newScanner(b, Options{})
	eachText(b, func(b *testing.B, text []byte) {
		for b.Loop() {
			_, _ = s.Copy(io.Discard, bytes.NewReader(text))
		}
	})
}

// BenchmarkRequest is all that the gateway asks of this package and rawjson for one request.
func BenchmarkRequest(b *testing.B) {
	for name, o := range map[string]Options{"recommended": {}, "strict": {Personal: true}} {
		b.Run(name, func(b *testing.B) {
			eachText(b, func(b *testing.B, text []byte) {
				var messages []map[string]string
				for chunk := range slices.Chunk(text, 2000) {
					messages = append(messages, map[string]string{"role": "user", "content": string(chunk)})
				}
				body, _ := json.Marshal(map[string][]map[string]string{"messages": messages})
				session := newScanner(b, o).NewSession(nil)
				session.Withhold("ProviderKey", scantest.Secret("AnthropicKey"))
				buf := make([]byte, 2*len(body))
				for b.Loop() {
					doc, _ := rawjson.Parse(body)
					session.RedactJSON(buf, doc, nil)
				}
			})
		})
	}
}
