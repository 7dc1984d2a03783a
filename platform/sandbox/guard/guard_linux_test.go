package guard

import (
	"errors"
	"testing"

	"golang.org/x/sys/unix"
)

func TestAPanicCostsOneCall(t *testing.T) {
	c := call{Guard: &Guard{}, thread: unix.Getpid(), buffer: make([]byte, unix.PathMax)}
	err := c.serve(func(*call, arguments) error { panic("a fault") }, arguments{})
	if !errors.Is(err, unix.EIO) {
		t.Errorf("the call ended with %v, want EIO", err)
	}
}
