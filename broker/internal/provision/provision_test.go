package provision

import (
	"archive/tar"
	"bytes"
	"crypto/rand"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"agentctl/broker/api"
	"agentctl/broker/audit"
	"agentctl/broker/config"
	"agentctl/broker/internal/vault"
	"agentctl/platform/dirs"
	"agentctl/tests/support/chain"
	"agentctl/tests/support/rig"
	_ "agentctl/tests/support/seeded"
)

// user returns a per-user broker's files, with a chain in several pieces.
func user(t *testing.T) dirs.Layout {
	layout := dirs.Under(t.TempDir())
	_, err := chain.Write(layout, 10, 4, chain.Workday)
	rig.Must(t, err)
	return layout
}

func handOver(t *testing.T, layout dirs.Layout, passphrase string) *bytes.Buffer {
	var stream bytes.Buffer
	rig.Must(t, HandOver(&stream, layout, nil, passphrase))
	return &stream
}

func TestEverythingIsCarriedOverAndNoKeyStaysBehind(t *testing.T) {
	from, to, passphrase, value := user(t), dirs.Under(t.TempDir()), rand.Text(), rand.Text()
	v := vault.New(filepath.Join(from.State, vault.FileName), nil, func([]api.Secret, bool) {})
	rig.Must(t, v.SetPassphrase(passphrase))
	rig.Must(t, v.Set([]api.Secret{{SecretInfo: api.SecretInfo{Name: "TOKEN"}, Value: value}}))
	server := httptest.NewTLSServer(nil)
	server.Close()
	ca, rules := filepath.Join(from.State, "ca.pem"), `[{"match": {"command": "date"}, "decision": "deny"}]`
	rig.Must(t, errors.Join(
		os.WriteFile(ca, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600),
		os.WriteFile(from.ConfigFile(), fmt.Appendf(nil, "{\"ca\": %q} // mine", ca), 0o600),
		os.WriteFile(from.PolicyFile(), []byte(rules), 0o600)))

	rig.Must(t, Create(to.State, passphrase, handOver(t, from, passphrase)))
	rig.Must(t, Retire(from))

	var secrets []api.Secret
	rig.Must(t, vault.New(filepath.Join(to.State, vault.FileName), nil, func(s []api.Secret, _ bool) { secrets = s }).Present(passphrase))
	if len(secrets) != 1 || secrets[0].Value != value {
		t.Errorf("the new vault has %d secrets, or the wrong one", len(secrets))
	}
	carried, err := audit.Open(audit.Dir{Layout: to})
	rig.Must(t, err)
	if result := carried.Verify(audit.Options{}); !result.Verified || result.Records != 11 {
		t.Errorf("want the 10 records and the enrolment's: %+v", result)
	}
	cfg, err := config.Watch(to.ConfigFile()).Get()
	if err != nil || !dirs.Within(to.State, string(cfg.CA)) {
		t.Errorf("the certificate file is still the user's to change: %+v, %v", cfg, err)
	}
	if got, _ := os.ReadFile(to.PolicyFile()); string(got) != rules {
		t.Errorf("the policy is %q", got)
	}
	for _, name := range []string{vault.FileName, "audit.key"} {
		if _, err := os.Stat(filepath.Join(from.State, name)); err == nil {
			t.Errorf("%s is still in the user's files", name)
		}
	}
}

func TestAnAlteredChainIsNotTakenOver(t *testing.T) {
	from := user(t)
	rig.Must(t, os.Remove(filepath.Join(from.AuditDir(), audit.FileName(2))))
	if err := Create(t.TempDir(), "phrase", handOver(t, from, "")); !api.Is(err, api.Unverified) {
		t.Errorf("got %v", err)
	}
}

func TestAHandOverThatIsCutShortIsRefused(t *testing.T) {
	stream := bytes.TrimRight(handOver(t, user(t), "").Bytes(), "\x00")
	layout := dirs.Under(t.TempDir())
	rapid.Check(t, func(t *rapid.T) {
		// Only where an entry ends does tar itself notice nothing.
		cut := 512 * rapid.IntRange(0, (len(stream)-1)/512).Draw(t, "blocks")
		if err := unpack(layout, tar.NewReader(bytes.NewReader(stream[:cut])), new(manifest)); err == nil {
			t.Fatalf("%d of %d bytes passed", cut, len(stream))
		}
	})
}

func TestAHandOverPlacesNothingButAChain(t *testing.T) {
	for _, name := range []string{"approvals.json", "gateway-ca.pem", "../enrolled", "audit/../vault.json", "/audit.key"} {
		var stream bytes.Buffer
		archive := tar.NewWriter(&stream)
		rig.Must(t, errors.Join(archive.WriteHeader(&tar.Header{Name: name}), archive.Close()))
		if err := Create(t.TempDir(), "phrase", &stream); err == nil || !strings.Contains(err.Error(), "no part of a chain") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
