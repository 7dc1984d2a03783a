package classify

import (
	"net/netip"
	"net/url"
	"path"
	"slices"
	"strings"

	"agentctl/broker/action"
	"agentctl/broker/netaddr"
)

// reach adds the part for contacting a URL or a host.
func (c *call) reach(address, method string, template *action.Part) {
	if name, ok := strings.CutPrefix(strings.ToLower(address), "file:"); ok {
		c.fileURL(address[len(address)-len(name):], template.Has(action.ChangesRemote))
		return
	}
	p := *template
	p.Host, p.Method = hostOf(address), method
	ip, _ := netip.ParseAddr(p.Host)
	switch {
	case p.Host == "":
		mark(&p, action.Unresolved)
	case p.Host == "localhost" || strings.HasSuffix(p.Host, ".localhost") || ip.IsLoopback() || ip.IsUnspecified():
		// What a local server does on a request is as unknown as what a script does.
		p = action.Part{Type: action.Network, Scope: action.Local, Tier: action.Opaque, Host: p.Host, Method: method}
	case netaddr.SpaceOfHost(p.Host) == netaddr.Forbidden:
		p = reveals // a cloud's metadata service hands out credentials
	}
	c.effect(&p)
}

func (c *call) fileURL(name string, writes bool) {
	if rest, ok := strings.CutPrefix(name, "//"); ok {
		_, name, _ = strings.Cut(rest, "/")
		name = "/" + name
	}
	if decoded, err := url.PathUnescape(name); err == nil {
		name = decoded
	}
	if writes {
		c.touch(write, name)
	} else {
		c.touch(read, name)
	}
}

// hostOf returns the host in a URL, in host:path or in user@host, or "".
func hostOf(address string) string {
	if _, rest, ok := strings.Cut(address, "://"); ok {
		address = rest
	}
	if end := strings.IndexAny(address, "/?#"); end >= 0 {
		address = address[:end]
	}
	if strings.Contains(address, `\`) || hasGap(address[:max(0, strings.LastIndexByte(address, '@'))]) {
		return "" // programs disagree on where the host is
	}
	address = address[strings.LastIndexByte(address, '@')+1:]
	if end := strings.IndexByte(address, ']'); end >= 0 {
		address = address[:end+1]
	} else if before, port, _ := strings.Cut(address, ":"); !hasGap(port) || before == "localhost" ||
		before == "127.0.0.1" {
		address = before
	}
	host, _ := netaddr.ParseHost(address)
	return host
}

// isRemote reports whether arg is a URL, or host:path as scp and git read it.
func isRemote(arg string) bool {
	host, _, found := strings.Cut(arg, ":")
	return found && host != "" && !strings.Contains(host, "/")
}

// source reads an argument that may be a URL to fetch from.
func (c *call) source(arg string) bool {
	if !strings.Contains(arg, "://") && !strings.HasPrefix(arg, "git@") {
		return false
	}
	c.reach(arg, "GET", &queries)
	return true
}

func (c *call) request(address, method string) {
	method = strings.ToUpper(method)
	if among("GET HEAD OPTIONS", method) {
		c.reach(address, method, &queries)
	} else {
		c.reach(address, method, &changes)
	}
}

// download writes what was fetched to a file.
func (c *call) download(name string) {
	if name != "-" {
		c.touch(write, name)
		c.store(name, c.unknownOutput(), false)
	}
}

func remoteName(address string) string {
	address, _, _ = strings.Cut(address, "?")
	return "./" + path.Base(address)
}

func curl(c *call) {
	method, data := "GET", c.given("-d --data* --json -F --form")
	switch {
	case c.has("-T --upload-file"):
		method = "PUT"
	case len(data) > 0 && !c.has("-G --get"):
		method = "POST"
	case c.has("-I --head"):
		method = "HEAD"
	}
	if explicit := c.last("-X --request"); explicit != "" {
		method = explicit
	}
	for _, value := range data {
		if i := strings.IndexAny(value, "@<"); i == 0 || (i > 0 && value[i-1] == '=') {
			name, _, _ := strings.Cut(value[i+1:], ";")
			c.touch(read, c.tilde(name, c.state))
		}
	}
	if c.has("-x --proxy --socks* --resolve --connect-to") {
		c.effectBecause(&connects, "curl connects somewhere other than its URL")
	}
	if c.has("-K --config") {
		c.effectBecause(&hidden, "curl takes its arguments from a file")
	}
	dir := c.last("--output-dir")
	for _, name := range c.given("-o --output") {
		c.download(path.Join(dir, name))
	}
	saves := c.has("-O --remote-name")
	for _, address := range slices.Concat(c.operands, c.given("--url")) {
		c.request(address, method)
		if saves {
			c.download(path.Join(dir, remoteName(address)))
		}
	}
}

func wget(c *call) {
	method := "GET"
	if c.has("--post-data --post-file") {
		method = "POST"
	} else if c.has("--method") {
		method = c.last("--method")
	}
	addresses := c.operands
	if c.has("-i --input-file") {
		addresses = append(addresses, gap("list"))
	}
	for _, address := range addresses {
		c.request(address, method)
		if name := c.last("-O --output-document"); name != "" {
			c.download(name)
		} else if !c.has("--spider") {
			c.download(remoteName(address))
		}
	}
}

func httpie(c *call) {
	args, method := c.operands, "GET"
	if len(args) > 1 && among("GET HEAD POST PUT PATCH DELETE", strings.ToUpper(args[0])) {
		args, method = args[1:], args[0]
	} else if len(args) > 1 || c.stdin != "" {
		method = "POST"
	}
	if len(args) == 0 {
		return
	}
	for _, item := range args[1:] {
		if _, name, ok := strings.Cut(item, "@"); ok {
			c.use(mention, c.tilde(name, c.state))
		}
	}
	if strings.HasPrefix(args[0], ":") {
		args[0] = "localhost" + args[0]
	}
	c.request(args[0], method)
}

// ssh can do anything on the other machine, and on this one if that is where it goes.
func ssh(c *call) {
	for _, option := range c.given("-o") {
		key, line, _ := strings.Cut(strings.Replace(option, " ", "=", 1-strings.Count(option, "=")), "=")
		if strings.HasSuffix(strings.ToLower(key), "command") {
			c.shell(line)
		}
	}
	if len(c.operands) > 0 && !c.has("-G") {
		c.login(c.operands[0])
	}
}

func (c *call) login(address string) {
	p := changes
	p.Host = hostOf(address)
	c.effect(&p)
}

func copyRemote(c *call) {
	last := len(c.operands) - 1
	if last < 1 {
		return
	}
	if c.name == "rsync" && c.has("-n --dry-run --list-only") {
		for _, operand := range c.operands {
			if isRemote(operand) {
				c.reach(operand, "", &queries)
			} else {
				c.touch(list, operand)
			}
		}
		return
	}
	to := c.operands[last]
	for _, from := range c.operands[:last] {
		switch {
		case isRemote(from):
			c.reach(from, "", &queries)
		case c.has("--remove-source-files"):
			c.touch(move, from)
		default:
			c.touch(tree, from)
		}
		if !isRemote(to) && strings.HasSuffix(from, "/") {
			c.touch(fill, to)
		} else if !isRemote(to) {
			c.deliver(from[strings.LastIndexByte(from, ':')+1:], to, false)
		}
	}
	if isRemote(to) || startsWithGap(to) {
		c.login(to)
	} else if c.has("--del*") {
		c.touch(remove, to+"/*")
	}
}

func netcat(c *call) {
	switch {
	case c.has("-e -c --exec --sh-exec"):
		c.effectBecause(&hidden, c.name+" connects a program to a socket")
	case c.has("-U"):
		c.touch(write, c.operand(0))
	case c.has("-l"):
		c.effect(&connects)
	default:
		c.reach(c.operand(0), "", &connects)
	}
}

func database(c *call) {
	unseen := hasGap(c.stdin) || c.has("-f --file")
	setsKey := among("redis-cli valkey-cli", c.name) && c.anyOperand("set SET")
	if unseen || setsKey || c.changesData() {
		c.effect(&changes)
	}
}

// changesData reads a database client's statements for ones that change data.
func (c *call) changesData() bool {
	statements := strings.FieldsFunc(strings.ToLower(withoutStrings(strings.Join(c.args, " ")+" "+c.stdin)),
		func(r rune) bool {
			return r > 0x7f || !isNameByte(byte(r))
		})
	if i := slices.Index(statements, "create"); i > 0 && statements[i-1] == "show" {
		statements[i] = ""
	}
	return slices.ContainsFunc(statements, func(word string) bool {
		return among("drop dropdatabase truncate delete deletemany deleteone update updatemany insert create alter "+
			"grant revoke "+
			"flushall flushdb del shutdown remove", word)
	})
}

// withoutStrings drops the single-quoted text of a statement that only selects.
func withoutStrings(statement string) string {
	pieces := strings.Split(statement, "'")
	if !strings.Contains(strings.ToLower(pieces[0]), "select ") || strings.ContainsAny(statement, `\$"`) ||
		strings.Contains(statement, "--") {
		return statement
	}
	for i := 1; i < len(pieces); i += 2 {
		pieces[i] = ""
	}
	return strings.Join(pieces, " ")
}

func socat(c *call) {
	if plain := strings.ToLower(c.plain); strings.Contains(plain, "exec:") || strings.Contains(plain, "system:") {
		c.effect(&hidden)
	}
}

func carriesName(c *call) {
	if hasGap(c.plain) { // a name can carry data out
		c.effect(&connects)
	}
}

func sqlite(c *call) {
	if c.changesData() {
		c.touch(write, c.operand(0))
	}
	for _, arg := range c.operands {
		if escape, line, _ := strings.Cut(arg, " "); escape == ".shell" || escape == ".system" {
			c.shell(line)
		}
	}
}
