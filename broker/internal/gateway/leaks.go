package gateway

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"

	"agentctl/broker/action"
	"agentctl/broker/internal/egress"
	"agentctl/broker/netaddr"
	"agentctl/broker/panics"
)

// maxIssuingReply is the size up to which a reply is searched for tokens that
// the server issued.
const maxIssuingReply = 64 << 10

// findLeaks marks a request whose URL, headers or held body has a secret that
// the host is not trusted with.
func (x *exchange) findLeaks() {
	x.run.Learned.Refresh()
	head := appendHeader([]byte(x.req.Method+" "+x.url()+"\n"), x.req.Header, nil)
	head = x.withoutSignatures(head)
	texts := [][]byte{head}
	if x.body != nil {
		texts = [][]byte{appendHeader(head, x.req.Trailer, nil), x.readable()}
	}
	var findings []action.Finding
	for _, text := range texts {
		findings = append(findings, x.run.Secrets.Leaks(x.target.Host, text)...)
	}
	x.leaks(findings)
}

// appendHeader writes a header out as lines of text.
func appendHeader(text []byte, h http.Header, except []string) []byte {
	text = slices.Grow(text, 64*len(h))
	for name, values := range h {
		if slices.Contains(except, name) {
			continue
		}
		for _, value := range values {
			text = append(append(append(append(text, name...), ": "...), value...), '\n')
		}
	}
	return text
}

// A leakWatch scans what streams out after the decision. A secret in it is a new
// action, decided before its first byte leaves.
type leakWatch struct {
	x       *exchange
	text    string
	refused chan error
}

func (x *exchange) watchLeaks() *leakWatch {
	return &leakWatch{x: x, text: x.text(), refused: make(chan error, 1)}
}

func (w *leakWatch) allow(findings []action.Finding) bool {
	if len(findings) == 0 {
		return true
	}
	j := w.x.next()
	j.leaks(findings)
	err := w.x.ask(j, w.text)
	if err != nil {
		select {
		case w.refused <- err:
		default:
		}
	}
	return err == nil
}

func (w *leakWatch) reader(r io.Reader) io.Reader {
	return w.x.run.Secrets.StopLeaks(w.x.target.Host, r, w.allow)
}

// cause returns the refusal that broke the stream, or else err.
func (w *leakWatch) cause(err error) error {
	select {
	case refused := <-w.refused:
		return refused
	default:
		return err
	}
}

// body watches a request's body, and then its trailers.
func (w *leakWatch) body(req *http.Request) io.ReadCloser {
	trailers := &lazyReader{open: func() (io.Reader, error) {
		if !w.allow(w.x.run.Secrets.Leaks(w.x.target.Host, appendHeader(nil, req.Trailer, nil))) {
			return nil, errors.New("a trailer holds a secret")
		}
		return http.NoBody, nil
	}}
	return io.NopCloser(panics.Reader(io.MultiReader(w.reader(req.Body), trailers))) // the transport reads it
}

// learnIssued trusts what a reply's headers hand the client: cookies, tokens,
// and the signed URL of a redirect.
func (x *exchange) learnIssued(resp *http.Response) {
	x.run.Secrets.TrustFound(x.target.Host, appendHeader(nil, resp.Header, nil))
	location := resp.Header.Get("Location")
	if location == "" {
		return
	}
	to, err := x.req.URL.Parse(location)
	if err != nil {
		return
	}
	target, err := netaddr.ParseTarget(to.Host, egress.UsualPort(to.Scheme))
	if err != nil {
		return
	}
	// A server that only repeats the request's query has not chosen this URL.
	if strings.Contains(netaddr.UnescapeQuery(x.req.URL.RawQuery), to.Host) {
		return
	}
	x.run.Secrets.TrustFound(target.Host, []byte(location))
	if x.part.Has(action.Fetches) && resp.StatusCode/100 == 3 {
		x.noteRedirect(to.Scheme+"://"+target.Authority(egress.UsualPort(to.Scheme))+to.RequestURI(), target.Host)
	}
}

// An issuedReader passes a reply on, and has the tokens in its beginning
// trusted before the client can have seen them.
type issuedReader struct {
	io.ReadCloser
	x      *exchange
	decode decoder
	seen   []byte
	reads  int
}

// learnIssuedBody watches a reply that is small enough to be a login's.
func (x *exchange) learnIssuedBody(resp *http.Response) {
	kind := resp.Header.Get("Content-Type")
	decode, err := contentDecoder(resp.Header)
	textual := kind == "" || strings.HasPrefix(kind, "text/") || strings.Contains(kind, "json") ||
		strings.Contains(kind, "xml") || strings.Contains(kind, "form")
	if err == nil && textual && resp.ContentLength != 0 && resp.ContentLength <= maxIssuingReply {
		resp.Body = &issuedReader{ReadCloser: resp.Body, x: x, decode: decode}
	}
}

func (r *issuedReader) Read(p []byte) (int, error) {
	const maxReads = 32 // each searches all that came before it again
	n, err := r.ReadCloser.Read(p)
	if n == 0 || len(r.seen)+n > maxIssuingReply || r.reads == maxReads {
		return n, err
	}
	r.seen, r.reads = append(r.seen, p[:n]...), r.reads+1
	text := r.seen
	if r.decode != nil {
		plain, failed := r.decode(bytes.NewReader(r.seen))
		if failed != nil {
			return n, err
		}
		text, _ = io.ReadAll(io.LimitReader(plain, maxIssuingReply))
	}
	r.x.run.Secrets.TrustFound(r.x.target.Host, text)
	return n, err
}
