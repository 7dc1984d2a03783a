package main

import (
	"context"
	"crypto/tls"
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"path/filepath"
	"strings"
	"sync"
)

// plainCommand serves the floor: CONNECT, TLS termination and a stock
// httputil.ReverseProxy, with no inspection and no logging.
func plainCommand(fs *flag.FlagSet, args []string) error {
	dir := fs.String("dir", ".", "`directory` holding the mock's ca.pem and ca.key")
	mockPort := fs.Int("mock", 0, "the mock's loopback `port`")
	_ = fs.Parse(args)
	down, err := serverTLS(*dir)
	if err != nil {
		return err
	}
	down.NextProtos = []string{"h2", "http/1.1"}
	up, err := clientTLS(filepath.Join(*dir, "ca.pem"))
	if err != nil {
		return err
	}
	l, err := listen(0)
	if err != nil {
		return err
	}
	dialMock := func(context.Context, string, string) (net.Conn, error) {
		return net.Dial("tcp", fmt.Sprint("127.0.0.1:", *mockPort))
	}
	proxy := &httputil.ReverseProxy{
		Rewrite:    func(r *httputil.ProxyRequest) { r.Out.URL.Scheme, r.Out.URL.Host = "https", r.In.Host },
		Transport:  &http.Transport{DialContext: dialMock, TLSClientConfig: up, MaxIdleConnsPerHost: 64, DisableCompression: true},
		BufferPool: new(copyBuffers),
	}
	tunnels := tunnelListener{l, make(chan net.Conn)}
	relay := func(w http.ResponseWriter, r *http.Request) {
		// Otherwise the first flush of a fast reply closes the request body
		// under the transport, which then drops the upstream connection.
		_ = http.NewResponseController(w).EnableFullDuplex()
		proxy.ServeHTTP(w, r)
	}
	go http.Serve(tunnels, http.HandlerFunc(relay)) //nolint:errcheck // it ends with what it serves
	return http.Serve(l, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodConnect {
			r.Host, r.URL.Path = baseHost, strings.TrimPrefix(r.URL.Path, "/anthropic")
			relay(w, r)
			return
		}
		conn, _, err := http.NewResponseController(w).Hijack()
		if err != nil {
			return
		}
		_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\n\r\n")
		tunnels.conns <- tls.Server(conn, down)
	}))
}

// tunnelListener hands hijacked connections to a second HTTP server.
type tunnelListener struct {
	net.Listener
	conns chan net.Conn
}

func (l tunnelListener) Accept() (net.Conn, error) { return <-l.conns, nil }

type copyBuffer [32 << 10]byte

// copyBuffers is an httputil.BufferPool.
type copyBuffers struct{ pool sync.Pool }

func (c *copyBuffers) Get() []byte {
	if b, ok := c.pool.Get().(*copyBuffer); ok {
		return b[:]
	}
	return new(copyBuffer)[:]
}

func (c *copyBuffers) Put(b []byte) { c.pool.Put((*copyBuffer)(b)) }
