package formats

import (
	"cmp"
	"strconv"
	"strings"
)

// A Step is a class of characters, repeated.
type Step struct {
	Has      *[256]bool
	Min, Max int
}

// Steps reads a Lead or a Body. regexp/syntax would refuse their counts above 1,000.
func Steps(pattern string) []Step {
	var steps []Step
	for pattern != "" {
		size := 1
		switch pattern[0] {
		case '[':
			size = strings.IndexByte(pattern, ']') + 1
		case '\\':
			size = 2
		}
		step := Step{Class(strings.Trim(pattern[:size], `[]\`)), 1, 1}
		pattern = pattern[size:]
		if strings.HasPrefix(pattern, "{") {
			var counts string
			counts, pattern, _ = strings.Cut(pattern[1:], "}")
			low, high, _ := strings.Cut(counts, ",")
			step.Min, _ = strconv.Atoi(low)
			step.Max, _ = strconv.Atoi(cmp.Or(high, low))
		}
		steps = append(steps, step)
	}
	return steps
}

// Class builds a set from ASCII characters and ranges. A "-" of its own goes last.
func Class(spec string) *[256]bool {
	var set [256]bool
	for i := 0; i < len(spec); i++ {
		low := spec[i]
		if i+2 < len(spec) && spec[i+1] == '-' {
			i += 2
		}
		for c := low; c <= spec[i]; c++ {
			set[c] = true
		}
	}
	return &set
}
