//go:build cgo

package attest

/*
#include <stdlib.h>
#include <sys/types.h>

extern int sandbox_check(pid_t pid, const char *operation, int filter, ...);
extern const int SANDBOX_CHECK_NO_REPORT;

static int denies(pid_t pid, const char *operation, const char *path) {
	if (!*operation) return sandbox_check(pid, NULL, 0);
	if (!*path) return sandbox_check(pid, operation, SANDBOX_CHECK_NO_REPORT);
	return sandbox_check(pid, operation, 1 | SANDBOX_CHECK_NO_REPORT, path);
}
*/
import "C"

import "unsafe"

// seatbeltDenies asks the system whether pid's profile refuses an operation, on
// path if there is one. With no operation it asks whether pid has a profile.
func seatbeltDenies(pid int, operation, path string) bool {
	cOperation, cPath := C.CString(operation), C.CString(path)
	defer C.free(unsafe.Pointer(cOperation))
	defer C.free(unsafe.Pointer(cPath))
	return C.denies(C.pid_t(pid), cOperation, cPath) == 1
}
