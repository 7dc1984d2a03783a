// Package vsock connects a virtual machine and its host, with no network between them.
package vsock

import (
	"context"
	"fmt"
	"math"
	"net"
	"strconv"
	"strings"

	"github.com/mdlayher/vsock"
)

// Host is the context ID by which every machine knows its host.
const Host = vsock.Host

// anyContext is VMADDR_CID_ANY.
const anyContext = math.MaxUint32

// An Address is a context ID and a port. It names a machine, and never a user.
type Address struct{ Context, Port uint32 }

// ParseAddress reads CID:PORT, or a PORT of the host's.
func ParseAddress(text string) (Address, error) {
	machine, port, found := strings.Cut(text, ":")
	if !found {
		machine, port = strconv.Itoa(Host), text
	}
	id, idErr := strconv.ParseUint(machine, 10, 32)
	number, portErr := strconv.ParseUint(port, 10, 32)
	if idErr != nil || portErr != nil || number == 0 || max(id, number) == anyContext {
		return Address{}, fmt.Errorf("%.40q is not a vsock PORT or CID:PORT", text)
	}
	return Address{uint32(id), uint32(number)}, nil
}

func (a Address) String() string { return fmt.Sprintf("%d:%d", a.Context, a.Port) }

// Listen accepts connections to port from every machine.
func Listen(port uint32) (net.Listener, error) {
	ln, err := vsock.ListenContextID(anyContext, port, nil)
	if err != nil {
		return nil, err
	}
	return ln, nil
}

// Dial connects to a. The connection can be closed for writing alone.
func Dial(ctx context.Context, a Address) (net.Conn, error) {
	conn, err := vsock.DialContext(ctx, a.Context, a.Port, nil)
	if err != nil {
		return nil, err
	}
	return conn, nil
}

// ContextOf returns the machine at the other end of conn, or 0 if conn is not a vsock.
func ContextOf(conn net.Conn) uint32 {
	if addr, ok := conn.RemoteAddr().(*vsock.Addr); ok {
		return addr.ContextID
	}
	return 0
}
