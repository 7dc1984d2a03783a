package ebpf

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/features"
	"github.com/cilium/ebpf/link"
	"golang.org/x/sys/unix"
)

// countsByPointer is COUNTS_BY_POINTER.
const countsByPointer = 0x100

var (
	libraryPatterns = []string{"/usr/lib/*-linux-gnu/libssl.so.*", "/usr/lib64/libssl.so.*", "/usr/lib/libssl.so.*"}

	tlsFunctions = []string{"SSL_read", "SSL_write", "SSL_read_ex", "SSL_write_ex"}
	tlsCookies   = []uint64{
		uint64(TLSRead), uint64(TLSWrite), uint64(TLSRead) | countsByPointer, uint64(TLSWrite) | countsByPointer,
	}
)

// tlsProbes are the probes on the system's OpenSSL. They can be absent while the
// others work.
type tlsProbes struct {
	loaded struct {
		Call   *ebpf.Program `ebpf:"on_tls_call"`
		Return *ebpf.Program `ebpf:"on_tls_return"`
	}
	absent    string
	libraries []os.FileInfo
	links     []link.Link
}

func (t *tlsProbes) load(spec *ebpf.CollectionSpec, shared map[string]*ebpf.Map) {
	var name unix.Utsname
	_ = unix.Uname(&name)
	switch {
	case features.HaveBPFLinkUprobeMulti() != nil:
		t.absent = "before Linux 6.6 a uprobe needs CAP_SYS_ADMIN, which the sensor does not take"
	case returnProbesKill(runtime.GOARCH, unix.ByteSliceToString(name.Release[:])):
		t.absent = "on this kernel a return probe can kill programs that use seccomp; Linux 6.12.14 and 6.13.3 fix that"
	default:
		if err := spec.LoadAndAssign(&t.loaded, &ebpf.CollectionOptions{MapReplacements: shared}); err != nil {
			t.absent, t.loaded.Call = "the kernel refused the uprobes: "+err.Error(), nil
		}
	}
}

// returnProbesKill reports the kernels on which a return probe makes a system
// call in the probed process, which that process's seccomp filter may not allow.
func returnProbesKill(arch, release string) bool {
	var major, minor, patch int
	_, _ = fmt.Sscanf(release, "%d.%d.%d", &major, &minor, &patch)
	return arch == "amd64" && major == 6 && (minor == 11 || (minor == 12 && patch < 14) || (minor == 13 && patch < 3))
}

// attach probes each library that is not probed yet. An upgrade makes a new file.
func (t *tlsProbes) attach() {
	if t.loaded.Call == nil {
		return
	}
	t.absent = "there is no libssl in the system's library directories"
	for _, pattern := range libraryPatterns {
		found, _ := filepath.Glob(pattern)
		for _, library := range found {
			info, err := os.Stat(library)
			if err != nil || slices.ContainsFunc(t.libraries, func(probed os.FileInfo) bool {
				return os.SameFile(probed, info)
			}) {
				continue
			}
			if err := t.probe(library); err != nil {
				t.absent = fmt.Sprintf("cannot probe %s: %v", library, err)
				continue
			}
			t.libraries = append(t.libraries, info)
		}
	}
	if len(t.libraries) > 0 {
		t.absent = ""
	}
}

func (t *tlsProbes) probe(library string) error {
	file, err := link.OpenExecutable(library)
	if err != nil {
		return err
	}
	calls, err := file.UprobeMulti(tlsFunctions[2:], t.loaded.Call, nil)
	if err != nil {
		return err
	}
	returns, err := file.UretprobeMulti(tlsFunctions, t.loaded.Return, &link.UprobeMultiOptions{Cookies: tlsCookies})
	if err != nil {
		calls.Close()
		return err
	}
	t.links = append(t.links, calls, returns)
	return nil
}

func (t *tlsProbes) detach() {
	for _, l := range t.links {
		l.Close()
	}
	t.libraries, t.links = nil, nil
}
