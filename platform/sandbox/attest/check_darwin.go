package attest

import (
	"runtime"
	"sync"
	"unsafe"

	"github.com/ebitengine/purego"
	"golang.org/x/sys/unix"
)

// What sandbox_check returns, if it does not fail.
const (
	allowed = 0
	denied  = 1
)

var sandboxCheck = sync.OnceValues(func() (uintptr, error) {
	return purego.Dlsym(purego.RTLD_DEFAULT, "sandbox_check")
})

// check asks the system what pid's profile makes of an operation, on path if there is one. With no operation, any
// profile counts as denied. It returns -1 if it cannot tell.
func check(pid int, operation, path string) int32 {
	function, err := sandboxCheck()
	if err != nil {
		return -1
	}
	var pins runtime.Pinner
	defer pins.Unpin()
	text := func(s string) uintptr {
		pointer, err := unix.BytePtrFromString(s)
		if s == "" || err != nil {
			return 0
		}
		pins.Pin(pointer)
		return uintptr(unsafe.Pointer(pointer))
	}
	p := text(path)
	filter := min(p, 1) // SANDBOX_FILTER_NONE or SANDBOX_FILTER_PATH
	// The path is a variadic argument. amd64 takes it from the fourth register, and arm64 from the stack, which begins
	// with the ninth argument.
	result, _, _ := purego.SyscallN(function, uintptr(pid), text(operation), filter, p, p, p, p, p, p)
	return int32(result)
}
