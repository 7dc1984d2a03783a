package guard

import (
	"bytes"
	"encoding/binary"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// maxArguments is more than the kernel lets a program's arguments take, in bytes.
const maxArguments = 8 << 20

// exec asks whether a program may start. Only the caller can start it, so a
// program that changes its own arguments meanwhile gets past: like a renamed
// copy, that takes intent.
func (c *call) exec(dir, address, argumentsAddress, flags uint64) error {
	c.waits.sweep()
	c.lingering.Lock()
	c.lingering.Unlock() //nolint:staticcheck // this only waits for the readers
	if c.started.CompareAndSwap(false, true) {
		return errProceed // the launch of the command was decided already
	}
	handle, file, err := c.locateFile(dir, address, flags)
	c.aim = place{}
	if err != nil {
		return err
	}
	if !file.Is(unix.S_IFREG) || file.Mode&0o111 == 0 {
		return errProceed // to fail, as for most directories in a search of PATH
	}
	program := Program{Dir: c.procLink("cwd")}
	n, _ := unix.Readlinkat(c.descriptors, strconv.Itoa(handle), c.buffer)
	program.Path = string(c.buffer[:max(n, 0)])
	if program.Args, err = c.argumentList(argumentsAddress); err != nil {
		return err
	}
	why := c.config.Starts(program)
	if why == "" {
		return errProceed
	}
	if stderr, err := c.descriptor(uint64(unix.Stderr)); err == nil {
		_ = c.blocking(func() error {
			_, err := unix.Write(stderr, []byte(why+"\n"))
			return err
		})
	}
	return unix.EACCES
}

// argumentList copies an array of C strings, a page at a time.
func (c *call) argumentList(address uint64) (list []string, err error) {
	size, pages := uint64(os.Getpagesize()), map[uint64][]byte{}
	from := func(address uint64) []byte {
		start := address - address%size
		if pages[start] == nil {
			pages[start], err = c.memory(start, int(size))
		}
		return pages[start][min(address%size, uint64(len(pages[start]))):]
	}
	for total := 0; address != 0 && err == nil; address += 8 {
		word := from(address)
		if len(word) < 8 {
			return nil, unix.EFAULT
		}
		at := binary.NativeEndian.Uint64(word)
		if at == 0 {
			break
		}
		var argument []byte
		for ended := false; !ended && err == nil; {
			var part []byte
			part, _, ended = bytes.Cut(from(at+uint64(len(argument))), []byte{0})
			argument, total = append(argument, part...), total+len(part)+8
			if total > maxArguments {
				return nil, unix.E2BIG
			}
		}
		list = append(list, string(argument))
	}
	return list, err
}
