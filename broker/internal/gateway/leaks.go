package gateway

import (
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
		findings = append(findings, x.leaksIn(text)...)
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
	return w.x.run.Secrets.StopLeaks(w.x.target.Host, searchingReader{r, &w.x.state.issued}, w.allow)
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
		if !w.allow(w.x.leaksIn(appendHeader(nil, req.Trailer, nil))) {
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
