package commands

func forgeRows() []Row {
	const looks = "view list ls status diff checks watch get check verify"
	return []Row{
		{Names: "gh hub", Does: "changesGitHub", Operands: "text",
			Options: "-R --repo --hostname -q --jq -t --template --json -b --body -F=read --body-file=read " +
				"--notes-file=read --title", Subs: []Row{
				{Names: "api", Operands: "text", Then: "forgeAPI",
					Options: "-X --method -f --raw-field -F --field --input=read -H --header -p --preview --cache"},
				{Names: "search status browse", Does: "readsGitHub", Operands: "text"},
				{Names: "help version completion", Does: "inert", Operands: "text"},
				{Names: "auth", Does: "reveals", Operands: "text", Subs: []Row{
					{Names: "status", Does: "readsGitHub", Then: "showsToken"},
				}},
				{Names: "config alias extension", Does: "configures", Operands: "text",
					Subs: []Row{{Names: "get list", Does: "surveys", Then: "readsToken"}}},
				{Names: "gist", Does: "changesGitHub",
					Subs: []Row{{Names: looks + " clone", Does: "readsGitHub", Operands: "text"}}},
				{Names: "pr issue repo run workflow release label project secret variable cache ruleset org " +
					"ssh-key gpg-key codespace attestation",
					Does: "changesGitHub", Subs: []Row{
						{Names: looks + " item-list field-list", Does: "readsGitHub", Operands: "text"},
						{Names: "checkout", Does: "readsGitHub", Operands: "text",
							When: []Row{{Names: "-f --force", Does: "discards"}}},
						{Names: "clone", Does: "readsGitHub", Operands: "text create"},
						{Names: "download", Does: "readsGitHub", Operands: "text",
							Options: "-D=fill --dir=fill -O=write --output=write -p -n"},
						{Names: "set-default", Does: "edits", Operands: "text"},
					}},
			}},
		{Names: "glab tea", Does: "changes", Anywhere: true, Operands: "text", Subs: []Row{
			{Names: "create delete merge close approve update note", Does: "changes"},
			{Names: looks + " trace", Does: "queries", Operands: "text"},
			{Names: "token", Does: "reveals"},
		}},
		{Names: "hg svn jj sl", Does: "edits", Options: "--config=opaque", Subs: []Row{
			{Names: "status st log diff blame show info cat", Does: "inspects"},
			{Names: "revert purge strip abandon restore", Does: "discards"},
			{Names: "update up checkout co", Does: "edits", When: []Row{{Names: "-C --clean", Does: "discards"}}},
			{Names: "push", Does: "changes"},
			{Names: "git", Does: "fetches", Subs: []Row{{Names: "push", Does: "pushes"}}},
		}, Then: "subversion"},
	}
}
