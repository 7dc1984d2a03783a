package action

import "strings"

// ShortRef is a branch or a tag as people type it, and any other ref as it is.
func ShortRef(ref string) string {
	if branch, ok := strings.CutPrefix(ref, "refs/heads/"); ok {
		return branch
	}
	return strings.TrimPrefix(ref, "refs/tags/")
}
