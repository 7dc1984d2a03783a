package classify

import "strings"

func forgeCommands() []command {
	const looks = "view list ls status diff checks watch get check verify"
	return []command{
		{names: "gh hub", does: &changesGitHub, operands: "text",
			options: "-R --repo --hostname -q --jq -t --template --json -b --body -F=read --body-file=read --notes-file=read --title", subs: []command{
				{names: "api", operands: "text", then: forgeAPI,
					options: "-X --method -f --raw-field -F --field --input=read -H --header -p --preview --cache"},
				{names: "search status browse", does: &readsGitHub, operands: "text"},
				{names: "help version completion", does: &inert, operands: "text"},
				{names: "auth", does: &reveals, operands: "text", subs: []command{
					{names: "status", does: &readsGitHub, then: func(c *call) {
						if c.has("-t --show-token") {
							c.effect(&reveals)
						}
					}},
				}},
				{names: "config alias extension", does: &configures, operands: "text", subs: []command{{names: "get list", does: &surveys, then: func(c *call) {
					if c.anyOperand("oauth_token") {
						c.effect(&reveals)
					}
				}}}},
				{names: "gist", does: &changesGitHub, subs: []command{{names: looks + " clone", does: &readsGitHub, operands: "text"}}},
				{names: "pr issue repo run workflow release label project secret variable cache ruleset org ssh-key gpg-key codespace attestation",
					does: &changesGitHub, subs: []command{
						{names: looks + " item-list field-list", does: &readsGitHub, operands: "text"},
						{names: "checkout", does: &readsGitHub, operands: "text", when: []command{{names: "-f --force", does: &discards}}},
						{names: "clone", does: &readsGitHub, operands: "text create"},
						{names: "download", does: &readsGitHub, operands: "text", options: "-D=fill --dir=fill -O=write --output=write -p -n"},
						{names: "set-default", does: &edits, operands: "text"},
					}},
			}},
		{names: "glab tea", does: &changes, anywhere: true, operands: "text", subs: []command{
			{names: "create delete merge close approve update note", does: &changes},
			{names: looks + " trace", does: &queries, operands: "text"},
			{names: "token", does: &reveals},
		}},
		{names: "hg svn jj sl", does: &edits, options: "--config=opaque", subs: []command{
			{names: "status st log diff blame show info cat", does: &inspects},
			{names: "revert purge strip abandon restore", does: &discards},
			{names: "update up checkout co", does: &edits, when: []command{{names: "-C --clean", does: &discards}}},
			{names: "push", does: &changes},
			{names: "git", does: &fetches, subs: []command{{names: "push", does: &pushes}}},
		}, then: func(c *call) {
			if c.name == "svn" && c.anyOperand("commit ci delete rm import") {
				c.effect(&changes)
			}
		}},
	}
}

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
			query = !strings.Contains(text, "mutation") && (strings.HasPrefix(text, "{") || strings.HasPrefix(text, "query"))
		}
	}
	if writes && (!query || c.operand(0) != "graphql") {
		c.effect(&changesGitHub)
	} else {
		c.effect(&readsGitHub)
	}
}
