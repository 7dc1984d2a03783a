package journal

import (
	"cmp"
	"crypto/ed25519"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"agentctl/broker/audit"
)

// searchLines bounds the search for the last sound record of a damaged chain.
const searchLines = 1000

// A recovery is what the chain must be told before it takes another record.
type recovery struct {
	notes   []string
	damaged bool
	fault   error // the last write or sync that failed
	refused int   // the records that were lost to it
}

func (r *recovery) note(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(r.notes, note) {
		r.notes = append(r.notes, note)
	}
}

func (r *recovery) damage(format string, args ...any) {
	r.damaged = true
	r.note(format, args...)
}

// mend makes the file fit for the next record, and writes any recovery that is
// owed. When all is well it costs one stat. The caller holds mu.
func (j *Journal) mend() error {
	if j.owed.fault != nil {
		// Writing no bytes to the head shows that it can be opened.
		if err := cmp.Or(j.file.rewrite(), overwrite(j.dir.HeadFile(), nil)); err != nil {
			return err
		}
	}
	if !j.file.untouched() {
		chain, err := audit.Open(j.dir)
		if err = cmp.Or(err, j.file.Sync()); err == nil {
			err = j.resume(chain)
		}
		if err != nil {
			j.owed.fault = err
			return err
		}
	}
	notes := j.owed.notes
	if j.owed.fault != nil {
		notes = append(slices.Clip(notes), fmt.Sprintf("writing failed (%v); records refused meanwhile: %d", j.owed.fault,
			j.owed.refused))
	}
	if notes == nil {
		return nil
	}
	r := audit.Record{
		Event: audit.EventRecovery, Claim: audit.Observed, Note: strings.Join(notes, "; "), Damaged: j.owed.damaged,
	}
	if err := j.write(&r); err != nil {
		return err
	}
	slog.Warn("the audit chain resumed", "record", r.Seq, "damaged", r.Damaged, "found", r.Note)
	j.owed = recovery{}
	return nil
}

// resume finds where to go on, given that the chain is known to have reached
// j.tip. It never goes on from an earlier record: if some are gone, the gap in
// the numbers stays, and the files stay as they were found.
func (j *Journal) resume(chain *audit.Chain) error {
	end, err := findEnd(chain, j.key.Public().(ed25519.PublicKey))
	if err != nil {
		return err
	}
	number, sound := 0, false
	if len(chain.Files) > 0 {
		number = audit.FileNumber(chain.Files[len(chain.Files)-1].Name)
	}
	switch {
	case end.seq < j.tip.seq:
		j.owed.damage("the chain had reached record %d, but the log's last sound record was %d", j.tip.seq, end.seq)
	case end.seq == j.tip.seq && end.hash != j.tip.hash:
		j.owed.damage("record %d had been replaced", end.seq)
	case end.strays > 0:
		j.owed.damage("the log ended in lines that the broker did not write")
		j.tip = end.tip
	default:
		j.tip, sound = end.tip, true
	}
	if !sound || number == 0 {
		if j.file != nil {
			number = max(number, j.file.number) // readers keep their place by file name
		}
		return j.switchTo(number + 1)
	}
	if err := j.switchTo(number); err != nil || end.torn == nil {
		return err
	}
	if err := j.file.Truncate(end.size); err != nil {
		return err
	}
	j.owed.note("dropped an unfinished line of %d bytes after record %d (SHA-256 %s)", j.file.size-end.size, end.seq,
		audit.Sum(end.torn.Text))
	j.file.size = end.size
	return nil
}

// An end is what the last lines of a chain hold.
type end struct {
	tip                // the last record that the key signed
	strays int         // whole lines after it
	torn   *audit.Line // an unfinished line after those
	size   int64       // of the last file without that line
}

func findEnd(chain *audit.Chain, key ed25519.PublicKey) (end, error) {
	var e end
	for line, err := range chain.Backward() {
		if err != nil {
			return e, err
		}
		if line.Torn {
			e.torn = &line
			continue
		}
		if audit.Authentic(key, line.Text) == nil {
			r, err := line.Decode()
			if errors.Is(err, audit.ErrNewer) {
				return e, err
			}
			if err == nil {
				e.tip = tip{r.Seq, audit.Sum(line.Text)}
				if e.torn != nil && e.torn.End.File == line.End.File {
					e.size = line.End.Offset
				}
				break
			}
		}
		e.strays++
		if e.strays == searchLines {
			break
		}
	}
	return e, nil
}
