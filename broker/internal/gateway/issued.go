package gateway

import (
	"bytes"
	"io"
	"net/http"
	"strings"
	"sync"

	"agentctl/broker/action"
	"agentctl/broker/panics"
	"agentctl/broker/scan"
)

const (
	// maxIssuingReply is the size up to which a reply is searched for tokens that the server issued.
	maxIssuingReply = 64 << 10
	// maxUnsearched is how much of such replies a run collects before they are searched anyway.
	maxUnsearched = 1 << 20
)

// issued holds the replies whose tokens are not yet trusted. Nearly all have none, so
// no download waits for the search: it is made when a request seems to leak.
type issued struct {
	searching sync.Mutex

	mu      sync.Mutex
	replies map[*issuedReader][]byte
	size    int
}

// An issuedReader passes a reply on, and notes its beginning before the client can have seen it.
type issuedReader struct {
	io.ReadCloser
	issued  *issued
	secrets *scan.Session
	host    string
	decode  decoder
	seen    []byte
}

// learnIssuedBody watches a reply that is small enough to be a login's.
func (x *exchange) learnIssuedBody(resp *http.Response) {
	kind := resp.Header.Get("Content-Type")
	decode, err := contentDecoder(resp.Header)
	textual := kind == "" || strings.HasPrefix(kind, "text/") || strings.Contains(kind, "json") ||
		strings.Contains(kind, "xml") || strings.Contains(kind, "form")
	if err == nil && textual && resp.ContentLength != 0 && resp.ContentLength <= maxIssuingReply {
		resp.Body = &issuedReader{
			ReadCloser: resp.Body, issued: &x.state.issued, secrets: x.run.Secrets, host: x.target.Host, decode: decode,
		}
	}
}

func (r *issuedReader) Read(p []byte) (int, error) {
	n, err := r.ReadCloser.Read(p)
	if n > 0 && len(r.seen)+n <= maxIssuingReply {
		r.seen = append(r.seen, p[:n]...)
		r.issued.add(r)
	}
	return n, err
}

func (i *issued) add(r *issuedReader) {
	i.mu.Lock()
	if i.replies == nil {
		i.replies = map[*issuedReader][]byte{}
	}
	before := i.size
	i.size += len(r.seen) - len(i.replies[r])
	i.replies[r] = r.seen
	size := i.size
	i.mu.Unlock()
	switch {
	case size >= 2*maxUnsearched: // the search is falling behind
		i.search()
	case size >= maxUnsearched && before < maxUnsearched:
		go panics.Catch(func() error { i.search(); return nil }) //nolint:errcheck // its tokens then stay untrusted
	}
}

// search returns once the tokens of every reply so far are trusted.
func (i *issued) search() {
	i.searching.Lock()
	defer i.searching.Unlock()
	i.mu.Lock()
	replies := i.replies
	i.replies, i.size = nil, 0
	i.mu.Unlock()
	for r, text := range replies {
		if r.decode != nil {
			plain, err := r.decode(bytes.NewReader(text))
			if err != nil {
				continue
			}
			text, _ = io.ReadAll(io.LimitReader(plain, maxIssuingReply))
		}
		r.secrets.TrustFound(r.host, text)
	}
}

// leaksIn returns the secrets in text that the target is not trusted with, and did not issue.
func (x *exchange) leaksIn(text []byte) []action.Finding {
	if len(x.run.Secrets.Leaks(x.target.Host, text)) == 0 {
		return nil
	}
	x.state.issued.search()
	return x.run.Secrets.Leaks(x.target.Host, text)
}

// A searchingReader is for a stream, which cannot be scanned a second time.
type searchingReader struct {
	source io.Reader
	issued *issued
}

func (r searchingReader) Read(p []byte) (int, error) {
	n, err := r.source.Read(p)
	r.issued.search()
	return n, err
}
