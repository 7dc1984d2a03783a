// Package scantest makes up secrets at run time, so that no test or demo has to
// commit one. They have the right form, and open nothing.
package scantest

import (
	"encoding/base64"
	"encoding/pem"
	"math/rand/v2"
	"slices"
	"strings"

	"agentctl/broker/scan/internal/formats"
)

// A Sample is a made-up secret.
type Sample struct {
	Kind string
	// Secret is what gets redacted.
	Secret string
	// Text is Secret with any surroundings that it needs to be recognised.
	Text string
}

// Secret returns a new text that holds one secret of the kind, such as
// "GitHubToken", "AnthropicKey", "AWSAccessKey" or "PrivateKey". For those, and
// all kinds that are known by form alone, it is the bare secret. It panics if
// there is no such kind.
func Secret(kind string) string {
	all := All(rand.New(rand.NewPCG(rand.Uint64(), rand.Uint64())))
	return all[slices.IndexFunc(all, func(s Sample) bool { return s.Kind == kind })].Text
}

// All returns a sample of every form of every kind of credential.
func All(r *rand.Rand) []Sample {
	key := make([]byte, 600+r.IntN(600))
	for i := range key {
		key[i] = byte(r.Uint32())
	}
	block := strings.TrimSpace(string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	within := func(kind, before, secret, after string) Sample { return Sample{kind, secret, before + secret + after} }
	samples := []Sample{
		within("PrivateKey", "", block, ""),
		within("AWSSecretKey", "AWS_SECRET_ACCESS_KEY=", expand(r, `[0-9A-Za-z]{40}`), ""),
		within("DatabaseURL", "postgres://app:", expand(r, `[0-9A-Za-z]{20}`), "@db.example.com/app"),
		within("URLPassword", "https://ci:", expand(r, `[0-9A-Za-z]{20}`), "@git.example.com/app"),
		within("BearerToken", "Authorization: Bearer ", expand(r, `[0-9A-Za-z]{36}`), ""),
		within("BasicAuth", "Authorization: Basic ",
			base64.StdEncoding.EncodeToString([]byte(expand(r, `ci:[0-9A-Za-z]{20}`))), ""),
		within("Password", "DB_PASSWORD=", expand(r, `[0-9A-Za-z]{20}`), ""),
		within("Secret", "SESSION_SECRET=", expand(r, `[0-9a-f]{48}`), ""),
	}
	for _, f := range formats.All {
		for mark := range strings.FieldsSeq(f.Marks) {
			if body := expand(r, f.Body); f.Flags&formats.Label != 0 {
				samples = append(samples, within(f.Kind, mark, body, ""))
			} else {
				samples = append(samples, within(f.Kind, "", expand(r, f.Lead)+mark+body, ""))
			}
		}
	}
	return samples
}

// expand returns a text that matches a pattern of the table. Where a class has
// letters or digits it uses only those, so that the text needs no quoting in a
// shell, a URL or JSON. Every third is a digit, so that it never reads as words.
func expand(r *rand.Rand, pattern string) string {
	var text []byte
	for _, step := range formats.Steps(pattern) {
		var all, digits []byte
		for c := range byte(128) {
			if !step.Has[c] {
				continue
			}
			if c >= '0' && c <= '9' {
				digits = append(digits, c)
			} else if c|0x20 >= 'a' && c|0x20 <= 'z' {
				all = append(all, c)
			}
		}
		if len(all) == 0 {
			all = digits
		}
		if len(all) == 0 {
			all = []byte{byte(slices.Index(step.Has[:], true))}
		}
		count := step.Min
		if len(all) > 1 {
			count = min(step.Max, step.Min+6)
		}
		for i := range count {
			from := all
			if i%3 == 1 && len(digits) > 0 {
				from = digits
			}
			text = append(text, from[r.IntN(len(from))])
		}
	}
	return string(text)
}
