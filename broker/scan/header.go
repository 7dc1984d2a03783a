package scan

import (
	"bytes"
	"encoding/base64"
)

// detectUserOption finds the password of curl's -u user:password.
func detectUserOption(f *finder, text []byte, at int) {
	i := max(skipLiteral(text, at, " -u "), skipLiteral(text, at, " --user "))
	if i < 0 {
		return
	}
	i, _ = quotes.skip(text, i, 1)
	i, _ = userChars.skip(text, i, maxUser)
	i = skipLiteral(text, i, ":")
	if i < 0 {
		return
	}
	end, _ := passwordChars.skip(text, i, maxPassword)
	if isPassword(f.chars(text, i, end)) {
		f.reportContext(i, end, "Password")
	}
}

// detectBearer finds the token after the word Bearer.
func detectBearer(f *finder, text []byte, at int) {
	i := skipFolded(text, at, "bearer")
	if i < 0 {
		return
	}
	start, gap := blanks.skip(text, i, 4)
	if gap == 0 {
		return
	}
	end, _ := bearerChars.skip(text, start, maxValue)
	end = trimEnd(text, start, end, ".:")
	if next, _ := char(text, end); next != '(' && isToken(f.chars(text, start, end)) {
		f.reportContext(start, end, "BearerToken")
	}
}

// detectBasic finds user:password in base64 after the word Basic.
func detectBasic(f *finder, text []byte, at int) {
	start := skipFolded(text, at, "basic ")
	if start < 0 {
		return
	}
	end, _ := base64Chars.skip(text, start, maxValue)
	if _, _, ok := splitBasic(f.chars(text, start, end)); ok {
		f.reportContext(start, end, "BasicAuth")
	}
}

func splitBasic(encoded []byte) (user, password []byte, ok bool) {
	if len(encoded) < 12 {
		return nil, nil, false
	}
	plain, err := base64.RawStdEncoding.AppendDecode(nil, bytes.TrimRight(encoded, "="))
	if err != nil || bytes.ContainsFunc(plain, func(r rune) bool { return r < ' ' || r == 0xfffd }) {
		return nil, nil, false
	}
	return bytes.Cut(plain, []byte(":"))
}

// detectMySQLOption finds the password of mysql -pPASSWORD, and of mysqldump and its kin.
func detectMySQLOption(f *finder, text []byte, at int) {
	i := skipLiteral(text, at, "mysql")
	for words := 0; i >= 0 && words < 10; words++ {
		i, _ = passwordChars.skip(text, i, 64)
		if start := skipLiteral(text, i, " -p"); start >= 0 {
			start, _ = quotes.skip(text, start, 1)
			if end, _ := passwordChars.skip(text, start, maxUser); isPassword(f.chars(text, start, end)) {
				f.reportContext(start, end, "Password")
			}
			return
		}
		i = skipLiteral(text, i, " ")
	}
}

var cookieChars = classOf("0-9A-Za-z._~+/=|%-")

// detectCookies finds the cookies of a header that are named as a login's are.
func detectCookies(f *finder, text []byte, at int) {
	const maxCookies = 32
	i := skipFolded(text, at, "cookie:")
	for n := 0; i >= 0 && n < maxCookies; n++ {
		nameStart, _ := blanks.skip(text, i, 2)
		nameEnd, _ := nameChars.skip(text, nameStart, maxNamePart)
		start := skipLiteral(text, nameEnd, "=")
		if start < 0 {
			return
		}
		end, _ := cookieChars.skip(text, start, maxValue)
		name := f.chars(text, nameStart, nameEnd)
		if (containsFold(name, "sess") || hasSuffixFold(name, "sid")) && isToken(f.chars(text, start, end)) {
			f.reportContext(start, end, "SessionCookie")
		}
		i = skipLiteral(text, end, ";")
	}
}
