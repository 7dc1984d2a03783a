// Package ui serves the live page: runs and their questions, a run's changes, and the
// setup. It is a client of the operator socket, with no rights of its own.
package ui

import (
	"bytes"
	"cmp"
	"context"
	"embed"
	"errors"
	"html/template"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"agentctl/agentctl/internal/changes"
	"agentctl/agentctl/internal/integrate"
	"agentctl/agentctl/internal/trail"
	"agentctl/agentctl/internal/view"
	"agentctl/broker/api"
	"agentctl/broker/audit"
	"agentctl/broker/client"
	"agentctl/broker/rpc"
	"agentctl/broker/scan"
	"agentctl/platform/dirs"
)

//go:embed page
var files embed.FS

const (
	maxBody = 16 << 10
	redial  = 250 * time.Millisecond
)

// Options are what the page is made from.
type Options struct {
	Layout dirs.Layout
	// Workspace is the one that the setup is checked for.
	Workspace string
	Tools     []*integrate.Integration
	// Scanner masks the secrets in a diff.
	Scanner *scan.Scanner
	// While is how long "for a while" is.
	While time.Duration
	// Ready is given the one-time link, once it works.
	Ready func(link string)
}

type server struct {
	Options
	access    *access
	templates *template.Template
	store     changes.Store
	stories   storyCache
	// broker is the latest connection. While it lasts, runs are kept away from the page's port.
	broker atomic.Pointer[rpc.Conn]
}

// Serve serves the page on a loopback port until ctx ends.
func Serve(ctx context.Context, o Options) error {
	listener, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return err
	}
	defer listener.Close()
	s := &server{Options: o, access: newAccess(listener.Addr().String()), store: changes.Open(o.Layout)}
	if s.templates, err = template.New("").Funcs(words()).ParseFS(files, "page/*.html"); err != nil {
		return err
	}
	port := listener.Addr().(*net.TCPAddr).AddrPort().Port()
	if err := s.connect(ctx, client.StartBroker, port); err != nil {
		return err
	}
	go s.reconnect(ctx, port)
	o.Ready(s.access.link())

	web := &http.Server{Handler: s.routes(), ReadHeaderTimeout: time.Minute}
	context.AfterFunc(ctx, func() { web.Close() })
	if err := web.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func words() template.FuncMap {
	return template.FuncMap{
		"text": view.Text, "clip": view.Clip, "lines": view.Block, "count": view.Count[int], "join": strings.Join,
		"protection": view.Protection, "part": view.Part, "extent": view.Extent,
		"clock": func(t time.Time) string { return t.Local().Format(time.TimeOnly) },
		"date":  func(t time.Time) string { return t.Local().Format("Mon 2 Jan 15:04") },
	}
}

// connect has the broker keep every run away from port, for as long as the connection lasts.
func (s *server) connect(ctx context.Context, start client.Start, port uint16) error {
	conn, err := client.Operator(ctx, start)
	if err != nil {
		return err
	}
	if _, err := api.ReservePort.Call(ctx, conn, api.Reservation{Port: port}); err != nil {
		conn.Close()
		return err
	}
	s.broker.Store(conn)
	return nil
}

func (s *server) reconnect(ctx context.Context, port uint16) {
	for ctx.Err() == nil {
		<-s.broker.Load().Context().Done()
		if s.connect(ctx, client.IfRunning, port) != nil {
			time.Sleep(redial)
		}
	}
}

// routes is every address. All that needs no key is the same for everybody, but for the link's one use.
func (s *server) routes() http.Handler {
	keyed := http.NewServeMux()
	keyed.HandleFunc("GET /view/now", s.now)
	keyed.Handle("GET /view/runs", show(s, "runs", s.runs))
	keyed.Handle("GET /view/run", show(s, "run", s.run))
	keyed.Handle("GET /view/files", show(s, "files", s.files))
	keyed.Handle("GET /view/patch", show(s, "patch", s.patch))
	keyed.Handle("GET /view/undo", show(s, "plan", s.previewUndo))
	keyed.Handle("GET /view/accept", show(s, "accept", s.previewAccept))
	keyed.Handle("GET /view/setup", show(s, "setup", s.setup))
	keyed.Handle("GET /view/levels", show(s, "levels", s.levels))
	keyed.Handle("GET /view/doctor", show(s, "doctor", s.doctor))
	keyed.Handle("POST /do/approve", s.act(s.approve))
	keyed.Handle("POST /do/deny", s.act(s.deny))
	keyed.Handle("POST /do/revoke", s.act(s.revoke))
	keyed.Handle("POST /do/unshare", s.act(s.unshare))
	keyed.Handle("POST /do/accept", s.act(s.accept))
	keyed.Handle("POST /do/drop", s.act(s.drop))
	keyed.Handle("POST /do/undo", s.act(s.undo))

	mux := http.NewServeMux()
	mux.Handle("/", s.access.keyed(keyed))
	mux.HandleFunc("GET /{$}", s.open)
	mux.HandleFunc("GET /page", func(w http.ResponseWriter, _ *http.Request) { render(s, w, "shell", "") })
	mux.HandleFunc("GET /page.js", func(w http.ResponseWriter, r *http.Request) {
		http.ServeFileFS(w, r, files, "page/page.js")
	})
	mux.HandleFunc("GET /page.css", func(w http.ResponseWriter, _ *http.Request) {
		own, _ := files.ReadFile("page/page.css") // it is embedded
		w.Header().Set("Content-Type", "text/css; charset=utf-8")
		_, _ = io.WriteString(w, trail.Style()+string(own))
	})
	return s.access.local(http.MaxBytesHandler(s.withBroker(mux), maxBody))
}

// withBroker serves nothing between brokers: a new one does not yet keep runs away.
func (s *server) withBroker(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if s.broker.Load().Context().Err() != nil {
			http.Error(w, "Not protected: the broker is not running. Start it with: agentctl service start",
				http.StatusServiceUnavailable)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func (s *server) open(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodGet || !s.access.open(r.URL.Query().Get("token")) {
		http.Error(w, "This link is wrong or has been used. For a new one, run: agentctl ui", http.StatusForbidden)
		return
	}
	render(s, w, "shell", s.access.key)
}

// show serves a template with what look finds.
func show[T any](s *server, name string, look func(*http.Request) (T, error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		found, err := look(r)
		if err != nil {
			fail(w, err)
			return
		}
		render(s, w, name, found)
	})
}

func render[T any](s *server, w http.ResponseWriter, name string, data T) {
	var page bytes.Buffer
	if err := s.templates.ExecuteTemplate(&page, name, data); err != nil {
		fail(w, err)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	_, _ = page.WriteTo(w)
}

// act serves an action, which says in a sentence what it did. A passphrase that comes
// with the request is presented first.
func (s *server) act(do func(*http.Request, *rpc.Conn) (string, error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		conn := s.broker.Load()
		if passphrase := r.PostFormValue("passphrase"); passphrase != "" {
			if _, err := api.Auth.Call(r.Context(), conn, api.Credentials{Passphrase: passphrase}); err != nil {
				http.Error(w, view.Text(err.Error()), http.StatusUnauthorized)
				return
			}
		}
		done, err := do(r, conn)
		if err != nil {
			fail(w, err)
			return
		}
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		_, _ = io.WriteString(w, done)
	})
}

func fail(w http.ResponseWriter, err error) {
	if api.NeedsPassphrase(err) {
		http.Error(w, "This needs your passphrase.", http.StatusUnauthorized)
		return
	}
	failure := rpc.AsError(err)
	http.Error(w, view.Text(failure.Message)+"\n"+view.Text(cmp.Or(failure.Data.Hint, "Reload the page.")),
		http.StatusConflict)
}

// chain opens the record as it is now.
func (s *server) chain(ctx context.Context) (*audit.Chain, error) {
	if s.Layout.System {
		return audit.Open(trail.Remote(ctx, s.broker.Load()))
	}
	return audit.Open(audit.Dir{Layout: s.Layout})
}
