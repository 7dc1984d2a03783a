package confine

import (
	"maps"
	"testing"

	"github.com/go-json-experiment/json"
	"pgregory.net/rapid"

	_ "agentctl/tests/support/seeded"
)

func TestAHarnesssStateMergesWithoutItsPrograms(t *testing.T) {
	members := rapid.MapOf(rapid.SampledFrom([]string{"mcpServers", "hooks", "login", "count"}), rapid.IntRange(1, 3))
	rapid.Check(t, func(t *rapid.T) {
		// The same members stand at the top of the file and in a project.
		file := func(m map[string]int) (o object) {
			data, _ := json.Marshal(m)
			_ = json.Unmarshal(data, &o)
			o["projects"] = encode(object{"/p": data})
			return o
		}
		original, changed, current := members.Draw(t, "original"), members.Draw(t, "changed"), members.Draw(t, "current")
		want := maps.Clone(current)
		for _, name := range []string{"login", "count"} {
			if original[name] != changed[name] {
				want[name] = changed[name]
			}
		}
		maps.DeleteFunc(want, func(_ string, value int) bool { return value == 0 })
		merged := mergeState(file(original), file(changed), file(current))
		project := merged.child("projects")["/p"]
		delete(merged, "projects")
		for _, text := range [][]byte{encode(merged), project} {
			var got map[string]int
			if err := json.Unmarshal(text, &got); err != nil || !maps.Equal(got, want) {
				t.Fatalf("got %s, want %v", text, want)
			}
		}
	})
}
