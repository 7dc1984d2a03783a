package scan

import (
	"bytes"
	"iter"
	"slices"
	"strings"
)

// What people choose has no form, so it is judged by what else could stand in
// its place. A certainty is how much the place rules out.
type certainty uint8

const (
	hinted   certainty = iota // a word or a variable could: an argument, a cell, or after "name = "
	setting                   // a label or a rule could: in quotes, or on a line of YAML
	property                  // a translation could: name=value on a line, or a command's option
	stated                    // only a reference or a placeholder could: NAME=value
)

// admits reports whether value, in a password's place of this certainty, is one.
func (c certainty) admits(value []byte) bool {
	const shortest = 6
	spaced := bytes.IndexByte(value, ' ') >= 0
	switch {
	case len(value) < MinValue, c < stated && spaced && !isPassphrase(value) && !isScrambled(value):
		return false
	case isPointer(value), isPlaceholder(value), isExample(value):
		return false
	case c == stated, isScrambled(value) && (hasDigit(value) || !spaced):
		return true
	case len(value) < shortest, isLookalike(value), bytes.ContainsAny(value[:1], " +,);"):
		return false
	case spaced:
		return isPassphrase(value)
	case len(value) >= minToken && isDense(value):
		return true
	case isNumber(value):
		return c > hinted || len(value) >= minPassword
	case !slices.ContainsFunc(value, isLetter):
		return false
	case hasNumber(value), hasSign(value):
		return true
	case c == hinted:
		return (bytes.IndexByte(value, '-') > 0 || (hasDigit(value) && isWorded(value))) && isPassphrase(value)
	case isPassphrase(value):
		return true
	case hasDigit(value) && (c == property || !isProse(value)):
		return true
	}
	// A label starts with a capital, or has letters of another alphabet.
	end, _ := lowerNameChars.skip(value, 0, len(value))
	return end == len(value) && (c == property || len(value) >= minPassword) && !isProse(value)
}

var lowerNameChars = classOf("0-9a-z_-")

// hasSign reports whether value has a sign that names and labels lack. A full stop or
// an exclamation mark after a word may end a sentence, but not after a digit.
func hasSign(value []byte) bool {
	return bytes.ContainsAny(value, "@#$%^&*") ||
		(bytes.ContainsAny(value, "!?+=~") && (hasDigit(value) || hasHump(value)))
}

// hasHump reports whether a capital follows a small letter.
func hasHump(value []byte) bool {
	for i := 1; i < len(value); i++ {
		if isLower(value[i-1]) && isUpper(value[i]) {
			return true
		}
	}
	return false
}

// usualNumbers are those that names in code have, as in base64 and pkcs12.
var usualNumbers = wordSet("16 32 64 128 256 192 384 512 509 768 1024 2048 4096")

// hasNumber reports whether value has digits as a password does: a number such
// as a year, or several digits in place of letters.
func hasNumber(value []byte) bool {
	runs := 0
	for number := range bytes.FieldsFuncSeq(value, func(r rune) bool { return !digits.has(r) }) {
		if usualNumbers.has(number) {
			continue
		}
		runs++
		if len(number) >= 2 || runs >= 2 {
			return true
		}
	}
	return false
}

func isNumber(value []byte) bool {
	end, n := digits.skip(value, 0, len(value))
	return n > 0 && end == len(value)
}

// wordsIn yields the runs of letters in value, split where camel case starts a word.
func wordsIn(value []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for run := range bytes.FieldsFuncSeq(value, func(r rune) bool { return r < 128 && !letters[r] }) {
			start := 0
			for i := 1; i <= len(run); i++ {
				if i < len(run) && !hasHump(run[i-1:i+1]) {
					continue
				}
				if !yield(run[start:i]) {
					return
				}
				start = i
			}
		}
	}
}

// A vocabulary is a set of words in lower case.
type vocabulary map[string]bool

func wordSet(list string) vocabulary {
	v := vocabulary{}
	for word := range strings.FieldsSeq(list) {
		v[word] = true
	}
	return v
}

// has reports whether word, in any letter case, is in the set.
func (v vocabulary) has(word []byte) bool {
	var folded [24]byte
	if len(word) == 0 || len(word) > len(folded) {
		return false
	}
	for i, c := range word {
		folded[i] = lower(c)
	}
	return v[string(folded[:len(word)])]
}

// count returns how many words value has, and how many of them are in the set.
func (v vocabulary) count(value []byte) (found, all int) {
	for word := range wordsIn(value) {
		all++
		if v.has(word) {
			found++
		}
	}
	return found, all
}

// proseWords are those of messages, descriptions and code, and seldom of a passphrase.
var proseWords = wordSet(`a an the to of for in on at by with from and or not no is are was be been has have must
	should may can cannot will if else when this that it its as use used please enter provide type choose set new
	current confirm confirmation required optional invalid valid incorrect wrong match matches empty blank missing
	least most too short long length characters letters contain contains min max default generated hashed encrypted
	stored user username login account auth form field input label error errors message messages reset change changed
	forgot update updated validation string text value name hash await return lambda nil none self get read prompt
	config settings env file data plain basic digest bcrypt de la le el der die das und ist nicht mot passe
	password passwd secret secrets token key api app client oauth tls ssl cert db prod dev production registry deploy
	color primary state step version v lock icon mdi fa outline see ask vault item me my some strong secure random
	setup backup plaintext cleartext argument parameter option protection authentication candidate yescrypt
	wachtwoord salasana adgangskode passord lozinka parola`)

func isProse(value []byte) bool {
	found, all := proseWords.count(value)
	return found*3 >= all
}

// isPassphrase reports whether value is several words that make no sentence.
func isPassphrase(value []byte) bool {
	if end, _ := phraseChars.skip(value, 0, len(value)); end < len(value) && !hasDigit(value) {
		return false
	}
	var all, capitalised, short int
	for word := range wordsIn(value) {
		all++
		if isUpper(word[0]) {
			capitalised++
		}
		if len(word) < 3 {
			short++
		}
	}
	numbered := hasDigit(value)
	switch {
	case all < 3 && (all < 2 || !numbered), short*3 >= all, isProse(value):
		return false
	case bytes.ContainsAny(value, ",:;(){}<>=/"), value[len(value)-1] == '.':
		return false
	case bytes.IndexByte(value, ' ') >= 0 && capitalised > 0:
		return numbered || (capitalised == all && all >= 4) // anything else is a title or a sentence
	}
	return !bytes.Equal(value, bytes.ToUpper(value)) // a constant
}

var phraseChars = classOf("0-9A-Za-z _.!-")

// isLookalike reports whether value is what source code puts under a password's
// name in place of one: a validation rule, a selector, a pattern, an address or another name.
func isLookalike(value []byte) bool {
	if isDense(value) && !hasPasswordWord(value) {
		return false
	}
	return isRule(value) || isSelector(value) || namesSecret(value) || isAddress(value)
}

var ruleWords = wordSet(
	"required nullable sometimes confirmed string min max minlength maxlength between same regex omitempty")

// isRule knows required|min:8, and a regular expression.
func isRule(value []byte) bool {
	found, _ := ruleWords.count(value)
	if found > 0 && bytes.ContainsAny(value, "|:,=") {
		return true
	}
	return value[0] == '^' && (value[len(value)-1] == '$' || bytes.ContainsAny(value, "[(\\"))
}

// isSelector knows #login-2, .field, input[name=x] and //input[@id].
func isSelector(value []byte) bool {
	end, _ := lowerNameChars.skip(value, 1, len(value))
	switch {
	case value[0] == '.', bytes.HasPrefix(value, []byte("//")), bytes.HasPrefix(value, []byte("input")):
		return true
	case value[0] == '#':
		return hasPasswordWord(value) || (end == len(value) && (!hasNumber(value) || bytes.ContainsAny(value, "-_")))
	}
	return bytes.IndexByte(value, '[') >= 0 && bytes.IndexByte(value, '=') > 0 && value[len(value)-1] == ']'
}

// isAddress knows ann@example.com, lib@1.2.3, 8080:80 and 2026-01-31.
func isAddress(value []byte) bool {
	if end, _ := figureChars.skip(value, 0, len(value)); end == len(value) {
		return !isNumber(value)
	}
	_, host, found := bytes.Cut(value, []byte("@"))
	end, _ := domainChars.skip(host, 0, len(host))
	return found && end == len(host) && bytes.IndexByte(host, '.') > 0 && !hasNumber(host) && !hasBothCases(host)
}

var figureChars = classOf("0-9.:TZv^~+-")

func hasPasswordWord(value []byte) bool { return containsFold(value, "passw") }

var secretNouns = wordSet("pass pwd pw passphrase secret secrets token key credential credentials creds auth")

// namesSecret reports whether value is the name of a field, a variable or a message about a secret.
func namesSecret(value []byte) bool {
	var last []byte
	for word := range wordsIn(value) {
		last = word
	}
	known, all := proseWords.count(value)
	switch {
	case known == all && all >= 2 && !hasSign(value) && !hasBothCases(value) && hasPasswordWord(value):
		return true
	case hasNumber(value), bytes.ContainsAny(value, "!@%^&*") && bytes.IndexByte(value, ' ') < 0:
		return false
	case bytes.IndexByte(value, '_') > 0 && bytes.Equal(value, bytes.ToUpper(value)):
		return true
	}
	return hasPasswordWord(value) || secretNouns.has(last)
}

// pointerStarts begin a reference to a secret, or its hash or ciphertext.
var pointerStarts = strings.Fields(`arn: urn: env: file: vault: ssm: secretsmanager: classpath: keyring: ref+ projects/ alias/
	@Microsoft. @string/ @drawable/ @color/ @id/ @+id/
	!Ref !Sub !GetAtt !secret !vault !env <% %env( ENC[ ENC( {cipher} encrypted: AQICAH $ANSIBLE_VAULT
	$1$ $2a$ $2b$ $2y$ $5$ $6$ $y$ $P$ $apr1$ $argon2 $pbkdf2 $scrypt pbkdf2_ pbkdf2: scrypt: argon2$ {SHA {SSHA {MD5 {bcrypt}
	{CRYPT} {pbkdf2 {scrypt {argon2 {sha256} SCRAM-SHA- sha256: sha512- sha256- $env: ./ ../ ~/ [REDACTED`)

// wrappings are the first and last signs of a template's blank.
var wrappings = wordSet("{} [] <> () %% @@ __ **")

var fileEndings = wordSet("txt json pem key p12 pfx jks yml yaml env crt php html erb js ts py rb sh gpg enc log")

// codeRoots start an expression that reads a value from somewhere else.
var codeRoots = wordSet(`process os env environ settings config conf cfg self this var local data module args opts options
	params props req request form ctx secrets values each random_password`)

// isPointer reports whether value only says where a secret is, or how to check one.
func isPointer(value []byte) bool {
	starts := func(start string) bool { return bytes.HasPrefix(value, []byte(start)) }
	holds := func(part string) bool { return bytes.Contains(value, []byte(part)) }
	first, last := value[0], value[len(value)-1]
	switch {
	case slices.ContainsFunc(pointerStarts, starts), interpolates(value), holds(placeholderStart), holds("://"):
		return true
	case holds("{{") && holds("}}"), starts("$(") && last == ')':
		return true
	case isScrambled(value):
		return false
	case starts("0x") && len(value) <= len("0x0123456789abcdef"):
		return true
	case (first == '$' || first == '@') && isIdentifier(value[1:]):
		return namesSecret(value[1:]) || !hasNumber(value) || !hasBothCases(value)
	case first == '$' && isNumber(value[1:]), starts("$("), starts("${"), holds("#{"), holds("->"), holds(">>"),
		first == '`':
		return true
	case wrappings[string([]byte{first, last})], starts("%("), holds("%s"):
		return true
	case first == '/', first == '*' && isIdentifier(value[1:]), len(value) > 3 && string(value[1:3]) == `:\`:
		return !isDense(value) || bytes.Count(value, []byte("/")) > 2
	}
	dot := bytes.LastIndexByte(value, '.')
	return (dot > 0 && fileEndings.has(value[dot+1:])) || isExpression(value)
}

// isExpression reports whether value is a call, an index or a field of a well-known object.
func isExpression(value []byte) bool {
	end, _ := pathChars.skip(value, 0, len(value))
	root, _, isMember := bytes.Cut(value[:end], []byte("."))
	switch {
	case isMember && codeRoots.has(root):
		return true
	case end == len(value) || isDense(value):
		return false
	case value[end] == '(' || value[end] == '[':
		return end == len(value)-1 || bytes.ContainsAny(value[len(value)-1:], ")],;") || quotes[value[end+1]]
	}
	return len(bytes.Trim(value[end:], ",;)}")) == 0 && !hasNumber(value)
}

var pathChars = classOf("0-9A-Za-z_.:$")

// blankWords are a value that says there is none, or what type it has.
var blankWords = wordSet(`true false yes null none nil undefined empty unset tbd string boolean bool number text varchar bytes
	required optional enabled disabled auto prompt default unknown unused masked filtered sensitive removed omitted`)

// markerWords ask the reader to fill the value in.
var markerWords = wordSet(`your yours changeme changeit changethis replace replaceme example placeholder redacted dummy todo
	fixme insert here xxx xxxx xxxxx sample fake notset fillme change generate choose enter paste`)

// isPlaceholder reports whether value is a blank to fill in.
func isPlaceholder(value []byte) bool {
	markers, _ := markerWords.count(value)
	switch {
	case blankWords.has(value), isFiller(value), distinct(value) <= 2, bytes.HasSuffix(value, []byte("...")):
		return true
	}
	// What is made only of the words of instructions is one.
	known, all := proseWords.count(value)
	if known == all && all >= 2 && !hasNumber(value) && !hasSign(value) && !isDense(value) {
		return true
	}
	return markers > 0 && !isGenerated(value)
}

// defaultWords are the passwords of development set-ups, which are also words that code is full of.
var defaultWords = strings.Fields(`dev develop development local localhost production staging testing app application
	database default administrator superuser super wordpress keycloak minio elastic search rabbitmq redis mongo mariadb
	postgresql homestead laravel docker vagrant grafana airflow`)

// isDistinctive reports whether value is unlikely to turn up in text by chance,
// so that it can be masked wherever it does.
func isDistinctive(value []byte) bool {
	word := bytes.TrimRight(value, "0123456789")
	switch {
	case len(value) < 6:
		return false
	case len(word) == 0:
		return len(value) >= minPassword && !bytes.HasPrefix(value, []byte("12345"))
	case isExample(word):
		return false
	}
	return hasDigit(value) || hasSign(value) || len(value) > minPassword || isRandom(value)
}
