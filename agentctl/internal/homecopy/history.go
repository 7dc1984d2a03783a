package homecopy

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf16"
)

// longestName is where a harness cuts the name for a path, and adds a digest.
const longestName = 200

// otherProjects lists the directories of the harness's history that are about places outside the workspace.
func (s *session) otherProjects() (names []string) {
	if s.ByPath == "" {
		return nil
	}
	entries, _ := os.ReadDir(s.real(s.ByPath)) // a new user has none
	for _, entry := range entries {
		name := entry.Name()
		isOurs := func(folder string) bool { return namesAPlaceIn(folder, name) }
		if entry.IsDir() && strings.HasPrefix(name, "-") && !slices.ContainsFunc(s.Folders, isOurs) {
			names = append(names, s.ByPath+"/"+name)
		}
	}
	return names
}

// namesAPlaceIn reports whether name stands for dir or a directory in it. Only the disk can tell app/docs from
// app-docs.
func namesAPlaceIn(dir, name string) bool {
	own := nameFor(dir)
	if len(own) > longestName {
		return strings.HasPrefix(name, own[:longestName])
	}
	if !strings.HasPrefix(name, own+"-") {
		return name == own
	}
	entries, _ := os.ReadDir(dir) // then nothing was started below it
	return slices.ContainsFunc(entries, func(e os.DirEntry) bool {
		return e.IsDir() && namesAPlaceIn(filepath.Join(dir, e.Name()), name)
	})
}

func nameFor(path string) string {
	units := utf16.Encode([]rune(path))
	for i, u := range units {
		if (u < '0' || u > '9') && (u < 'a' || u > 'z') && (u < 'A' || u > 'Z') {
			units[i] = '-'
		}
	}
	return string(utf16.Decode(units))
}
