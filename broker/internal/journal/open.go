package journal

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"agentctl/broker/audit"
	"agentctl/platform/dirs"
	"agentctl/platform/durable"
)

// ErrBusy means that another process is writing the chain.
var ErrBusy = errors.New("another broker is writing it")

// Open takes over the chain in dirs, or starts one. It reads only the chain's
// end, so it costs the same at any length. Whatever it finds there, a crash's
// leavings or damage, it records, and it repairs nothing but a torn last line.
func Open(layout dirs.Layout) (*Journal, error) {
	if err := os.MkdirAll(layout.State, 0o700); err != nil {
		return nil, err
	}
	lock, err := os.OpenFile(filepath.Join(layout.State, "audit.lock"), os.O_RDONLY|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	j := &Journal{dir: audit.Dir{Layout: layout}, lock: lock, maxFile: MaxFile, subs: map[chan audit.Record]bool{}}
	j.syncMu.Lock()
	defer j.syncMu.Unlock()
	if err = unix.Flock(int(lock.Fd()), unix.LOCK_EX|unix.LOCK_NB); errors.Is(err, unix.EWOULDBLOCK) {
		err = ErrBusy
	} else if err == nil {
		err = j.start()
	}
	if err != nil {
		j.closed = true
		if j.file != nil {
			j.file.Close()
		}
		lock.Close()
		return nil, fmt.Errorf("cannot open the audit chain: %w", err)
	}
	return j, nil
}

func (j *Journal) start() error {
	chain, err := audit.Open(j.dir)
	if err != nil {
		return err
	}
	if err := j.loadKey(chain); err != nil {
		return err
	}
	public := j.key.Public().(ed25519.PublicKey)
	head, err := audit.ParseHead(chain.Head)
	switch {
	case len(chain.Head) == 0:
		j.owed.damage("the signed head was missing")
	case audit.Authentic(public, chain.Head) != nil || head.Range != nil:
		j.owed.damage("the signed head was not valid")
	case err != nil:
		return fmt.Errorf("%s %w", j.dir.HeadFile(), err)
	default:
		j.tip = (tip{head.Seq, head.Hash})
		if !head.Closed {
			j.owed.note("the broker did not stop in good order; the last signed head covered record %d", head.Seq)
		}
	}
	if err := j.resume(chain); err != nil {
		return err
	}
	// What was found must be on disk before a new head hides it.
	if err := j.mend(); err != nil {
		return err
	}
	if err := j.file.Sync(); err != nil {
		return err
	}
	if err := j.signHead(j.tip, false, replace); err != nil {
		return err
	}
	if keyFile := audit.EncodeKey(public); !bytes.Equal(keyFile, chain.Key) {
		return replace(j.dir.KeyFile(), keyFile)
	}
	return nil
}

// loadKey reads the private key, audit.key, which is the 32 bytes of an Ed25519
// seed, or makes one. A new chain's head is written before its key. So a key
// without a head is never a crash, and nobody gets an empty chain that verifies
// under the old key by removing files.
func (j *Journal) loadKey(chain *audit.Chain) error {
	path := j.dir.PrivateKeyFile()
	seed, err := os.ReadFile(path)
	switch {
	case err == nil && len(seed) == ed25519.SeedSize:
		j.key = ed25519.NewKeyFromSeed(seed)
		return nil
	case err == nil:
		return fmt.Errorf("%s is damaged: it holds %d bytes, not %d", path, len(seed), ed25519.SeedSize)
	case !errors.Is(err, fs.ErrNotExist):
		return err
	}
	seed = make([]byte, ed25519.SeedSize)
	rand.Read(seed)
	j.key = ed25519.NewKeyFromSeed(seed)
	if old, _ := audit.ParseHead(chain.Head); len(chain.Key) > 0 || len(chain.Files) > 0 || old.Seq > 0 {
		j.owed.damage("the signing key was missing, and a new one was made")
	} else {
		if err := j.signHead(tip{}, true, replace); err != nil {
			return err
		}
		chain.Head = j.head.Line
	}
	return replace(path, seed)
}

func replace(path string, data []byte) error { return durable.WriteFile(path, data, 0o600) }
