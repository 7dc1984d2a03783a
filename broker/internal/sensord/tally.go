package sensord

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"agentctl/broker/action"
)

// MaxGroups is how many directories, addresses or programs a summary names.
const MaxGroups = 24

const (
	everything = "/**"
	elsewhere  = "elsewhere"
)

// A tally counts events by name. When there are too many names, the directory
// with the most branches becomes one name, so that a crowd is what loses its
// detail, and a stray path keeps it.
type tally struct {
	count  uint64
	bytes  int64
	groups map[string]uint64
}

func (t *tally) add(name string, bytes int64) {
	if t.groups == nil {
		t.groups = map[string]uint64{}
	}
	t.count, t.bytes = t.count+1, t.bytes+bytes
	name = t.groupOf(name)
	t.groups[name]++
	if len(t.groups) > MaxGroups && !t.merge() && name != elsewhere && t.groups[name] == 1 {
		delete(t.groups, name)
		t.groups[elsewhere]++
	}
}

func (t *tally) groupOf(name string) string {
	if t.groups[name] > 0 {
		return name
	}
	for dir := range branches(name) {
		if t.groups[dir+everything] > 0 {
			return dir + everything
		}
	}
	return name
}

// branches yields each directory of a path below the root, with the name that
// follows it there.
func branches(path string) func(func(dir, next string) bool) {
	return func(yield func(dir, next string) bool) {
		for i := 1; i <= len(path); i++ {
			if i == len(path) || path[i] == '/' {
				next, _, _ := strings.Cut(path[min(i+1, len(path)):], "/")
				if !yield(path[:i], next) {
					return
				}
			}
		}
	}
}

// merge reports false if no two names share a directory.
func (t *tally) merge() bool {
	seen, width, widest := map[[2]string]bool{}, map[string]int{}, ""
	for _, name := range slices.Sorted(maps.Keys(t.groups)) {
		for dir, next := range branches(name) {
			if seen[[2]string{dir, next}] {
				continue
			}
			seen[[2]string{dir, next}] = true
			width[dir]++
			if cmp.Or(width[dir]-width[widest], len(dir)-len(widest)) > 0 {
				widest = dir
			}
		}
	}
	if width[widest] < 2 {
		return false
	}
	var sum uint64
	for name, count := range t.groups {
		if name == widest || strings.HasPrefix(name, widest+"/") {
			sum += count
			delete(t.groups, name)
		}
	}
	t.groups[widest+everything] = sum
	return true
}

func (t *tally) summary(kind action.Observed) action.Observation {
	o := action.Observation{Kind: kind, Count: t.count, Bytes: t.bytes}
	for name, count := range t.groups {
		o.Groups = append(o.Groups, action.Group{Name: name, Count: count})
	}
	slices.SortFunc(o.Groups, func(a, b action.Group) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Name, b.Name))
	})
	return o
}
