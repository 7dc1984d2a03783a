package rpc

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/sync/semaphore"
	"pgregory.net/rapid"

	_ "agentctl/tests/support/seeded"
)

func socketPair(t testing.TB) (a, b net.Conn) {
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err != nil {
		t.Fatal(err)
	}
	open := func(fd int) net.Conn {
		file := os.NewFile(uintptr(fd), "pair")
		defer file.Close()
		conn, err := net.FileConn(file)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { conn.Close() })
		return conn
	}
	return open(fds[0]), open(fds[1])
}

// serving returns the raw other end of a Conn whose "size" method gives the
// length of its parameters, and whose "read" method reads its first file.
func serving(t testing.TB, options Options) (net.Conn, *Conn) {
	near, far := socketPair(t)
	server := New(t.Context(), far, options)
	server.Handle("size", func(_ context.Context, req *Request) (jsontext.Value, error) { return Marshal(len(req.Params)) })
	server.Handle("read", func(_ context.Context, req *Request) (jsontext.Value, error) { return io.ReadAll(req.Files[0]) })
	server.Handle("wait", func(ctx context.Context, _ *Request) (jsontext.Value, error) { <-ctx.Done(); return Marshal(0) })
	go server.Serve()
	return near, server
}

func sizeRequest(total int) string {
	const head, tail = `{"jsonrpc":"2.0","id":1,"method":"size","params":"`, `"}`
	return head + strings.Repeat("a", total-len(head)-len(tail)) + tail + "\n"
}

func exchange(conn net.Conn, request string) string {
	go io.WriteString(conn, request) //nolint:errcheck // a refusal may close the connection first
	reply, _ := bufio.NewReader(conn).ReadString('\n')
	return reply
}

func TestDescriptorsArriveWithTheirRequest(t *testing.T) {
	near, _ := serving(t, Options{})
	client := New(t.Context(), near, Options{})
	go client.Serve()
	for i := range 20 {
		r, w, _ := os.Pipe()
		_, _ = w.WriteString(strconv.Itoa(i))
		w.Close()
		_ = client.Notify("size", jsontext.Value("1"))
		got, err := client.Call(t.Context(), "read", nil, []*os.File{r})
		r.Close()
		if err != nil || string(got) != strconv.Itoa(i) {
			t.Fatalf("call %d read %s, %v", i, got, err)
		}
	}
}

func TestAMessageAtTheLimitIsServedAndOnePastItIsRefused(t *testing.T) {
	memory := semaphore.NewWeighted(2 * MaxMessage)
	near, _ := serving(t, Options{Memory: memory})
	if reply := exchange(near, sizeRequest(MaxMessage)); !strings.Contains(reply, `"result"`) {
		t.Errorf("at the limit: %s", reply)
	}
	if reply := exchange(near, sizeRequest(MaxMessage+1)); !strings.Contains(reply, "limit of 16 MiB") {
		t.Errorf("past the limit: %s", reply)
	}
	if err := memory.Acquire(t.Context(), 2*MaxMessage); err != nil {
		t.Errorf("memory was not given back: %v", err)
	}
}

func TestLargeMessagesShareAMemoryBound(t *testing.T) {
	near, _ := serving(t, Options{Memory: semaphore.NewWeighted(1 << 20)})
	if reply := exchange(near, sizeRequest(4<<20)); !strings.Contains(reply, errMemory.Message) {
		t.Errorf("reply: %s", reply)
	}
}

func TestAMalformedLineIsAnsweredAndEndsTheConnection(t *testing.T) {
	for _, bad := range []string{"nonsense", "[]", `{"jsonrpc":"1.0","method":"size"}`, `{"jsonrpc":"2.0"}`, `{"jsonrpc":"2.0","id":1,"method":"read","files":1}`} {
		near, server := serving(t, Options{})
		if reply := exchange(near, bad+"\n"); !strings.Contains(reply, `"id":null,"error"`) {
			t.Errorf("%s: %s", bad, reply)
		}
		<-server.Context().Done()
	}
}

func TestAClientThatClosesItsSendingSideStillGetsItsAnswer(t *testing.T) {
	near, _ := serving(t, Options{})
	_, _ = io.WriteString(near, `{"jsonrpc":"2.0","id":"x","method":"wait"}`+"\r\n")
	_ = near.(*net.UnixConn).CloseWrite()
	if reply, _ := io.ReadAll(near); string(reply) != `{"jsonrpc":"2.0","id":"x","result":0}`+"\n" {
		t.Errorf("reply: %s", reply)
	}
}

func TestRequestsInFlightAreBounded(t *testing.T) {
	near, _ := serving(t, Options{})
	flood := strings.Repeat(`{"jsonrpc":"2.0","id":1,"method":"wait"}`+"\n", MaxInFlight+1)
	if reply := exchange(near, flood); !strings.Contains(reply, errBusy.Message) {
		t.Errorf("reply: %s", reply)
	}
}

func TestACallFailsWhenItsConnectionEnds(t *testing.T) {
	near, far := socketPair(t)
	client := New(t.Context(), near, Options{})
	go client.Serve()
	go func() {
		_, _ = bufio.NewReader(far).ReadString('\n')
		far.Close()
	}()
	if _, err := client.Call(t.Context(), "size", nil, nil); !errors.Is(err, ErrClosed) {
		t.Errorf("error: %v", err)
	}
}

// chunked is a connection that delivers its data in pieces of the given sizes.
type chunked struct {
	net.Conn
	data  []byte
	sizes []int
}

func (c *chunked) Read(p []byte) (int, error) {
	if len(c.data) == 0 {
		return 0, io.EOF
	}
	n := copy(p[:min(len(p), c.sizes[len(c.data)%len(c.sizes)])], c.data)
	c.data = c.data[n:]
	return n, nil
}

func rejoin(data []byte, sizes []int) []byte {
	in, joined := &reader{conn: &chunked{data: data, sizes: sizes}}, []byte{}
	for l, err := in.next(); err == nil; l, err = in.next() {
		joined = append(append(joined, l.text...), '\n')
	}
	return joined
}

func TestLinesDoNotDependOnHowTheyArrive(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var data []byte
		for i, n := range rapid.SliceOfN(rapid.IntRange(0, 2*freeBytes), 0, 6).Draw(t, "lengths") {
			data = append(append(data, bytes.Repeat([]byte{'a' + byte(i)}, n)...), '\n')
		}
		if !bytes.Equal(rejoin(data, rapid.SliceOfN(rapid.IntRange(1, 3*freeBytes), 1, 4).Draw(t, "sizes")), data) {
			t.Fatal("the lines differ")
		}
	})
}

func FuzzMessages(f *testing.F) {
	f.Add([]byte(sizeRequest(80)+`{"jsonrpc":"2.0","id":null,"error":{"code":1,"message":"x"}}`+"\n"), 7)
	f.Fuzz(func(t *testing.T, data []byte, size int) {
		whole := data[:bytes.LastIndexByte(data, '\n')+1]
		if !bytes.Equal(rejoin(data, []int{1 + size&0xff}), whole) {
			t.Fatal("the lines differ")
		}
		for text := range bytes.Lines(whole) {
			m, fault := parse(text)
			if fault != nil {
				continue
			}
			again, err := Marshal(&m)
			if _, fault := parse(again); err != nil || fault != nil || bytes.ContainsRune(again, '\n') {
				t.Fatalf("%q does not encode as one valid line: %q, %v", text, again, err)
			}
		}
	})
}
