package guard

import (
	"errors"
	"testing"

	"golang.org/x/sys/unix"
)

func TestAPanicCostsOneCall(t *testing.T) {
	c := call{worker: &worker{}}
	err := c.serve(func(*call, arguments) error { panic("a fault") })
	if !errors.Is(err, unix.EIO) {
		t.Errorf("the call ended with %v, want EIO", err)
	}
}
