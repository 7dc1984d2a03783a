package network

import (
	"net/netip"
	"strings"
	"testing"

	"golang.org/x/net/dns/dnsmessage"
	"pgregory.net/rapid"

	_ "agentctl/tests/support/seeded"
)

func query(name string, kind dnsmessage.Type) []byte {
	question := dnsmessage.Question{Name: dnsmessage.MustNewName(name + "."), Type: kind, Class: dnsmessage.ClassINET}
	packed, _ := (&dnsmessage.Message{Questions: []dnsmessage.Question{question}}).Pack()
	return packed
}

// lookUp returns the address in the reply, if it has one.
func lookUp(n *names, query []byte) (address netip.Addr, code dnsmessage.RCode) {
	var reply dnsmessage.Message
	if reply.Unpack(n.answer(query)) == nil && len(reply.Answers) == 1 {
		address = netip.AddrFrom4(reply.Answers[0].Body.(*dnsmessage.AResource).A)
	}
	return address, reply.RCode
}

func TestAnAddressLeadsBackToItsName(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		n := newNames("machine")
		for _, name := range rapid.SliceOf(rapid.StringMatching(`[a-cA-C]{1,2}\.(test|Example)`)).Draw(t, "names") {
			address, _ := lookUp(n, query(name, dnsmessage.TypeA))
			if got := n.host(address); got != strings.ToLower(name) || !madeUp.Contains(address) || address == ownAddress() {
				t.Fatalf("%s is at %v, which leads to %s", name, address, got)
			}
		}
	})
}

func TestOnlyWhatCanBeMadeUpIsAnswered(t *testing.T) {
	n := newNames("Machine")
	for _, c := range []struct {
		name    string
		kind    dnsmessage.Type
		code    dnsmessage.RCode
		address string
	}{
		{"machine", dnsmessage.TypeA, dnsmessage.RCodeSuccess, "127.0.0.1"},
		{"app.localhost", dnsmessage.TypeA, dnsmessage.RCodeSuccess, "127.0.0.1"},
		{"a.test", dnsmessage.TypeAAAA, dnsmessage.RCodeSuccess, "invalid IP"},
		{"a.test", dnsmessage.TypeTXT, dnsmessage.RCodeRefused, "invalid IP"},
		{"a.invalid", dnsmessage.TypeA, dnsmessage.RCodeNameError, "invalid IP"},
		{"a\r\nb.test", dnsmessage.TypeA, dnsmessage.RCodeNameError, "invalid IP"},
	} {
		if address, code := lookUp(n, query(c.name, c.kind)); code != c.code || address.String() != c.address {
			t.Errorf("%q, %v: got %v and %v, want %v and %s", c.name, c.kind, code, address, c.code, c.address)
		}
	}
}

func FuzzAnswer(f *testing.F) {
	f.Add(query("a.test", dnsmessage.TypeA))
	f.Fuzz(func(t *testing.T, query []byte) {
		n := newNames("machine")
		if address, _ := lookUp(n, query); address.IsValid() && strings.ContainsAny(n.host(address), " :/\r\n") {
			t.Errorf("%q would go into a request", n.host(address))
		}
	})
}
