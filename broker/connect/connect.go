// Package connect is the client's side of HTTP's CONNECT, for the gateway's own
// parent proxy and for the CLI's way through the gateway.
package connect

import (
	"bufio"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
)

const (
	maxReply  = 64 << 10
	maxReason = 4 << 10
)

// A RefusedError is a proxy's refusal. Reason is the proxy's own text.
type RefusedError struct {
	Target string
	Status int
	Reason string
}

func (e *RefusedError) Error() string {
	return fmt.Sprintf("refused %s with status %d", e.Target, e.Status)
}

// Ask has the proxy at the other end of conn join it to target, as user if that
// is not nil. It reads nothing past the proxy's reply, which is the tunnel's.
func Ask(conn io.ReadWriter, target string, user *url.Userinfo) error {
	req := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: target}, Host: target, Header: http.Header{}}
	if user != nil {
		password, _ := user.Password()
		pair := user.Username() + ":" + password
		req.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(pair)))
	}
	if err := req.Write(conn); err != nil {
		return err
	}
	in := bufio.NewReader(byteReader{io.LimitReader(conn, maxReply)})
	resp, err := http.ReadResponse(in, req) //nolint:bodyclose // the body is the tunnel
	if err != nil || resp.StatusCode/100 == 2 {
		return err
	}
	// A reason of unknown length would last for as long as the proxy stays on the line.
	reason, _ := io.ReadAll(io.LimitReader(resp.Body, min(resp.ContentLength, maxReason)))
	return &RefusedError{Target: target, Status: resp.StatusCode, Reason: strings.TrimSpace(string(reason))}
}

type byteReader struct{ io.Reader }

func (r byteReader) Read(p []byte) (int, error) { return r.Reader.Read(p[:min(len(p), 1)]) }
