package gateway

import (
	"compress/gzip"
	"compress/zlib"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/zstd"
)

const (
	maxEncodings  = 2 // layers of compression on one body
	maxZstdWindow = 8 << 20
)

type decoder func(io.Reader) (io.Reader, error)

// decoderFor returns nil for an encoding that the gateway cannot read.
func decoderFor(encoding string) decoder {
	switch encoding {
	case "gzip", "x-gzip":
		return func(r io.Reader) (io.Reader, error) { return gzip.NewReader(r) }
	case "deflate":
		return func(r io.Reader) (io.Reader, error) { return zlib.NewReader(r) }
	case "br":
		return func(r io.Reader) (io.Reader, error) { return brotli.NewReader(r), nil }
	case "zstd":
		// With one worker it starts no goroutine, and needs no Close.
		return func(r io.Reader) (io.Reader, error) {
			return zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow),
				zstd.WithDecoderMaxMemory(maxBody))
		}
	}
	return nil
}

// tokens returns the items of a comma-separated header, in lower case.
func tokens(h http.Header, name string) []string {
	var items []string
	for _, line := range h[name] {
		for item := range strings.SplitSeq(strings.ToLower(line), ",") {
			item = strings.TrimSpace(item)
			if item != "" {
				items = append(items, item)
			}
		}
	}
	return items
}

// contentDecoder returns what undoes a message's Content-Encoding, or nil if it has none.
func contentDecoder(h http.Header) (decoder, error) {
	layers := slices.DeleteFunc(tokens(h, "Content-Encoding"), func(e string) bool { return e == "identity" })
	switch {
	case len(layers) == 0:
		return nil, nil
	case len(layers) > maxEncodings:
		return nil, fmt.Errorf("the body has more than %d content encodings", maxEncodings)
	case slices.ContainsFunc(layers, func(e string) bool { return decoderFor(e) == nil }):
		return nil, fmt.Errorf("the content encoding %.40q is not gzip, deflate, br or zstd", strings.Join(layers, ", "))
	}
	return func(r io.Reader) (_ io.Reader, err error) {
		for _, e := range slices.Backward(layers) {
			if r, err = decoderFor(e)(r); err != nil {
				return nil, err
			}
		}
		return r, nil
	}, nil
}

// acceptReadable narrows Accept-Encoding to what the gateway can read.
func acceptReadable(h http.Header) {
	offered := tokens(h, "Accept-Encoding")
	readable := slices.DeleteFunc(slices.Clone(offered), func(item string) bool {
		name, _, _ := strings.Cut(item, ";")
		return name != "identity" && decoderFor(strings.TrimSpace(name)) == nil
	})
	if len(readable) < len(offered) {
		h.Set("Accept-Encoding", strings.Join(append(readable, "identity"), ", "))
	}
}

// readCloser joins a reader to the closer of what it reads from.
type readCloser struct {
	io.Reader
	io.Closer
}

// lazyReader opens its source at the first Read. A decoder reads as it is made,
// and a reply's headers must not wait for its first byte.
type lazyReader struct {
	open func() (io.Reader, error)
	r    io.Reader
	err  error
}

func (l *lazyReader) Read(p []byte) (int, error) {
	if l.r == nil && l.err == nil {
		l.r, l.err = l.open()
	}
	if l.err != nil {
		return 0, l.err
	}
	return l.r.Read(p)
}

// decodeReply replaces a compressed reply's body with the plain one, of unknown length.
func (x *exchange) decodeReply(resp *http.Response) error {
	if resp.Body == http.NoBody || x.req.Method == http.MethodHead {
		return nil
	}
	decode, err := contentDecoder(resp.Header)
	if decode == nil {
		return err
	}
	raw := resp.Body
	resp.Body = readCloser{&lazyReader{open: func() (io.Reader, error) { return decode(raw) }}, raw}
	resp.ContentLength = -1
	resp.Header.Del("Content-Encoding")
	resp.Header.Del("Content-Length")
	return nil
}
