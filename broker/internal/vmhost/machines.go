// Package vmhost lets enrolled virtual machines reach the agent channel and the
// gateway over vsock. The broker listens only while a machine is enrolled.
package vmhost

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"regexp"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"agentctl/broker/action"
	"agentctl/broker/api"
	"agentctl/broker/audit"
	"agentctl/broker/internal/core"
	"agentctl/broker/internal/server"
	"agentctl/broker/rpc"
	"agentctl/broker/store"
	"agentctl/broker/vmlink"
)

const (
	// MaxMachines is how many can be enrolled.
	MaxMachines = 256
	// FirstPort plus the user's id is the default port, so that users do not collide.
	FirstPort = 100_000
)

var errRemoved = errors.New("its machine's enrolment was withdrawn")

// stored is machines.json.
type stored struct {
	Port     uint32        `json:"port"`
	Machines []api.Machine `json:"machines"`
}

// A member is an enrolled machine, with what its connections share.
type member struct {
	api.Machine
	ctx           context.Context
	end           context.CancelCauseFunc
	slots, memory *semaphore.Weighted
}

// A host is the broker's side of vsock.
type host struct {
	broker  *core.Broker
	server  *server.Server
	gateway server.Gateway
	listen  func(port uint32) (net.Listener, error)
	doors   doors

	mu      sync.Mutex
	key     ed25519.PrivateKey
	port    uint32
	members []*member
	ln      net.Listener
	problem error
}

// Serve adds the methods that enrol machines, and serves those that are enrolled.
// Machines may connect at once, so every other method must have been added.
func Serve(b *core.Broker, srv *server.Server, gateway server.Gateway, listen func(port uint32) (net.Listener, error)) {
	h := &host{broker: b, server: srv, gateway: gateway, listen: listen}
	server.Handle(srv, api.EnrollMachine, func(_ *server.Peer, e api.Enrolment) (api.Machines, error) {
		return h.enroll(e)
	})
	server.Handle(srv, api.RemoveMachine, func(_ *server.Peer, name api.Target) (api.None, error) {
		return api.None{}, h.remove(name.ID)
	})
	server.Handle(srv, api.ListMachines, func(*server.Peer, api.None) (api.Machines, error) { return h.list() })
	context.AfterFunc(b.Context, func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.stopListening()
	})
	go func() {
		// vsock's failure is not the local runs' concern.
		if list, err := h.list(); err != nil || list.Problem != "" {
			_ = b.Engine.Note(nil, audit.Record{
				Event: audit.EventWarning, Claim: audit.Observed,
				Note: fmt.Sprint("no machine can connect: ", cmp.Or(err, errors.New(list.Problem))),
			})
		}
	}()
}

func (h *host) file() store.File[stored] {
	path := filepath.Join(h.broker.Dirs.State, "machines.json")
	return store.File[stored]{Path: path, Version: 1, Remedy: "remove it, and enrol the machines again"}
}

// load reads the file, unless that has been done or there is none.
func (h *host) load() error {
	if h.key != nil {
		return nil
	}
	file, err := h.file().Read()
	if err != nil || file.Port == 0 {
		return err
	}
	if err := h.loadKey(); err != nil {
		return err
	}
	h.port = file.Port
	for _, m := range file.Machines {
		h.members = append(h.members, h.newMember(m))
	}
	return nil
}

func (h *host) loadKey() (err error) {
	h.key, err = vmlink.LoadKey(filepath.Join(h.broker.Dirs.State, "machine-host.key"))
	return err
}

func (h *host) newMember(m api.Machine) *member {
	ctx, end := context.WithCancelCause(h.broker.Context)
	return &member{
		Machine: m, ctx: ctx, end: end, slots: semaphore.NewWeighted(MaxConnections),
		memory: semaphore.NewWeighted(4 * rpc.MaxMessage),
	}
}

func (h *host) store(port uint32, members []*member) error {
	file := stored{Port: port}
	for _, m := range members {
		file.Machines = append(file.Machines, m.Machine)
	}
	return h.file().Write(file)
}

// list also tries again to listen, if the port or the kernel module was missing.
func (h *host) list() (api.Machines, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if err := h.load(); err != nil {
		return api.Machines{}, err
	}
	h.problem = nil
	if len(h.members) > 0 && h.ln == nil {
		h.ln, h.problem = h.open(h.port)
		if h.problem == nil {
			go h.accept(h.ln, h.key)
		}
	}
	return h.describe(), nil
}

func (h *host) describe() api.Machines {
	list := api.Machines{Port: h.port, Listening: h.ln != nil}
	if h.key != nil {
		list.Host = vmlink.DID(h.key)
	}
	if h.problem != nil {
		list.Problem = h.problem.Error()
	}
	for _, m := range h.members {
		list.Machines = append(list.Machines, m.Machine)
	}
	return list
}

func (h *host) open(port uint32) (net.Listener, error) {
	ln, err := h.listen(port)
	if err != nil {
		return nil, api.Errorf(api.Unsupported, "cannot listen on vsock port %d: %w", port, err).
			WithHint("load the transport with `sudo modprobe vhost_vsock`, or choose another --port")
	}
	return ln, nil
}

func (h *host) stopListening() {
	if h.ln != nil {
		h.ln.Close()
		h.ln = nil
	}
}

func check(m *api.Machine) error {
	if ok, _ := regexp.MatchString(`^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$`, m.Name); !ok {
		return api.Errorf(api.Usage,
			"%.80q is not a machine's name: use up to 64 letters, digits, dots, dashes and underscores", m.Name)
	}
	if _, err := vmlink.ParseDID(m.DID); err != nil {
		return api.Errorf(api.Usage, "%w", err).WithHint("in the machine, print its key with: agentctl machine key")
	}
	m.Profile = cmp.Or(m.Profile, action.Recommended)
	if m.Profile.Title() == "" {
		return api.Errorf(api.Usage, "%.40q is not a profile", m.Profile).WithHint("use recommended, strict or observe-only")
	}
	return nil
}

func (h *host) enroll(e api.Enrolment) (none api.Machines, err error) {
	m := e.Machine
	if err := check(&m); err != nil {
		return none, err
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if err := h.load(); err != nil {
		return none, err
	}
	others := h.without(m.Name)
	port := cmp.Or(e.Port, h.port, FirstPort+uint32(h.broker.User))
	switch i := slices.IndexFunc(others, func(other *member) bool { return other.DID == m.DID }); {
	case i >= 0:
		return none, api.Errorf(api.Usage, "that key is enrolled as %s", others[i].Name).
			WithHint("remove that first: agentctl machine rm " + others[i].Name)
	case len(others) >= MaxMachines:
		return none, api.Errorf(api.Usage, "the limit of %d machines has been reached", MaxMachines).
			WithHint("remove one: agentctl machine rm NAME")
	case len(others) > 0 && port != h.port:
		return none, api.Errorf(api.Usage, "the other machines use port %d", h.port).WithHint("leave out --port")
	}
	if err := h.loadKey(); err != nil {
		return none, err
	}
	ln := h.ln
	if ln == nil || port != h.port {
		if ln, err = h.open(port); err != nil {
			return none, err
		}
	}
	m.Enrolled = time.Now().UTC().Truncate(time.Second)
	members := append(others, h.newMember(m)) //nolint:gocritic // others is a copy
	err = h.record("enrolled machine %s (%s), at least %s, with remotes %q and registries %q", m.Name, m.DID,
		m.Profile.Title(), m.Remotes, m.Registries)
	if err == nil {
		err = h.store(port, members)
	}
	switch {
	case err != nil && ln != h.ln:
		return none, errors.Join(err, ln.Close())
	case err != nil:
		return none, err
	case ln != h.ln:
		h.stopListening()
		go h.accept(ln, h.key)
	}
	h.replace(members)
	h.ln, h.port, h.problem = ln, port, nil
	return h.describe(), nil
}

// remove acts first and stores afterwards: a full disk must not keep anything alive.
func (h *host) remove(name string) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if err := h.load(); err != nil {
		return err
	}
	others := h.without(name)
	if len(others) == len(h.members) {
		return api.Errorf(api.Usage, "no machine is enrolled as %.80q", name).
			WithHint("see their names with: agentctl machine list")
	}
	h.replace(others)
	if len(others) == 0 {
		h.stopListening()
	}
	_ = h.record("removed machine %s", name)
	if err := h.store(h.port, others); err != nil {
		return api.Errorf(api.Failed, "%s is shut out only until the broker restarts: %w", name, err).
			WithHint("make room, then remove it from " + h.file().Path)
	}
	return nil
}

func (h *host) without(name string) []*member {
	return slices.DeleteFunc(slices.Clone(h.members), func(m *member) bool { return m.Name == name })
}

// replace ends the connections, and so the runs, of whoever is no longer a member.
func (h *host) replace(members []*member) {
	for _, m := range h.members {
		if !slices.Contains(members, m) {
			m.end(errRemoved)
		}
	}
	h.members = members
}

func (h *host) record(format string, args ...any) error {
	return h.broker.Engine.Commit(nil, audit.Record{
		Event: audit.EventOperator, Claim: audit.Observed, Note: fmt.Sprintf(format, args...),
	})
}
