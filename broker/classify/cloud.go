package classify

import "strings"

// bucketCopy reads a copy in which either end may be a bucket.
func bucketCopy(c *call) {
	last := len(c.operands) - 1
	if last < 1 || isRemote(c.operands[last]) || hasGap(c.operands[last]) || strings.HasSuffix(c.evidence, " mv") ||
		strings.HasSuffix(c.evidence, " move") {
		c.effect(&changes)
	} else {
		c.effect(&queries)
		c.touch(fill, c.operands[last])
		if c.has("--delete -d") {
			c.touch(remove, c.operands[last]+"/*")
		}
	}
	for _, from := range c.operands[:max(0, last)] {
		if !isRemote(from) {
			c.touch(tree, from)
		}
	}
}

func nounThatLooks(c *call) {
	if c.anyOperand("create delete remove rm destroy update set write purge clear") { // the word that looked was a noun
		c.effect(&changes)
	}
}

func alsoQueries(c *call) { c.effect(&queries) }

func startsStack(c *call) {
	if c.evidence == "supabase start" { // its local stack
		c.effect(&manages)
	} else {
		c.effect(&changes)
	}
}
