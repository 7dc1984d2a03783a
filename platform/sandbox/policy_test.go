package sandbox

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"agentctl/platform/dirs"
	_ "agentctl/tests/support/seeded"
)

func TestAShareChangesNothingOutsideItsPathAndCanBeTakenBack(t *testing.T) {
	path := rapid.Map(rapid.SliceOfN(rapid.SampledFrom([]string{"a", "ab", ".a"}), 1, 3), func(names []string) string {
		return "/" + strings.Join(names, "/")
	})
	paths := rapid.SliceOfN(path, 0, 3)
	rapid.Check(t, func(t *rapid.T) {
		base := &Policy{
			Readable: paths.Draw(t, "readable"), Writable: paths.Draw(t, "writable"), Private: paths.Draw(t, "private"),
			Kept: []Kept{{Path: "/a", Home: true}},
		}
		shared, probe := path.Filter(func(p string) bool { return !slices.Contains(base.Mounted(), p) }).Draw(t, "shared"), path.Draw(t, "probe")
		with := base.With(&Policy{Writable: []string{shared}, Hidden: []string{shared + "/key"}})
		if with.Sight(shared+"/file") != Writable || with.Sight(shared+"/key/file") != Concealed {
			t.Fatalf("wanted %s writable but for its key; got %+v", shared, with)
		}
		if got, want := with.Sight(probe), base.Sight(probe); !dirs.Within(shared, probe) && got != want {
			t.Fatalf("with the share, wanted sight %d of %s; got %d", want, probe, got)
		}
		if got, want := with.Without([]string{shared}).Sight(probe), base.Sight(probe); got != want {
			t.Fatalf("without the share, wanted sight %d of %s; got %d", want, probe, got)
		}
	})
}
