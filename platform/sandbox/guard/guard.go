// Package guard is the seccomp supervisor of a Linux sandbox. It does what mounts
// cannot: it keeps a name from being made, and a socket from being reached,
// whether or not they existed when the run began.
//
// It never lets a call through after looking at it, since the caller could
// change a path or a link in between. It copies the arguments, resolves them to
// descriptors, judges those, and makes the call itself. A call that fails has
// changed nothing.
package guard

// MaxContent is the size in bytes of the largest file that is judged by its content.
const MaxContent = 64 << 20
