package undo

import (
	"strconv"
	"strings"
)

// The names in a run's directory that a Saver writes.
const (
	LogName   = "log"
	FilesName = "files"
)

// An Op says what a Record tells.
type Op byte

// Those that begin a change are written before it is made, so a change that the log lacks has not happened.
const (
	// Changing says that Path holds State, and is about to change.
	Changing Op = 'c'
	// Removing is Changing, after which Path holds nothing.
	Removing Op = 'r'
	// Chmodding is Changing, of the permissions alone. No content is saved.
	Chmodding Op = 'p'
	// Moving says that Path, with all that is below it, is about to be renamed To. No content is saved.
	Moving Op = 'm'
	// Unmoved takes back the latest Moving of Path, which failed.
	Unmoved Op = 'u'
	// Left says that the latest change of Path left State there.
	Left Op = 'l'
	// Copied says that what was last Left at Path has the content that State had.
	Copied Op = 's'
)

// A Record is a line of the log.
//
// The line has a newline, and then these, each followed by a tab: Op, Step, Time, Mode, Inode, Size, Modified, Links,
// UID, GID, and then Path, To, Target and Saved as quoted strings. A full stop ends it. So a line that a full disk
// cut short is not mistaken for a record, and does not spoil the next. run.json has the format's version.
type Record struct {
	Op   Op
	Step int
	// Time is in nanoseconds since 1970.
	Time     int64
	Path, To string
	State
}

func (r *Record) appendTo(line []byte) []byte {
	line = append(line, '\n', byte(r.Op), '\t')
	for _, n := range [...]int64{
		int64(r.Step), r.Time, int64(r.Mode), int64(r.Inode), r.Size, r.Modified,
		int64(r.Links), int64(r.UID), int64(r.GID),
	} {
		line = append(strconv.AppendInt(line, n, 10), '\t')
	}
	for _, text := range [...]string{r.Path, r.To, r.Target, r.Saved} {
		line = append(strconv.AppendQuote(line, text), '\t')
	}
	return append(line, '.')
}

// Parse appends the whole records in part of a log. It returns how many bytes it is done with: the last line may still
// be on its way.
func Parse(records []Record, log string) ([]Record, int) {
	whole := true
	for line := range strings.SplitSeq(log, "\n") {
		var r Record
		whole = r.parse(line)
		if whole {
			records = append(records, r)
		}
	}
	if whole {
		return records, len(log)
	}
	return records, max(strings.LastIndexByte(log, '\n'), 0)
}

func (r *Record) parse(line string) bool {
	op, line, _ := strings.Cut(line, "\t")
	var field string
	var err error
	var n [9]int64
	for i := range n {
		field, line, _ = strings.Cut(line, "\t")
		if n[i], err = strconv.ParseInt(field, 10, 64); err != nil {
			return false
		}
	}
	for _, text := range [...]*string{&r.Path, &r.To, &r.Target, &r.Saved} {
		field, line, _ = strings.Cut(line, "\t")
		if *text, err = strconv.Unquote(field); err != nil {
			return false
		}
	}
	if len(op) != 1 || line != "." || !strings.HasPrefix(r.Path, "/") || strings.Contains(r.Saved, "/") {
		return false
	}
	r.Op, r.Step, r.Time, r.Mode = Op(op[0]), int(n[0]), n[1], uint32(n[2])
	r.Stamp, r.Links, r.UID, r.GID = Stamp{uint64(n[3]), n[4], n[5]}, int(n[6]), int(n[7]), int(n[8])
	return true
}
