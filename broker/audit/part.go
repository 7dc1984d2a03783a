package audit

import (
	"crypto/ed25519"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"
)

// A Range makes a Head speak for part of a chain: the records from First to the
// head's own, which are all that the chain held from Since until Until.
type Range struct {
	First uint64    `json:"first"`
	Since time.Time `json:"since,omitzero"`
	Until time.Time `json:"until,omitzero"`
}

// ErrEmptyRange means that the chain has no record from those times.
var ErrEmptyRange = errors.New("the chain has no record from that time")

// PrivateKeyFile holds the 32 bytes of the signing key's Ed25519 seed.
func (d Dir) PrivateKeyFile() string { return filepath.Join(d.State, "audit.key") }

// SealRange implements Store. It signs only for a chain that verifies, so that a
// range never hides damage.
func (d Dir) SealRange(since, until time.Time) ([]byte, error) {
	seed, err := os.ReadFile(d.PrivateKeyFile())
	if err != nil || len(seed) != ed25519.SeedSize {
		return nil, errors.Join(errors.New("cannot read the chain's signing key"), err)
	}
	key := ed25519.NewKeyFromSeed(seed)
	chain, result, err := d.sound(key)
	if err != nil {
		return nil, err
	}
	head := Head{Time: time.Now().UTC(), Range: &Range{Since: since.UTC(), Until: until.UTC()}}
	var last []byte
	for line, err := range chain.Lines(Position{}) {
		if err != nil {
			return nil, err
		}
		s, ok := readStart(line.Text)
		if !ok || s.seq > result.Head {
			break
		}
		// If the clock went back, the range also holds the records in between.
		if t := s.when(); !t.Before(since) && (until.IsZero() || t.Before(until)) {
			if head.Seq == 0 {
				head.Range.First = s.seq
			}
			head.Seq, last = s.seq, line.Text
		}
	}
	if last == nil {
		return nil, ErrEmptyRange
	}
	if err := Authentic(key.Public().(ed25519.PublicKey), last); err != nil {
		return nil, fmt.Errorf("record %d %w", head.Seq, err)
	}
	head.Hash = Sum(last)
	err = head.Seal(key)
	return head.Line, err
}

// sound returns the chain if it verifies under the signer's own key.
func (d Dir) sound(key ed25519.PrivateKey) (*Chain, Result, error) {
	chain, err := Open(d)
	if err != nil {
		return nil, Result{}, err
	}
	result := chain.Verify(Options{Key: key.Public().(ed25519.PublicKey)})
	if !result.Verified {
		return nil, result, fmt.Errorf("the audit chain does not verify: %s", result.Problems[0])
	}
	return chain, result, nil
}

// Pruned is what a prune record states: that the records up to Through were
// dropped on purpose. The record after them links to Hash.
type Pruned struct {
	Through uint64    `json:"through"`
	Hash    Hash      `json:"hash"`
	Before  time.Time `json:"before"`
}

// Prunable returns the oldest files, other than the one that is being written, whose
// records are all from before the time, and what to state of them. It fails unless
// the chain verifies, since dropping them could hide damage.
func (d Dir) Prunable(key ed25519.PrivateKey, before time.Time, keepFrom string) (files []File, p Pruned, err error) {
	chain, _, err := d.sound(key)
	if err != nil {
		return nil, p, err
	}
	p.Before = before.UTC()
	for _, file := range chain.Files[:max(len(chain.Files)-1, 0)] {
		if keepFrom != "" && file.Name >= keepFrom {
			break
		}
		alone, through, last := Chain{Index: Index{Files: []File{file}}, open: chain.open}, uint64(0), []byte(nil)
		for line, err := range alone.Lines(Position{}) {
			s, ok := readStart(line.Text)
			if err != nil || !ok || !s.when().Before(before) {
				return files, p, err
			}
			through, last = s.seq, line.Text
		}
		files = append(files, file)
		if last != nil {
			p.Through, p.Hash = through, Sum(last)
		}
	}
	return files, p, nil
}
