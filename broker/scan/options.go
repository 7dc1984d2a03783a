package scan

import (
	"bytes"
	"strings"
)

// passwordOptions lists the programs that take a password under an option whose name does not say so.
// In these tables a name may lack its start, such as redis-cli's, where other words share that.
var passwordOptions = []struct {
	programs, option string
	attached         bool // with a space after the option, the program asks for the password
}{
	{programs: "mysql,mariadb", option: "-p", attached: true},
	{programs: "sshpass,mongo,login,influx,cqlsh,cypher-shell,rabbitmqadmin", option: "-p"},
	{programs: "is-cli,lkey-cli", option: "-a"},
	{programs: "sqlcmd,isql,ipmitool,quitto_,zip", option: "-P"},
	{programs: "ldap,c-password", option: "-w"},
	{programs: "enssl", option: "-k"},
	{programs: "7z a,7z x,7za,unrar", option: "-p", attached: true},
}

// passwordArguments lists the ends of the names of functions that take a password, by its position.
var passwordArguments = [...]string{
	`hmac.new( Fernet( KeySpec( HMAC256( HMAC512( ieParser( ieStore( crypt.hash( crypt.hashSync( hashpw( ash::make( bcrypt(
		word_hash( aKeyFor(`,
	`kCredential( dCredentials( SCredentials( sicCredentials.create( lsProvider( icV4( .auth( icAuth( stAuth( auth=( login( ls.basic(
		jwt.sign( jwt.verify( jwt.encode( jwt.decode( _bind_s( Fi.begin( eHmac( dAuthentication( .authenticate( h.basic(`,
	`etConnection( i_connect( sql_connect( mysqli( pdo( ftp_login( quelize( ap_bind( PlainAuth( eruser(
		_hmac( ateCredential(`,
	`Credentials(`,
}

func commandTriggers() (triggers []trigger) {
	add := func(literal string, read func(f *finder, text []byte, end int)) {
		folded := strings.ToLower(literal)
		triggers = append(triggers, trigger{literal: literal, detect: func(f *finder, text []byte, at int) {
			if end := skipFolded(text, at, folded); end >= 0 {
				read(f, text, end)
			}
		}})
	}
	for position, names := range passwordArguments {
		for name := range strings.FieldsSeq(names) {
			add(name, func(f *finder, text []byte, end int) {
				argument(text, end, position, func(start, end int) { f.findPassword(text, start, end, setting) })
			})
		}
	}
	for _, row := range passwordOptions {
		for program := range strings.SplitSeq(row.programs, ",") {
			add(program, func(f *finder, text []byte, end int) { f.findOption(text, end, row.option, row.attached) })
		}
	}
	for _, literal := range []string{" -u ", " --user ", " --proxy-user ", ":587 ", ":465 ", "ts auth ", "r.info="} {
		add(literal, (*finder).findPair)
	}
	for _, literal := range []string{":thin:", ":oci:", "sqlplus ", "expdp ", "impdp "} {
		add(literal, (*finder).findOracleLogin)
	}
	for _, literal := range []string{"| chpasswd", "| sudo chpasswd", "| sudo -S", "| docker login"} {
		add(literal, (*finder).findPiped)
	}
	add("login: ", (*finder).findNearby)
	add(`" "`, (*finder).findQuotedPair)
	return triggers
}

// findPassword finds text[start:end] if it is a password in a place of that certainty.
func (f *finder) findPassword(text []byte, start, end int, c certainty) {
	if c.admits(f.chars(text, start, end)) {
		f.report(hit{start: start, end: end, kind: "Password", rank: rankContext, spreads: c >= property})
	}
}

var (
	commandEnds  = classOf("|;&<>)#")
	wordEnders   = classOf("\"'`;<>|")
	continuation = classOf(" \t\r\n+")
)

// shellWord reads the next word of a command, after the blanks at i. It returns the word
// without its quotes, and where to read on, or -1 if the command has ended.
func shellWord(text []byte, i int) (start, end, next int) {
	start, _ = blanks.skip(text, i, 64)
	if r, next := char(text, start); r == '\\' || (r < ' ' && backslashes(text, start) == 3) { // the line is continued
		start, _ = continuation.skip(text, skipMargin(text, max(next, nextLine(text, next))), 64)
	}
	r, inside := char(text, start)
	if quotes.has(r) {
		a := assignment{start: inside, quote: r, depth: backslashes(text, start)}
		end, ok := a.closingQuote(text, true)
		if !ok {
			return start, start, -1
		}
		_, next = char(text, end)
		return inside, end, next
	}
	for end = start; end-start < maxUser; end = next {
		var c rune
		c, next = char(text, end)
		if c <= ' ' || wordEnders.has(c) {
			break
		}
	}
	if end == start || commandEnds.has(r) {
		return start, start, -1
	}
	return start, end, end
}

const maxWords = 16

// findOption finds the value of an option, in the command whose name goes on from i.
func (f *finder) findOption(text []byte, i int, option string, attached bool) {
	i, _ = alphanumeric.skip(text, i, 12)
	i, quoted := quotes.skip(text, i, 1)
	listed := quoted > 0 && skipLiteral(text, i, ",") >= 0 // ["mysql", "-px"]
	if r, _ := char(text, i); !listed && (r != ' ' || quoted > 0) {
		return
	}
	for words := 0; i >= 0 && words < maxWords; words++ {
		if listed {
			i = skipLiteral(text, i, ",")
		}
		if i < 0 {
			return
		}
		var start int
		start, _, i = shellWord(text, i)
		value := skipLiteral(text, start, option)
		if i < 0 || value < 0 {
			continue
		}
		r, _ := char(text, value)
		if next := skipLiteral(text, i, ","); listed && quotes.has(r) && next >= 0 {
			r, value = ' ', next
		}
		start, end, _ := shellWord(text, value)
		switch {
		case r != ' ' && option == "-k": // openssl's -key
		case r != ' ': // find's -print is no password
			f.findPassword(text, start, end, setting)
		case !attached && skipLiteral(text, start, "-") < 0:
			f.findPassword(text, start, end, property)
		}
		return
	}
}

// findPair finds the password of user:password, as curl takes it, or of smbclient's user%password.
func (f *finder) findPair(text []byte, i int) {
	start, end, _ := shellWord(text, i)
	userEnd, _ := loginChars.skip(text[:end], start, maxUser)
	user := text[start:userEnd]
	r, start := char(text[:end], userEnd)
	switch {
	case r != ':' && r != '%' && r != ',':
	case isToken(f.chars(text, start, end)):
		f.reportContext(start, end, "Password")
	case !bytes.Equal(user, text[start:end]): // docker's -u takes user:group
		f.findPassword(text, start, end, setting)
	}
}

var loginChars = classOf("0-9A-Za-z._~+@${}/-")

// findOracleLogin finds the password of user/password@database.
func (f *finder) findOracleLogin(text []byte, i int) {
	i, _ = blanks.skip(text, max(i, skipFolded(text, i, "-s ")), 4)
	i, n := nameChars.skip(text, i, maxUser)
	start := skipLiteral(text, i, "/")
	if n == 0 || start < 0 {
		return
	}
	start, end, _ := shellWord(text, start)
	if at := bytes.LastIndexByte(text[start:end], '@'); at >= 0 {
		end = start + at
	}
	f.findPassword(text, start, end, property)
}

// findPiped finds what echo gives to the command that ends at i, which reads a password.
func (f *finder) findPiped(text []byte, i int) {
	floor := max(0, i-maxUser*2)
	n := bytes.LastIndex(text[floor:i], []byte("echo "))
	if n < 0 {
		return
	}
	start, end, next := shellWord(text, max(floor+n+len("echo"), skipLiteral(text, floor+n, "echo -n")))
	if next < 0 || skipLiteral(text, next, " |") < 0 {
		return
	}
	user, _ := nameChars.skip(text[:end], start, maxUser)
	f.findPassword(text, max(start, skipLiteral(text[:end], user, ":")), end, property)
}

// argument reads a list in brackets from i on, and calls visit with the inside of the
// argument at that position, if it is quoted. It returns the list's end, or -1.
func argument(text []byte, i, position int, visit func(start, end int)) int {
	const maxNesting = 4
	depth := 0
	for range maxLine {
		r, next := char(text, i)
		switch {
		case quotes.has(r):
			a := assignment{start: next, quote: r, depth: backslashes(text, i)}
			end, ok := a.closingQuote(text, true)
			if !ok {
				return -1
			}
			if position == 0 && depth == 0 {
				visit(next, end)
			}
			_, next = char(text, end)
		case r == ',' && depth == 0:
			position--
		case r == '(', r == '{':
			depth++
		case r == ')' && depth == 0:
			return next
		case r == ')', r == '}':
			depth--
		case r == endOfText, r == ';', depth < 0, depth > maxNesting:
			return -1
		}
		i = next
	}
	return -1
}
