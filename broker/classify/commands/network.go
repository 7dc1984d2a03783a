package commands

func networkRows() []Row {
	return []Row{
		{Names: "curl", Operands: "text", Then: "curl", Decodes: true,
			Options: "-X --request -d --data --data-raw --data-binary --data-ascii --data-urlencode --json -F " +
				"--form --form-string -T=read --upload-file=read -o --output --output-dir -D=write " +
				"--dump-header=write -c=write --cookie-jar=write --trace=write -K=read --config=read -H=mention " +
				"--header=mention -b=mention --cookie=mention -E=read --cert=read --key=read --cacert " +
				"--netrc-file=read --unix-socket=read --url -A --user-agent -e --referer -u --user -w --write-out " +
				"-m --max-time --connect-timeout --retry --retry-delay --retry-max-time --max-redirs -x --proxy " +
				"--noproxy --resolve --connect-to -r --range -C --proto --limit-rate --oauth2-bearer"},
		{Names: "wget aria2c", Operands: "text", Then: "wget", Decodes: true,
			Options: "-O --output-document -P=chdir --directory-prefix=chdir -o=write -i=read --input-file=read " +
				"--post-data --body-data --post-file=read --body-file=read --method --header -U --user-agent -T " +
				"--timeout -t --tries"},
		{Names: "http https xh httpie", Operands: "text", Options: "-o=write --output=write -a --auth", Then: "httpie",
			Decodes: true},
		{Names: "ssh mosh autossh", Operands: "text rest", Then: "ssh",
			Options: "-p -i -l -o -F -J -L -R -D -W -b -c -m -E -S -B"},
		{Names: "sshpass", Operands: "wrapped", Options: "-p -f=read"},
		{Names: "scp", Operands: "text", Options: "-P -i -o -F -J -S=shell -l -c", Then: "copyRemote"},
		{Names: "rsync", Operands: "text",
			Options: "-e=shell --rsh=shell --exclude --include -f --filter --exclude-from --files-from=read",
			Then:    "copyRemote"},
		{Names: "sftp ftp lftp tftp smbclient mail mailx sendmail mutt msmtp swaks", Does: "changes"},
		{Names: "nc ncat netcat telnet", Operands: "text", Options: "-e -c --exec --sh-exec -p -w -s -q",
			Then: "netcat", Decodes: true},
		{Names: "socat", Does: "connects", Decodes: true, Then: "socat"},
		{Names: "ngrok cloudflared lt localtunnel bore chisel frpc tailscale", Does: "changes"},
		{Names: "nmap masscan hydra sqlmap nikto hping3 tcpdump tshark", Does: "connects", Operands: "text"},
		{Names: "ping ping6 dig nslookup host traceroute mtr whois", Does: "queries", Operands: "text",
			Then: "carriesName"},
		{Names: "openssl", Long: true, Options: "-in=read -out=write -keyout=write -key=read", Decodes: true,
			Subs: []Row{{Names: "s_client s_server", Does: "connects"}}},

		{Names: "psql mysql mariadb mongo mongosh clickhouse-client cqlsh sqlcmd redis-cli valkey-cli", Does: "runs",
			Then: "database", Telling: true},
		{Names: "sqlite3 duckdb", Does: "runs", Then: "sqlite"},
	}
}
