// Package provision makes a system broker's state, and carries a per-user broker's
// into it. agentctl-enroll runs HandOver as the user and pipes it into Create,
// which runs as the service account, so root opens none of the user's files.
package provision

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"agentctl/broker/api"
	"agentctl/broker/audit"
	"agentctl/broker/internal/configfile"
	"agentctl/broker/internal/journal"
	"agentctl/broker/internal/vault"
	"agentctl/broker/policy"
	"agentctl/broker/userfs"
	"agentctl/platform/dirs"
	"agentctl/platform/durable"
)

// A hand-over is a tar stream of the chain's files under their own names, and
// then the manifest, without which it was cut short. It is never stored.
const manifestName = "manifest.json"

type manifest struct {
	Secrets []api.Secret      `json:"secrets,omitzero"`
	Policy  []byte            `json:"policy,omitzero"`
	Config  *api.ConfigChange `json:"config,omitzero"`
}

// chainFiles lie in the state directory, beside the records' own.
var chainFiles = []string{"audit.key", "audit.pub", "audit.head"}

// errCutShort means that HandOver failed, and has said why.
var errCutShort = errors.New("the hand-over did not finish")

// Create sets the passphrase of the system broker in state, which must not be
// running. A vault that is there already is set aside, unopened. With a
// hand-over, the state must be empty, and is to be discarded if Create fails.
func Create(state, passphrase string, handOver io.Reader) error {
	layout := dirs.Layout{Config: state, State: state, System: true}
	var carried manifest
	note := "enrolled, with a new passphrase"
	if handOver != nil {
		records, err := receive(layout, handOver, &carried)
		if err != nil {
			return err
		}
		note = fmt.Sprintf(
			"enrolled, carrying over %d secrets and %d records: until now the signing key was in the user's own files",
			len(carried.Secrets), records)
	}
	// The new vault is whole before the old one moves.
	current := filepath.Join(layout.State, vault.FileName)
	fresh := current + ".new"
	if err := os.RemoveAll(fresh); err != nil {
		return err
	}
	v := vault.New(fresh, nil, func([]api.Secret, bool) {})
	if err := v.SetPassphrase(passphrase); err != nil {
		return err
	}
	if len(carried.Secrets) > 0 {
		if err := v.Set(carried.Secrets); err != nil {
			return err
		}
	}
	aside := current + time.Now().UTC().Format(".20060102T150405.000Z")
	if err := os.Link(current, aside); err == nil {
		note = "the administrator set a new passphrase; the old vault is now " + filepath.Base(aside)
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	chain, err := journal.Open(layout)
	if err != nil {
		return err
	}
	err = chain.Append(&audit.Record{Event: audit.EventOperator, Claim: audit.Observed, Note: note})
	if err = errors.Join(err, chain.Close()); err != nil {
		return err
	}
	return errors.Join(os.Rename(fresh, current), durable.SyncDir(layout.State))
}

// receive stores a hand-over's chain, policy and configuration, and trusts none
// of them until it has checked them.
func receive(layout dirs.Layout, handOver io.Reader, carried *manifest) (records uint64, err error) {
	if err := unpack(layout, tar.NewReader(handOver), carried); err != nil {
		return 0, err
	}
	if len(carried.Policy) > 0 {
		if _, err := policy.Parse("the user's policy.json", carried.Policy); err != nil {
			return 0, err
		}
		if err := durable.WriteFile(layout.PolicyFile(), carried.Policy, 0o600); err != nil {
			return 0, err
		}
	}
	if carried.Config != nil {
		text, err := configfile.Prepare(layout, *carried.Config)
		if err != nil {
			return 0, err
		}
		if err := durable.WriteFile(layout.ConfigFile(), text, 0o600); err != nil {
			return 0, err
		}
	}
	chain, err := audit.Open(audit.Dir{Layout: layout})
	if err != nil || chain.Absent() {
		return 0, err
	}
	result := chain.Verify(audit.Options{})
	if !result.Verified {
		return 0, api.Errorf(api.Unverified, "the user's audit chain does not verify: %q", result.Problems[0])
	}
	if _, err := os.Stat(filepath.Join(layout.State, chainFiles[0])); err != nil {
		return 0, api.Errorf(api.Unverified, "the user's audit chain has lost its signing key")
	}
	return result.Records, nil
}

func unpack(layout dirs.Layout, archive *tar.Reader, carried *manifest) error {
	if err := os.MkdirAll(layout.AuditDir(), 0o700); err != nil {
		return err
	}
	for {
		entry, err := archive.Next()
		switch {
		case err != nil:
			return errCutShort
		case entry.Name == manifestName:
			const limit = 2*api.MaxVault + 8*userfs.MaxRead
			return json.UnmarshalRead(io.LimitReader(archive, limit), carried)
		case !isChainFile(entry.Name):
			return fmt.Errorf("the hand-over holds %.100q, which is no part of a chain", entry.Name)
		}
		err = durable.Write(filepath.Join(layout.State, entry.Name), 0o600, func(w io.Writer) error {
			_, err := io.Copy(w, archive)
			return err
		})
		if err != nil {
			return err
		}
	}
}

func isChainFile(name string) bool {
	dir, file := path.Split(name)
	isSegment := dir == "audit/" && audit.FileNumber(file) > 0
	return isSegment || slices.Contains(chainFiles, name)
}
