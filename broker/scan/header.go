package scan

import (
	"bytes"
	"encoding/base64"
)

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

func isLoginCookie(name []byte) bool {
	return containsFold(name, "sess") || hasSuffixFold(name, "sid") || containsFold(name, "auth") ||
		containsFold(name, "token") || containsFold(name, "remember") || containsFold(name, "jwt")
}

var cookieChars = classOf("0-9A-Za-z._~+/=|%-")

// detectCookies finds the cookies of a header that are named as a login's are.
func detectCookies(f *finder, text []byte, at int) {
	const maxCookies = 32
	i := skipFolded(text, at, "cookie")
	if i < 0 {
		return
	}
	a, ok := readAssignment(text, i)
	if f.hasRecord(text, at, i) {
		a, ok = f.recordValue(text, i)
	}
	if !ok {
		return
	}
	i = a.start
	for n := 0; i >= 0 && n < maxCookies; n++ {
		nameStart, _ := blanks.skip(text, i, 2)
		nameEnd, _ := nameChars.skip(text, nameStart, maxNamePart)
		start := skipLiteral(text, nameEnd, "=")
		if start < 0 {
			return
		}
		end, _ := cookieChars.skip(text, start, maxValue)
		name := f.chars(text, nameStart, nameEnd)
		if isLoginCookie(name) && isToken(f.chars(text, start, end)) {
			f.reportContext(start, end, "SessionCookie")
		}
		i = skipLiteral(text, end, ";")
	}
}
