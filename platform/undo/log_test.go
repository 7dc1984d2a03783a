package undo

import (
	"slices"
	"testing"
)

func FuzzARecordSurvivesTheLogAndACutLineSpoilsNoOther(f *testing.F) {
	f.Add("a\tb\n\"c\xff", "target\t.", int64(-1), 17)
	f.Add("", "", int64(1)<<62, 0)
	f.Fuzz(func(t *testing.T, name, target string, size int64, cut int) {
		want := Record{Op: Changing, Step: 3, Path: "/" + name, State: State{Mode: 0o120777, Target: target}}
		want.Size, want.Inode = size, uint64(size)
		line := string(want.appendTo(nil))
		part := line[:uint(cut)%uint(len(line))]
		got, used := Parse(nil, line+part+line+part)
		if !slices.Equal(got, []Record{want, want}) || used != 2*len(line)+len(part) {
			t.Errorf("wanted %+v twice, and the cut line left for later; got %+v, with %d bytes used", want, got, used)
		}
	})
}
