package scan

import (
	"bytes"
	"encoding/json"
	"io"
	"maps"
	"os"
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
	texts := map[string][]byte{}
	for _, text := range scantest.Texts {
		texts[text.Name] = text.Make(benchSize)
	}
	for _, unit := range []string{
		"ghp_short AKIA123 token = next() password: ${X} https://a:b/c ", "sk-", "-eyJ", "key=", "key_", `key="`, "key='\"", "token:a", "://a:", "://a:@",
		"-----BEGIN PRIVATE KEY-----", "-----END PRIVATE KEY----- ", `\`, `\u0061`, "bearer ", "pat", "password>", "@tcp(", "sig=",
		"kind: Secret\n", ".auth({", " on >a",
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
			_, _ = s.NewSession(nil).Copy(io.Discard, bytes.NewReader(text))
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
				for b.Loop() {
					doc, _ := rawjson.Parse(body)
					session.RedactJSON(doc, nil)
				}
			})
		})
	}
}
