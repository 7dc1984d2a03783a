package commands

func fileRows() []Row {
	const grepOptions = "-e --regexp -f=read --file=read -m -A -B -C -d -D --include --exclude --exclude-dir " +
		"--max-count --context --after-context --before-context"
	patternGiven := []Row{{Names: "-e --regexp -f --file", Operands: "tree"}, {Names: "--files", Operands: "list"}}
	return []Row{
		{Names: "cat", Operands: "read", Then: "cat"},
		{Names: "head tail", Operands: "read", Options: "-n -c --lines --bytes", Passes: true},
		{Names: "sort", Operands: "read", Options: "-k -t -S -T -o=write --output=write --compress-program=shell",
			Passes: true},
		{Names: "uniq", Operands: "read write", Options: "-f -s -w", Passes: true},
		{Names: "tac", Operands: "read", Passes: true},
		{Names: "less", Operands: "read", Then: "editorCommands"},
		{Names: "nl wc more bat batcat most strings fold fmt expand unexpand column comm join paste pr look cmp " +
			"tsort colrm md5sum md5 sha1sum sha224sum sha256sum sha384sum sha512sum shasum b2sum cksum sum file " +
			"hexdump hd od nm objdump readelf otool size xmllint glow csvlook pdfinfo identify ffprobe mediainfo " +
			"shellcheck hadolint yamllint actionlint markdownlint lipo", Operands: "read",
			Options: "--pager=shell --output=write"},
		{Names: "cut", Operands: "read", Options: "-d -f -c -b --delimiter --fields"},
		{Names: "shuf iconv", Operands: "read", Options: "-o=write --output=write -n -f -t"},
		{Names: "tr expr bc dc yes factor numfmt cal getconf locale envsubst col", Operands: "text"},
		{Names: "base64 base32 basenc uudecode", Operands: "read", Options: "-w -o=write --output=write",
			Decodes: true},
		{Names: "xxd", Operands: "read write", Options: "-l -s -c -g", Decodes: true},
		{Names: "rev zcat gzcat bzcat xzcat zstdcat zless", Operands: "read", Decodes: true},
		{Names: "diff colordiff sdiff diff3 delta difft cloc tokei scc", Operands: "tree", Options: "-x -I --exclude"},
		{Names: "grep egrep fgrep zgrep ggrep", Operands: "text tree", Options: grepOptions, When: patternGiven,
			Here: true, Passes: true, Then: "listsMatches"},
		{Names: "rg ag ack", Operands: "text tree", When: patternGiven, Here: true, Passes: true, Then: "listsMatches",
			Options: "-e --regexp -f=read --file=read -m -A -B -C -g --glob --iglob -t --type -T -r --replace -j " +
				"-M --max-depth --pre=shell --hostname-bin=opaque"},
		{Names: "jq gojq jaq", Operands: "text read", Options: "-f=read --from-file=read --indent", Then: "jq"},
		{Names: "yq", Operands: "mention", When: []Row{{Names: "-i --inplace", Operands: "text write"}}},
		{Names: "sed gsed", Operands: "text", Options: "-e --expression -f=read --file=read -l", Then: "sed"},
		{Names: "awk gawk mawk nawk", Operands: "text", Options: "-F -v -f=read -i -e", Then: "awk"},
		{Names: "sd", Operands: "text text write"},

		{Names: "ls dir exa eza lsd", Operands: "list", Options: "-I --ignore", Here: true, Then: "listsNames"},
		{Names: "tree", Operands: "list", Options: "-L -I -P -o=write", Here: true},
		{Names: "du df stat dust getfacl lsattr", Operands: "list", Options: "-c --format -d --max-depth --exclude"},
		{Names: "find gfind", Instead: "find"},
		{Names: "fd fdfind", Operands: "text list", Options: "-e --extension -t --type -d --max-depth -E --exclude",
			Here: true, Instead: "fd"},
		{Names: "locate mdfind", Does: "surveys", Operands: "text"},

		{Names: "mkdir mkfifo", Operands: "create", Options: "-m --mode"},
		{Names: "touch", Operands: "write", Options: "-d -t -r --date --reference"},
		{Names: "tee sponge", Operands: "write", Then: "tee"},
		{Names: "truncate fallocate", Operands: "write", Options: "-s --size -l -r", Then: "truncate"},
		{Names: "dos2unix unix2dos strip", Operands: "write"},
		{Names: "rm unlink rmdir shred srm trash trash-put rimraf wipe", Operands: "remove"},
		{Names: "cp gcp", Operands: "text", Options: "-t --target-directory -S", Then: "copyFiles"},
		{Names: "install", Operands: "text", Options: "-t -m --mode -o -g",
			When: []Row{{Names: "-d", Operands: "create"}}, Then: "install"},
		{Names: "mv gmv", Operands: "text", Options: "-t --target-directory -S", Then: "moveFiles"},
		{Names: "ln link", Operands: "text", Options: "-t --target-directory -S", Then: "linkFiles"},
		{Names: "rename", Operands: "text move"},
		{Names: "chmod", Instead: "chmod"},
		{Names: "chown chgrp", Operands: "text write", Then: "chown"},
		{Names: "chattr chflags setfacl xattr", Operands: "text write"},
		{Names: "dd", Instead: "dd"},
		{Names: "split csplit", Does: "edits", Operands: "read write text", Options: "-n -l -b -a --filter=shell"},
		{Names: "patch", Does: "edits", Operands: "write read",
			Options: "-p -i=read --input=read -o=write -d=chdir --directory=chdir", Then: "patchInput"},
		{Names: "apply_patch applypatch", Instead: "applyPatch"},
		{Names: "vi vim nvim nano emacs ed ex", Does: "runs", Operands: "write", Options: "-c --cmd --eval -u",
			Then: "editorCommands"},

		{Names: "tar gtar bsdtar", Operands: "text",
			Options: "-f --file -C=chdir --directory=chdir -T=read --files-from=read -X --exclude -I=shell " +
				"--use-compress-program=shell --to-command=shell --checkpoint-action --strip-components",
			Instead: "tar"},
		{Names: "zip", Operands: "write tree", Options: "-x -i -P -TT=shell --unzip-command=shell",
			When: []Row{{Names: "-m --move", Operands: "write move"}}},
		{Names: "unzip", Operands: "read text", Options: "-d=chdir -x -P", Does: "edits",
			When: []Row{{Names: "-l -p -t -v -Z", Does: "inert"}}},
		{Names: "7z 7za 7zz unrar cpio ar", Does: "runs", Operands: "text tree"},
		{Names: "zipinfo", Operands: "read"},
		{Names: "gzip gunzip bzip2 bunzip2 xz unxz zstd unzstd lz4 brotli", Operands: "write", Options: "-o=write",
			Decodes: true,
			When:    []Row{{Names: "-c --stdout -l -t", Operands: "tree"}}},
	}
}
