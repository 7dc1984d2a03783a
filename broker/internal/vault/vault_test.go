package vault

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"agentctl/broker/api"
	"agentctl/platform/keystore"
)

func init() { workFactor = 2 }

type fakeStore struct {
	items           map[string]string
	exposed, locked bool
	gets            int
}

func newStore() *fakeStore         { return &fakeStore{items: map[string]string{}} }
func (*fakeStore) Name() string    { return "test keystore" }
func (s *fakeStore) Exposed() bool { return s.exposed }

var errStoreLocked = errors.New("the test keystore is locked")

func (s *fakeStore) Get(item string) (string, error) {
	s.gets++
	if s.locked {
		return "", errStoreLocked
	}
	if s.items[item] == "" {
		return "", keystore.ErrNotFound
	}
	return s.items[item], nil
}

func (s *fakeStore) Set(item, secret string) error {
	if s.locked {
		return errStoreLocked
	}
	s.items[item] = secret
	return nil
}

const phrase = "a phrase for tests"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantErr(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got error %v, want %v", err, want)
	}
}

func empty(t *testing.T, store Keystore) *Vault {
	return New(filepath.Join(t.TempDir(), "vault.json"), store, func([]api.Secret, bool) {})
}

func restart(v *Vault) *Vault { return New(v.path, v.store, v.changed) }

func secret(name string) api.Secret {
	return api.Secret{SecretInfo: api.SecretInfo{Name: name, SecretScope: api.SecretScope{Hosts: []string{"api.example.com"}}}, Value: rand.Text()}
}

// filled returns a vault under the passphrase that holds the secret TOKEN.
func filled(t *testing.T, store Keystore) (*Vault, api.Secret) {
	v, s := empty(t, store), secret("TOKEN")
	must(t, v.SetPassphrase(phrase))
	must(t, v.Set([]api.Secret{s}))
	return v, s
}

func wantSecret(t *testing.T, v *Vault, want api.Secret) {
	t.Helper()
	must(t, v.Ready())
	_, c, _ := v.load()
	if i, found := find(c.Secrets, want.Name); !found || !reflect.DeepEqual(c.Secrets[i], want) {
		t.Fatalf("got %+v, want %+v", c.Secrets, want)
	}
}

func onDisk(t *testing.T, v *Vault) []byte {
	data, err := os.ReadFile(v.path)
	must(t, err)
	return data
}

func TestPassphraseUnlocksAfterRestart(t *testing.T) {
	v, s := filled(t, nil)
	v = restart(v)
	wantErr(t, v.Ready(), ErrLocked)
	if index, _ := v.List(); len(index) != 1 || index[0].Name != s.Name {
		t.Fatalf("a locked vault lists %v", index)
	}
	for range 2 { // the second round meets the remembered verifier
		wantErr(t, v.Present(phrase+"x"), ErrWrongPassphrase)
		wantErr(t, v.Present(""), ErrWrongPassphrase)
		must(t, v.Present(phrase))
		wantSecret(t, v, s)
	}
}

func TestFileHoldsNeitherValueNorKey(t *testing.T) {
	v, s := filled(t, newStore())
	var f file
	must(t, json.Unmarshal(onDisk(t, v), &f))
	all := bytes.Join([][]byte{onDisk(t, v), f.KeyKeystore, f.KeyPassphrase, f.Sealed}, nil)
	for _, clear := range []string{s.Value, phrase, "AGE-SECRET-KEY"} {
		if bytes.Contains(all, []byte(clear)) {
			t.Errorf("the file holds %q", clear)
		}
	}
	if info, _ := os.Stat(v.path); info.Mode().Perm() != 0o600 {
		t.Errorf("mode is %v", info.Mode())
	}
}

func TestKeystoreOpensTheVaultUntilItIsLocked(t *testing.T) {
	v, s := empty(t, newStore()), secret("TOKEN")
	must(t, v.Set([]api.Secret{s}))
	if v.IsSet() {
		t.Fatal("a passphrase is set")
	}
	v = restart(v)
	wantSecret(t, v, s)
	v.Lock()
	v.TryKeystore()
	wantErr(t, v.Ready(), ErrLocked)
	must(t, v.Unlock())
	wantSecret(t, v, s)
}

func TestLockedKeystoreIsAskedOnceAndChangesNothing(t *testing.T) {
	store := newStore()
	v := empty(t, store)
	must(t, v.Set([]api.Secret{secret("TOKEN")}))
	before := onDisk(t, v)
	store.locked, v = true, restart(v)
	v.TryKeystore()
	v.TryKeystore()
	if store.gets != 1 {
		t.Errorf("the keystore was asked %d times", store.gets)
	}
	wantErr(t, v.Set([]api.Secret{secret("OTHER")}), errStoreLocked)
	wantErr(t, v.SetPassphrase(phrase), errStoreLocked)
	if !bytes.Equal(before, onDisk(t, v)) {
		t.Error("the file changed")
	}
}

func TestFirstSecretNeedsAPassphraseWithoutAFitKeystore(t *testing.T) {
	for _, store := range []Keystore{nil, &fakeStore{locked: true}, &fakeStore{exposed: true}} {
		wantErr(t, empty(t, store).Set([]api.Secret{secret("TOKEN")}), ErrNeedsPassphrase)
	}
}

func TestExposedKeystoreNeverSufficesAlone(t *testing.T) {
	store := newStore()
	store.exposed = true
	v, s := filled(t, store)
	must(t, v.SetPassphrase(phrase))
	v = restart(v)
	wantErr(t, v.Unlock(), ErrLocked)
	store.locked = true
	wantErr(t, v.Present(phrase), errStoreLocked)
	store.locked = false
	must(t, v.Present(phrase))
	wantSecret(t, v, s)
}

func TestChangingThePassphraseKeepsSecretsAndRetiresTheKey(t *testing.T) {
	v, s := filled(t, newStore())
	oldKey := v.key
	must(t, v.SetPassphrase("another phrase"))
	wantErr(t, v.Present(phrase), ErrWrongPassphrase)
	wantSecret(t, restart(v), s) // through the keystore
	v = New(v.path, nil, v.changed)
	must(t, v.Present("another phrase"))
	wantSecret(t, v, s)
	f, _ := v.read()
	_, err := v.unseal(f, oldKey)
	wantErr(t, err, ErrDamaged)
}

func TestFailedWriteKeepsTheOldPassphrase(t *testing.T) {
	v, s := filled(t, nil)
	// The file can be read through its descriptor, but nothing can be made beside it.
	open, err := os.Open(v.path)
	must(t, err)
	defer open.Close()
	path := v.path
	v.path = fmt.Sprintf("/dev/fd/%d", open.Fd())
	if v.SetPassphrase("another phrase") == nil {
		t.Fatal("the write succeeded")
	}
	v.path = path
	wantSecret(t, v, s)
	must(t, v.Present(phrase))
	must(t, restart(v).Present(phrase))
}

func TestDamagedVaultIsReportedAndLeftAlone(t *testing.T) {
	edit := func(change func(*file)) func([]byte) []byte {
		return func(data []byte) []byte {
			var f file
			must(t, json.Unmarshal(data, &f))
			change(&f)
			data, _ = json.Marshal(f)
			return data
		}
	}
	for name, c := range map[string]struct {
		damage func([]byte) []byte
		want   error
	}{
		"emptied":       {func([]byte) []byte { return nil }, ErrDamaged},
		"cut short":     {func(b []byte) []byte { return b[:len(b)/2] }, ErrDamaged},
		"flipped bit":   {edit(func(f *file) { f.Sealed[len(f.Sealed)-1] ^= 1 }), ErrDamaged},
		"key removed":   {edit(func(f *file) { f.KeyPassphrase = nil }), ErrDamaged},
		"host replaced": {edit(func(f *file) { f.Index[0].Hosts[0] = "evil.example.com" }), ErrDamaged},
		"newer version": {edit(func(f *file) { f.Version++ }), ErrNewer},
	} {
		t.Run(name, func(t *testing.T) {
			v, _ := filled(t, nil)
			damaged := c.damage(onDisk(t, v))
			must(t, os.WriteFile(v.path, damaged, 0o600))
			wantErr(t, v.Ready(), c.want)
			wantErr(t, v.Set([]api.Secret{secret("OTHER")}), c.want)
			wantErr(t, v.Remove("TOKEN"), c.want)
			wantErr(t, v.SetPassphrase("another phrase"), c.want)
			if !v.IsSet() {
				t.Error("damage removed the passphrase")
			}
			if !bytes.Equal(damaged, onDisk(t, v)) {
				t.Error("the file changed")
			}
		})
	}
}

func TestBackupRestoresElsewhereAndKeepsNewerValues(t *testing.T) {
	v, old := filled(t, nil)
	other := secret("OTHER")
	must(t, v.Set([]api.Secret{other}))
	_, err := v.Backup("a phrase of my choosing")
	wantErr(t, err, ErrWrongPassphrase)
	backup, err := v.Backup(phrase)
	must(t, err)

	target, newer := filled(t, nil)
	_, _, err = target.Restore(backup, "wrong", false)
	wantErr(t, err, ErrWrongPassphrase)
	_, _, err = target.Restore(backup[:len(backup)-1], phrase, false)
	wantErr(t, err, ErrInvalid)
	restored, kept, err := target.Restore(backup, phrase, false)
	must(t, err)
	if strings.Join(restored, " ") != "OTHER" || strings.Join(kept, " ") != "TOKEN" {
		t.Errorf("restored %v and kept %v", restored, kept)
	}
	wantSecret(t, target, newer)
	wantSecret(t, target, other)
	_, _, err = target.Restore(backup, phrase, true)
	must(t, err)
	wantSecret(t, target, old)
}

func TestScopeHasOneSpelling(t *testing.T) {
	v, s := filled(t, nil)
	s.SecretScope = api.SecretScope{
		Hosts: []string{"https://API.Example.com./", "api.example.com:443", "git.example.com:8443"},
		Paths: []string{"repos//acme/"}, Methods: []string{"get"}, Header: "x-api-key",
	}
	must(t, v.Set([]api.Secret{s}))
	s.SecretScope = api.SecretScope{
		Hosts: []string{"api.example.com", "git.example.com:8443"},
		Paths: []string{"/repos/acme"}, Methods: []string{"GET"}, Header: "X-Api-Key",
	}
	wantSecret(t, v, s)
}

func TestOneBadSecretStoresNone(t *testing.T) {
	v, _ := filled(t, nil)
	before := onDisk(t, v)
	for _, spoil := range []func(*api.Secret){
		func(s *api.Secret) { s.Name = "A=b" },
		func(s *api.Secret) { s.Value = "" },
		func(s *api.Secret) { s.Value = strings.Repeat("x", api.MaxSecretSize+1) },
		func(s *api.Secret) { s.Hosts = []string{"*.example.com"} },
		func(s *api.Secret) { s.Hosts = []string{"http://example.com"} },
		func(s *api.Secret) { s.Hosts = []string{"example.com/v1"} },
		func(s *api.Secret) { s.Paths = []string{"/v1/*"} },
		func(s *api.Secret) { s.Paths = []string{""} },
		func(s *api.Secret) { s.Methods = []string{"GET POST"} },
		func(s *api.Secret) { s.Requests = -1 },
	} {
		bad := secret("BAD")
		spoil(&bad)
		wantErr(t, v.Set([]api.Secret{secret("GOOD"), bad}), ErrInvalid)
	}
	if !bytes.Equal(before, onDisk(t, v)) {
		t.Error("the file changed")
	}
}

func TestNoChangeIsMadeWithoutItsRecord(t *testing.T) {
	v, _ := filled(t, nil)
	before, full := onDisk(t, v), errors.New("the chain's disk is full")
	v.Record = func(string) error { return full }
	wantErr(t, v.Set([]api.Secret{secret("OTHER")}), full)
	wantErr(t, v.Remove("TOKEN"), full)
	wantErr(t, v.SetPassphrase("another phrase"), full)
	if !slices.Equal(onDisk(t, v), before) {
		t.Error("the file changed")
	}
}
