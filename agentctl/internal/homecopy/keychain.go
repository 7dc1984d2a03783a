package homecopy

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"agentctl/broker/harness"
)

const (
	// keychainLimit gives the user time to unlock their Keychain.
	keychainLimit = 2 * time.Minute
	// maxCommand is the longest line that `security -i` reads whole.
	maxCommand = 4000
)

var errKeychain = errors.New("the login is in the Keychain; log in or out outside the run")

// A Keychain is an item that takes the place of one of a harness's files, if it exists. The run cannot reach it, so
// the harness falls back on the file in its copy.
type Keychain struct {
	// Program is macOS's security, which the harness uses too, and so the only one that may read the item unasked.
	Program string `json:"program"`
	Account string `json:"account"`
	Service string `json:"service"`
	File    string `json:"file"`
}

// KeychainOf returns where a harness keeps its login on macOS, or nil. Moved is the value of its Files.Variable.
func KeychainOf(h *harness.Harness, account, moved string) *Keychain {
	if h.Login.Keychain == "" {
		return nil
	}
	k := &Keychain{"/usr/bin/security", account, h.Login.Keychain, h.Login.Secrets[0].File}
	if moved != "" { // each directory has a login of its own
		k.Service += fmt.Sprintf("-%.4x", sha256.Sum256([]byte(moved)))
	}
	return k
}

func (k *Keychain) run(input string, args ...string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(context.Background(), keychainLimit)
	defer cancel()
	cmd := exec.CommandContext(ctx, k.Program, args...)
	cmd.Stdin = strings.NewReader(input)
	return cmd.Output()
}

// read returns no file if the item is missing or locked. The harness would then use the real file too.
func (k *Keychain) read(name string) file {
	if k == nil || name != k.File {
		return file{}
	}
	out, err := k.run("", "find-generic-password", "-a", k.Account, "-s", k.Service, "-w")
	if err != nil {
		return file{}
	}
	content := bytes.TrimSpace(out)
	if decoded, err := hex.DecodeString(string(content)); err == nil { // as it prints all that is not plain ASCII
		content = decoded
	}
	return file{0o600, content, true}
}

func (k *Keychain) write(content []byte) error {
	value := jsontext.Value(bytes.Clone(content))
	if err := value.Compact(); err != nil {
		return err
	}
	data := hex.EncodeToString(value)
	input, args := fmt.Sprintf("add-generic-password -U -a %q -s %q -X %s\n", k.Account, k.Service, data), []string{"-i"}
	if len(input) > maxCommand { // a process list then shows it for a moment, as when the harness saves it
		input, args = "", []string{"add-generic-password", "-U", "-a", k.Account, "-s", k.Service, "-X", data}
	}
	if _, err := k.run(input, args...); err != nil || !bytes.Equal(k.read(k.File).content, value) {
		return fmt.Errorf("cannot save the login in the Keychain: %w", cmp.Or(err, errors.New("it is unchanged")))
	}
	return nil
}
