package vmlink

import (
	"bytes"
	"crypto/ed25519"
	"crypto/tls"
	"encoding/hex"
	"io"
	"net"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"agentctl/broker/api"
	_ "agentctl/tests/support/seeded"
)

func newKey() ed25519.PrivateKey {
	_, key, _ := ed25519.GenerateKey(nil)
	return key
}

// The seed of zeros is the first test vector of the did:key specification.
func TestADIDIsSpelledAsOthersSpellIt(t *testing.T) {
	const want = "did:key:z6MkiTBz1ymuepAQ4HEHYSF1H8quG5GLVVQR3djdX3mDooWp"
	if got := DID(ed25519.NewKeyFromSeed(make([]byte, 32))); got != want {
		t.Errorf("got %s", got)
	}
	for _, bad := range []string{
		"", want[:len(want)-1], want + "1", want[:9] + "1" + want[9:], want[:20] + "0" + want[21:], want[:9] + "-" + want[10:], strings.ToUpper(want),
		strings.Replace(want, "z6Mk", "z6LS", 1), // an X25519 key
	} {
		if key, err := ParseDID(bad); err == nil {
			t.Errorf("%q was read as %s", bad, hex.EncodeToString(key))
		}
	}
}

func TestEveryKeySurvivesItsDID(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		key := rapid.SliceOfN(rapid.Byte(), 32, 32).Draw(t, "key")
		if got, err := ParseDID(didOf(key)); err != nil || !bytes.Equal(got, key) {
			t.Fatalf("got %x, %v", got, err)
		}
	})
}

func FuzzAKeyHasOneSpelling(f *testing.F) {
	f.Add(DID(newKey()))
	f.Fuzz(func(t *testing.T, did string) {
		if key, err := ParseDID(did); err == nil && didOf(key) != did {
			t.Errorf("%q is also %q", did, didOf(key))
		}
	})
}

// An outcome is what the host made of one connection.
type outcome struct {
	admitted string
	err      error
}

// answer serves one connection, and echoes what follows its handshake.
func answer(t *testing.T, key ed25519.PrivateKey) (net.Conn, <-chan outcome) {
	near, far, err := socketPair()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { near.Close() })
	done := make(chan outcome, 1)
	go func() {
		defer far.Close()
		var o outcome
		var secure net.Conn
		secure, o.err = Answer(far, key, func(did string, _ Request) error { o.admitted = did; return nil })
		done <- o
		if o.err == nil {
			_, _ = io.Copy(secure, secure)
		}
	}()
	return near, done
}

type recorder struct {
	net.Conn
	sent []byte
}

func (r *recorder) Write(p []byte) (int, error) {
	r.sent = append(r.sent, p...)
	return r.Conn.Write(p)
}

func TestAConnectionIsSealedAndServesOnce(t *testing.T) {
	host, key := newKey(), newKey()
	conn, done := answer(t, host)
	first := &recorder{Conn: conn}
	secure, err := Open(first, key, DID(host), Request{Channel: AgentChannel, Capability: "a capability"})
	if o := <-done; err != nil || o.admitted != DID(key) {
		t.Fatalf("got %v and %+v, want the machine's key admitted", err, o)
	}
	_, _ = io.WriteString(secure, "some traffic")
	CloseWrite(secure)
	if echo, err := io.ReadAll(secure); string(echo) != "some traffic" {
		t.Errorf("got %q and %v, want the traffic echoed after a half-close", echo, err)
	}
	if bytes.Contains(first.sent, []byte("a capability")) || bytes.Contains(first.sent, []byte("some traffic")) {
		t.Errorf("the wire had %q, want nothing in the clear", first.sent)
	}
	conn, done = answer(t, host)
	_, _ = conn.Write(first.sent)
	if o := <-done; !api.Is(o.err, api.Denied) || o.admitted != "" {
		t.Errorf("a replay got %+v, want it denied", o)
	}
}

func clientOf(t *testing.T, conn net.Conn, change func(*tls.Config)) *tls.Conn {
	config, err := configFor(newKey())
	if err != nil {
		t.Fatal(err)
	}
	config.InsecureSkipVerify = true
	change(config)
	return tls.Client(conn, config)
}

func TestOnlyAKeyProvedOverTLS13IsAdmitted(t *testing.T) {
	for name, change := range map[string]func(*tls.Config){
		"another key's certificate": func(c *tls.Config) { c.Certificates[0].PrivateKey = newKey() },
		"no certificate":            func(c *tls.Config) { c.Certificates = nil },
		"TLS 1.2":                   func(c *tls.Config) { c.MinVersion, c.MaxVersion = tls.VersionTLS12, tls.VersionTLS12 },
	} {
		conn, done := answer(t, newKey())
		_ = write(clientOf(t, conn, change), line{Version: api.Version})
		if o := <-done; !api.Is(o.err, api.Denied) || o.admitted != "" {
			t.Errorf("%s: got %+v, want it denied", name, o)
		}
	}
}

func TestAMachineTellsAnImpostorNothing(t *testing.T) {
	conn, done := answer(t, newKey())
	_, err := Open(conn, newKey(), DID(newKey()), Request{Capability: "secret"})
	if o := <-done; !api.Is(err, api.Denied) || o.admitted != "" {
		t.Errorf("got %v, and the impostor %+v; want a denial, and no key learnt", err, o)
	}
}

func TestAHostWithoutTLSIsNamed(t *testing.T) {
	near, far, err := socketPair()
	if err != nil {
		t.Fatal(err)
	}
	defer near.Close()
	defer far.Close()
	_ = write(far, line{Error: api.Errorf(api.Usage, "not a JSON object")})
	if _, err := Open(near, newKey(), DID(newKey()), Request{}); !api.Is(err, api.Incompatible) {
		t.Errorf("got %v, want the releases called incompatible", err)
	}
}

func TestABadRequestIsRefusedByName(t *testing.T) {
	for sent, want := range map[string]string{
		strings.Repeat("x", MaxLine): "limit of 4096 bytes", "GET / HTTP/1.1\r\n": "not a JSON object",
		`{"version": 99}` + "\n": "not 99", `{"version": 1}` + "\n{}\n": "more was sent",
	} {
		conn, done := answer(t, newKey())
		secure := clientOf(t, conn, func(*tls.Config) {})
		_, _ = io.WriteString(secure, sent)
		reply, _ := read(secure)
		if reply.Error == nil || !strings.Contains(reply.Error.Message, want) || (<-done).admitted != "" {
			t.Errorf("%.30q: got %+v, want %q", sent, reply.Error, want)
		}
	}
}
