package classify

import (
	"path"
	"slices"
	"strings"
)

// find reads the roots, and stands for what the search finds with patterns
// that are as narrow as its name tests allow.
func find(c *call) {
	args := c.args
	for len(args) > 0 && among("-H -L -P -E -X -x -s", args[0]) {
		args = args[1:]
	}
	end := slices.IndexFunc(args, func(a string) bool { return isOption(a) || a == "(" || a == "!" })
	if end < 0 {
		end = len(args)
	}
	roots, expression := args[:end], args[end:]
	if len(roots) == 0 {
		roots = []string{"."}
	}
	if slices.ContainsFunc(roots[1:], startsWithGap) {
		c.effectBecause(&runs, "find's expression may be computed")
	}
	var found []string
	names := narrowed(expression)
	for _, root := range roots {
		c.touch(list, root)
		for i := 0; i < len(names) && c.step(); i++ {
			found = append(found, c.abs(root)+names[i])
		}
	}
	prints := true
	for i := 0; i < len(expression); i++ {
		switch word := expression[i]; word {
		case "-delete":
			for i := 0; i < len(found) && !c.refused; i++ {
				c.touch(remove, found[i])
			}
		case "-exec", "-execdir", "-ok", "-okdir":
			words := expression[i+1:]
			if n := slices.IndexFunc(words, func(w string) bool { return w == ";" || w == "+" }); n >= 0 {
				words = words[:n]
			}
			c.forEach(found, "{}", words)
			i += len(words)
			prints = false
		case "-fprint", "-fprint0", "-fprintf", "-fls":
			if i+1 < len(expression) {
				c.touch(write, expression[i+1])
			}
		case "-printf", "-ls":
			prints = false
		}
	}
	if prints {
		c.say(strings.Join(found, "\n") + "\n")
	}
}

// narrowed returns a suffix of the root for each alternative in the expression.
func narrowed(expression []string) []string {
	var names []string
	name, negated := "", false
	finish := func() {
		if name == "" {
			names = append(names, "/", "/*") // everything
		} else {
			names = append(names, "/**/"+name)
			if hits, _ := path.Match(name, ".git"); hits { // find's wildcards match hidden names
				names = append(names, "/.git")
			}
		}
		name = ""
	}
	for i, word := range expression {
		next := ""
		if i+1 < len(expression) {
			next = expression[i+1]
		}
		switch word {
		case "!", "-not":
			negated = true
			continue
		case "(":
			if negated {
				finish()
				return names
			}
		case "-name", "-iname":
			if !negated && name == "" && strings.Trim(next, "*?") != "" {
				name = next
			}
		case "-path", "-ipath", "-wholename":
			if !negated && name == "" && strings.Trim(next, "*?./") != "" {
				name = strings.TrimLeft(next, "*/")
			}
		case "-regex", "-iregex": // only a plain ending narrows
			ending := next[strings.LastIndexByte(next, '.')+1:]
			plain := !strings.Contains(next, "|") && !strings.ContainsAny(ending, `*+?([\`)
			if !negated && name == "" && plain && strings.HasSuffix(next, `\.`+ending) {
				name = "*." + strings.TrimSuffix(ending, "$")
			}
		case "-empty":
			if !negated && name == "" {
				name = someFile
			}
		case "-o", "-or", ",":
			if i > 0 && expression[i-1] == "-prune" {
				name = ""
			} else {
				finish()
			}
		case "-delete", "-exec", "-execdir":
			if name == "" { // tests that follow come too late
				finish()
				return names
			}
		}
		negated = false
	}
	finish()
	return names
}

func fd(c *call) {
	args, words := c.args, []string(nil)
	if i := slices.IndexFunc(args, func(a string) bool { return among("-x --exec -X --exec-batch", a) }); i >= 0 {
		args, words = args[:i], args[i+1:]
	}
	spec := *c.commands["fd"]
	c.split(&spec, args)
	c.apply(&spec)
	name := "/**/*" + c.operand(0) + "*" + c.last("-e --extension")
	if strings.Trim(name, "/*.") == "" {
		name = "/"
	}
	found := []string{c.state.dir + name}
	if len(c.operands) > 1 {
		found = nil
		for _, root := range c.operands[1:] {
			found = append(found, c.abs(root)+name)
		}
	}
	if len(words) == 0 {
		c.say(strings.Join(found, "\n") + "\n")
		return
	}
	if !strings.Contains(strings.Join(words, ""), "{}") {
		words = append(slices.Clip(words), "{}")
	}
	c.forEach(found, "{}", words)
}
