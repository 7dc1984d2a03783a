package ui

import (
	"crypto/rand"
	"crypto/subtle"
	"net/http"
	"sync/atomic"
)

// keyHeader carries the key. It is not a cookie, because a browser sends a cookie to
// every port of a host, and so to any page that a run serves.
const keyHeader = "X-Agentctl-Key"

const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'"

// access says who may use the page. The link's token opens it once, and gives that
// browser the key. Only requests with the key see or change anything.
type access struct {
	host       string // the listener's address, and the only Host that is served
	token, key string
	opened     atomic.Bool
}

func newAccess(host string) *access { return &access{host: host, token: rand.Text(), key: rand.Text()} }

func (a *access) link() string { return "http://" + a.host + "/?token=" + a.token }

func same(given, secret string) bool {
	return subtle.ConstantTimeCompare([]byte(given), []byte(secret)) == 1
}

// open reports whether this is the link's first use.
func (a *access) open(token string) bool { return same(token, a.token) && !a.opened.Swap(true) }

// foreign says why a request is not the user's own, or returns "".
func (a *access) foreign(r *http.Request) string {
	origin, site := r.Header.Get("Origin"), r.Header.Get("Sec-Fetch-Site")
	switch {
	case r.Host != a.host: // a name that was made to lead to loopback
		return "This page answers only at " + a.host + "."
	case origin != "" && origin != "http://"+a.host:
		return "This page takes no request from another page."
	case site == "same-site", site == "cross-site": // a link, image or frame, which send no Origin
		return "This page cannot be opened from another page. Paste its link into the address bar."
	}
	return ""
}

// local refuses foreign requests, and keeps every answer out of frames, caches and other pages.
func (a *access) local(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for name, value := range map[string]string{
			"Content-Security-Policy": contentPolicy, "X-Content-Type-Options": "nosniff",
			"Cross-Origin-Opener-Policy": "same-origin", "Cross-Origin-Resource-Policy": "same-origin",
			"Referrer-Policy": "same-origin", "Cache-Control": "no-store",
		} {
			w.Header().Set(name, value)
		}
		if why := a.foreign(r); why != "" {
			http.Error(w, why, http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// keyed refuses a request that lacks the key.
func (a *access) keyed(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !same(r.Header.Get(keyHeader), a.key) {
			http.Error(w, "This browser has not been let in. Run agentctl ui again, and open the link that it prints.",
				http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
}
