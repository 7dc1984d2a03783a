package classify

import "strings"

// forgeAPI reads gh api, which posts whenever it is given a field.
func forgeAPI(c *call) {
	fields := c.given("-f --raw-field -F --field")
	method := strings.ToUpper(c.last("-X --method"))
	writes := method != "GET" && method != "HEAD" && (method != "" || len(fields) > 0 || c.has("--input"))
	query := false
	for _, field := range c.given("-F --field") {
		if _, name, ok := strings.Cut(field, "=@"); ok {
			c.touch(read, c.tilde(name, c.state))
		}
	}
	for _, field := range fields {
		if text, ok := strings.CutPrefix(field, "query="); ok {
			text = strings.TrimSpace(text)
			query = !strings.Contains(text, "mutation") &&
				(strings.HasPrefix(text, "{") || strings.HasPrefix(text, "query"))
		}
	}
	if writes && (!query || c.operand(0) != "graphql") {
		c.effect(&changesGitHub)
	} else {
		c.effect(&readsGitHub)
	}
}

func showsToken(c *call) {
	if c.has("-t --show-token") {
		c.effect(&reveals)
	}
}

func readsToken(c *call) {
	if c.anyOperand("oauth_token") {
		c.effect(&reveals)
	}
}

func subversion(c *call) {
	if c.name == "svn" && c.anyOperand("commit ci delete rm import") {
		c.effect(&changes)
	}
}
