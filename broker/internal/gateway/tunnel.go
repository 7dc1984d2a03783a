package gateway

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"slices"
	"time"

	"agentctl/broker/action"
	"agentctl/broker/gitwire"
	"agentctl/broker/panics"
)

const sshBanner = "SSH-"

// A protocol is what a tunnel may carry.
type protocol int

const (
	anyProtocol protocol = iota // the operator marked the host as tunnelled
	rawProtocol                 // anything that the gateway could not have inspected
	sshProtocol
)

// tunnel decides the connection, and relays its bytes unread. It gives the
// connection back if a raw route's silent client turns out to speak TLS or HTTP.
func (x *exchange) tunnel(p protocol) (inspect bool, err error) {
	if x.vendor != "" || x.rehearsed() {
		return false, x.refuse(http.StatusForbidden, x.target.Host+" is reached only by requests that can be inspected")
	}
	if err := x.decideTunnel(p); err != nil {
		return false, err
	}
	upstream, err := x.network.Dial(x.req.Context(), x.target)
	if err != nil {
		return false, x.unreachable(err)
	}
	defer upstream.Close()
	defer context.AfterFunc(x.run.Context(), func() { upstream.Close() })()
	x.establish()
	if p == sshProtocol {
		if err := x.relayBanner(upstream); err != nil {
			return false, err
		}
	}

	returned := make(chan struct{})
	go func() {
		defer close(returned)
		// ErrClosed is this side's own doing, and then the client is not done with.
		if err := x.relayServer(p, upstream); !errors.Is(err, net.ErrClosed) {
			closeWrite(x.conn.Conn)
		}
	}()
	inspect, err = x.relayClient(p, upstream)
	if inspect || err != nil {
		upstream.Close()
	}
	<-returned
	return inspect, err
}

func (x *exchange) decideTunnel(p protocol) error {
	x.part.Command, x.unmeasured = x.target.String(), true
	x.mark(action.Tunnelled)
	if p == sshProtocol {
		x.mayPush()
	}
	return x.decide()
}

// mayPush makes a tunnel stand for a push of any ref, since nothing can read which it carries.
func (j *judgement) mayPush() {
	push := j.part
	push.Ref, push.Repository, push.Command = "*", j.part.Command, "git push "+j.part.Command
	push.Marks = append(slices.Clone(push.Marks), action.ChangesRemote)
	push.Evidence = "a connection to " + j.part.Command + " that cannot be read, and could push any ref"
	j.hosted = []action.Part{push}
}

// decidePossiblePush is for a tunnel that turns out to be one that git could use.
func (x *exchange) decidePossiblePush() error {
	j := x.next()
	j.unmeasured = true
	j.mayPush()
	return x.ask(j, x.text())
}

// relayServer copies to the client. SSH gets nowhere until the server's greeting has passed.
func (x *exchange) relayServer(p protocol, upstream net.Conn) error {
	if p != sshProtocol {
		greeting := make([]byte, 512)
		n, _ := upstream.Read(greeting) // an error comes again with the next Read
		if bytes.HasPrefix(greeting[:n], []byte(sshBanner)) {
			if err := panics.Catch(x.decidePossiblePush); err != nil {
				return errors.Join(err, x.conn.Conn.Close())
			}
		}
		if _, err := x.conn.Conn.Write(greeting[:n]); err != nil {
			return err
		}
	}
	_, err := io.Copy(x.conn.Conn, upstream)
	return err
}

// relayBanner has the server show that it speaks SSH before it is sent anything.
func (x *exchange) relayBanner(upstream net.Conn) error {
	_ = upstream.SetReadDeadline(time.Now().Add(handshakeTimeout))
	defer upstream.SetReadDeadline(time.Time{}) //nolint:errcheck // nothing is left to do if it fails
	banner := make([]byte, len(sshBanner))
	if _, err := io.ReadFull(upstream, banner); err != nil || string(banner) != sshBanner {
		return x.refuse(http.StatusForbidden, x.target.String()+` is not an SSH server; to relay another protocol, add it to "tunnel" in config.json`)
	}
	_, err := x.conn.Write(banner)
	return err
}

func (x *exchange) relayClient(p protocol, upstream net.Conn) (inspect bool, err error) {
	first, _ := x.conn.peek(0)
	switch {
	case p == rawProtocol && x.mustInspect(first):
		return true, nil
	case gitwire.MayBeginPush(first):
		if err := x.decidePossiblePush(); err != nil {
			return false, err
		}
	case isTLS(first) && !x.sharedPort:
		name, err := x.conn.peekServerName()
		if err != nil {
			return false, malformed(err)
		}
		if err := checkServerName(name, x.target); err != nil {
			return false, err
		}
	}
	// Copying between the bare connections lets the kernel do it.
	if _, err := io.Copy(upstream, io.MultiReader(bytes.NewReader(x.conn.unread), x.conn.Conn)); err != nil {
		upstream.Close()
		return false, nil
	}
	closeWrite(upstream)
	return false, nil
}

// peekServerName reads a TLS ClientHello without consuming it.
func (c *clientConn) peekServerName() (name string, err error) {
	var seen bytes.Buffer
	found := errors.New("found")
	err = tls.Server(eavesdropper{c, io.TeeReader(c, &seen)}, &tls.Config{
		GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
			name = hello.ServerName
			return nil, found
		},
	}).Handshake()
	c.unread = append(seen.Bytes(), c.unread...)
	if errors.Is(err, found) {
		return name, nil
	}
	return "", err
}

// An eavesdropper reads a connection and never answers.
type eavesdropper struct {
	net.Conn
	r io.Reader
}

func (e eavesdropper) Read(p []byte) (int, error) { return e.r.Read(p) }
func (e eavesdropper) Write([]byte) (int, error)  { return 0, io.ErrClosedPipe }
