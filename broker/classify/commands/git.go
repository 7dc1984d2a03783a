package commands

func gitRows() []Row {
	const transport = "--upload-pack=shell --receive-pack=shell --exec=shell --depth -o --push-option -b --branch " +
		"--filter -j"
	const message = "-m --message -F=read --file=read"
	return []Row{{
		Names: "git", Does: "runs", Then: "gitSettings",
		Options: "-C=chdir -c --git-dir --work-tree=chdir --namespace --config-env --exec-path=opaque",
		Subs: []Row{
			{Names: "status rev-list merge-base describe name-rev show-ref for-each-ref cat-file ls-tree shortlog " +
				"count-objects check-ignore check-attr check-ref-format verify-* fsck cherry var version help " +
				"show-branch merge-tree patch-id",
				Does: "inspects", Operands: "text"},
			{Names: "log show whatchanged diff-* range-diff", Does: "inspects", Operands: "text",
				Options: "--output=write -S -G --grep -n --author",
				Then:    "pathspecs"},
			{Names: "diff", Does: "inspects", Options: "--output=write -S -G", Then: "changedFiles",
				When: []Row{{Names: "--no-index", Operands: "tree"}}},
			{Names: "blame annotate hash-object", Does: "inspects", Options: "-L --contents=read"},
			{Names: "grep", Does: "inspects", Operands: "text mention",
				Options: "-e -f=read -A -B -C --open-files-in-pager=shell -O=shell",
				When:    []Row{{Names: "--no-index", Operands: "text tree"}}},
			{Names: "ls-files", Does: "inspects", Operands: "text", Then: "trackedFiles"},
			{Names: "rev-parse", Does: "inspects", Operands: "text", Then: "repositoryPaths"},
			{Names: "bundle", Does: "inspects",
				Subs: []Row{{Names: "create", Does: "inspects", Operands: "write text"}}},
			{Names: "archive format-patch", Does: "inspects",
				Options: "-o=write --output=write --output-directory=create"},

			{Names: "add stage", Does: "edits"},
			{Names: "apply am", Does: "edits", When: []Row{{Names: "--unsafe-paths", Does: "runs"}}, Then: "gitApply"},
			{Names: "commit tag merge cherry-pick revert notes commit-tree", Does: "edits", Operands: "text",
				Options: message},
			{Names: "update-index write-tree mktree mktag symbolic-ref pack-refs repack sparse-checkout rerere " +
				"replace merge-file",
				Does: "edits", Operands: "text"},
			{Names: "mv", Operands: "text", Then: "moveFiles"},
			{Names: "rm", Does: "edits", Operands: "remove", When: []Row{
				{Names: "--cached -n --dry-run", Operands: "text"}, {Names: "-f --force", Does: "discards"},
			}},
			{Names: "init", Operands: "create", Here: true, Options: "-b --initial-branch --template=opaque"},
			{Names: "branch", Does: "edits", Operands: "text", Options: "--format --sort --contains -u",
				Then: "deletesBranch"},
			{Names: "switch", Does: "edits", Operands: "text", Then: "switchesBranch",
				When: []Row{{Names: "-f --force --discard-changes", Does: "discards"}}},
			{Names: "checkout", Operands: "text", Options: "-b -B --orphan", Then: "checkout"},
			{Names: "restore", Operands: "text", Options: "-s --source", Does: "discards", When: []Row{
				{Names: "-W --worktree", Does: "discards"}, {Names: "-S --staged --ours --theirs", Does: "edits"},
			}},
			{Names: "reset", Does: "edits", Operands: "text", When: []Row{{Names: "--hard --merge", Does: "discards"}}},
			{Names: "read-tree checkout-index", Does: "edits", Operands: "text", Options: "--prefix=fill",
				When: []Row{{Names: "--reset -f --force", Does: "discards"}}},
			{Names: "clean", Does: "discards", Operands: "text", Options: "-e --exclude",
				When: []Row{{Names: "-n --dry-run", Does: "inspects"}}},
			{Names: "stash", Does: "edits", Operands: "text", Options: "-m", Subs: []Row{
				{Names: "list show", Does: "inspects", Operands: "text"},
				{Names: "drop clear", Does: "discards", Operands: "text"},
			}},
			{Names: "rebase", Does: "edits", Operands: "text", Options: "-x=shell --exec=shell --onto -s -X"},
			{Names: "reflog", Does: "inspects", Operands: "text",
				Subs: []Row{{Names: "expire delete drop", Does: "discards", Operands: "text"}}},
			{Names: "gc", Does: "edits", When: []Row{{Names: "--prune", Does: "discards"}}},
			{Names: "update-ref", Does: "edits", Operands: "text",
				When: []Row{{Names: "-d --stdin", Does: "discards"}}},
			{Names: "filter-branch filter-repo prune", Does: "discards", Operands: "text"},
			{Names: "worktree", Does: "edits", Operands: "text", Subs: []Row{
				{Names: "list", Does: "inspects"},
				{Names: "move", Does: "edits", Operands: "move fill"},
				{Names: "add", Does: "edits", Operands: "create text", Options: "-b -B"},
				{Names: "remove", Does: "edits", Operands: "remove",
					When: []Row{{Names: "-f --force", Does: "discards"}}},
			}},
			{Names: "bisect", Does: "edits", Operands: "text",
				Subs: []Row{{Names: "run", Does: "edits", Operands: "wrapped"}}},
			{Names: "submodule", Does: "edits", Operands: "text", Subs: []Row{
				{Names: "foreach", Does: "edits", Operands: "sentence"},
				{Names: "add update", Does: "fetches", Operands: "address",
					When: []Row{{Names: "-f --force", Does: "discards"}}},
				{Names: "deinit", Does: "edits", When: []Row{{Names: "-f --force", Does: "discards"}}},
			}},
			{Names: "difftool mergetool", Does: "runs", Options: "-x=shell --extcmd=shell"},
			{Names: "maintenance", Does: "edits", Subs: []Row{{Names: "start register", Does: "persists"}}},
			{Names: "config", Operands: "text", Options: "-f --file --type --default", Then: "gitConfig"},
			{Names: "credential credential-*", Does: "reveals", Operands: "text"},

			{Names: "remote", Does: "inspects", Operands: "text", Subs: []Row{
				{Names: "add set-url rename remove rm set-head", Does: "edits", Operands: "text"},
				{Names: "update prune show", Does: "fetches", Operands: "text"},
			}},
			{Names: "fetch ls-remote", Operands: "text", Options: transport, Then: "gitFetch"},
			{Names: "pull", Does: "edits", Operands: "text", Options: transport, Then: "gitFetch"},
			{Names: "clone", Operands: "text", Options: transport + " -u=shell --template=opaque -c --config",
				Then: "clone"},
			{Names: "push send-pack http-push", Operands: "text", Options: transport + " --repo", Then: "gitPush"},
			{Names: "lfs subtree svn p4 flow", Does: "runs", Anywhere: true, Subs: []Row{
				{Names: "push dcommit submit publish", Does: "pushes"},
				{Names: "ls-files status env version", Does: "inspects"},
				{Names: "pull fetch", Does: "fetches"}, {Names: "track untrack", Does: "edits", Operands: "text"},
			}},
			{Names: "send-email imap-send daemon", Does: "changes"},
		},
	}}
}
