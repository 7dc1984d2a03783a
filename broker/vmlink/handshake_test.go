package vmlink

import (
	"bytes"
	"crypto/ed25519"
	"encoding/hex"
	"io"
	"net"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"agentctl/broker/api"
	_ "agentctl/tests/support/seeded"
)

const port = 7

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

// answer serves one connection, and then yields the key that it admitted, or "".
func answer(t *testing.T, key ed25519.PrivateKey, port uint32) (net.Conn, <-chan string) {
	near, far, err := socketPair()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { near.Close() })
	admitted := make(chan string, 1)
	go func() {
		defer close(admitted)
		defer far.Close()
		_ = Answer(far, key, port, func(did string, _ Request) error { admitted <- did; return nil })
	}()
	return near, admitted
}

type recorder struct {
	net.Conn
	sent [][]byte
}

func (r *recorder) Write(p []byte) (int, error) {
	r.sent = append(r.sent, bytes.Clone(p))
	return r.Conn.Write(p)
}

func TestAnAnswerServesOnce(t *testing.T) {
	host, key := newKey(), newKey()
	conn, admitted := answer(t, host, port)
	first := &recorder{Conn: conn}
	if err := Open(first, key, DID(host), port, Request{Channel: AgentChannel}); err != nil || <-admitted != DID(key) {
		t.Fatalf("the first was refused: %v", err)
	}
	conn, admitted = answer(t, host, port)
	var reply line
	for _, sent := range first.sent {
		_, _ = conn.Write(sent)
		reply, _ = read(conn)
	}
	if !api.Is(errorOf(reply), api.Denied) || <-admitted != "" {
		t.Errorf("the replay got %+v", reply)
	}
}

func TestNamingAKeyIsNotHoldingIt(t *testing.T) {
	host, enrolled := newKey(), newKey()
	for name, proof := range map[string]func(offer line) line{
		"another key's signature": func(offer line) line {
			return line{DID: DID(enrolled), Signature: ed25519.Sign(newKey(), statement("machine", DID(host), port, "n", offer.Challenge))}
		},
		"one for another host": func(offer line) line {
			return line{DID: DID(enrolled), Signature: ed25519.Sign(enrolled, statement("machine", DID(newKey()), port, "n", offer.Challenge))}
		},
		"the host's own, sent back": func(offer line) line { return line{DID: DID(host), Signature: offer.Signature} },
		"none":                      func(line) line { return line{DID: DID(enrolled)} },
	} {
		conn, admitted := answer(t, host, port)
		offer, _ := exchange(conn, line{Version: api.Version, Nonce: "n"})
		if reply, _ := exchange(conn, proof(offer)); !api.Is(errorOf(reply), api.Denied) || <-admitted != "" {
			t.Errorf("%s: got %+v", name, reply)
		}
	}
}

func TestAMachineTellsAnImpostorNothing(t *testing.T) {
	host := newKey()
	impostor, _ := answer(t, newKey(), port)
	relayed, _ := answer(t, host, port+1) // the real host, reached through another user's port
	for _, conn := range []net.Conn{impostor, relayed} {
		r := &recorder{Conn: conn}
		if err := Open(r, newKey(), DID(host), port, Request{Capability: "secret"}); !api.Is(err, api.Denied) || len(r.sent) != 1 {
			t.Errorf("got %v after sending %q", err, r.sent)
		}
	}
}

func TestABadFirstLineIsRefusedByName(t *testing.T) {
	for sent, want := range map[string]string{
		strings.Repeat("x", MaxLine): "limit of 4096 bytes", "GET / HTTP/1.1\r\n": "not a JSON object",
		`{"version": 99}` + "\n": "not 99", `{"version": 1}` + "\n{}\n": "more was sent",
	} {
		conn, admitted := answer(t, newKey(), port)
		_, _ = io.WriteString(conn, sent)
		if reply, _ := read(conn); reply.Error == nil || !strings.Contains(reply.Error.Message, want) || <-admitted != "" {
			t.Errorf("%.30q: got %+v", sent, reply.Error)
		}
	}
}
