package ebpf

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/cilium/ebpf/btf"
)

func TestObjectsWereBuiltFromTheseSources(t *testing.T) {
	sum := sha256.New()
	for _, name := range []string{"bpf/kernel.h", "bpf/sensor.c"} {
		source, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		sum.Write(source)
	}
	for _, arch := range []string{"amd64", "arm64"} {
		if object, _ := objects.ReadFile("bpf/" + arch + ".o"); !bytes.Contains(object, fmt.Appendf(nil, "%x", sum.Sum(nil))) {
			t.Errorf("the object for %s is stale: run go generate ./platform/ebpf", arch)
		}
	}
}

func TestGoAndCAgreeOnEachStructure(t *testing.T) {
	for _, arch := range []string{"amd64", "arm64"} {
		spec, err := loadSpec(arch)
		if err != nil {
			t.Fatal(err)
		}
		for name, ours := range map[string]reflect.Type{"header": reflect.TypeFor[header](), "tag": reflect.TypeFor[Tag]()} {
			var theirs *btf.Struct
			if err := spec.Types.TypeByName(name, &theirs); err != nil || uintptr(theirs.Size) != ours.Size() || len(theirs.Members) != ours.NumField() {
				t.Fatalf("%s, struct %s: %v, %v", arch, name, theirs, err)
			}
			for i, member := range theirs.Members {
				if field := ours.Field(i); !strings.EqualFold(field.Name, member.Name) || field.Offset != uintptr(member.Offset.Bytes()) {
					t.Errorf("%s, struct %s: Go has %s at %d where C has %s at %d", arch, name, field.Name, field.Offset, member.Name, member.Offset.Bytes())
				}
			}
		}
	}
}

func TestReturnProbesStayOffWhereTheyCanKill(t *testing.T) {
	for release, want := range map[string]bool{
		"6.8.0-45-generic": false, "6.11.0-9-generic": true, "6.12.9+bpo-amd64": true, "6.12.14": false, "6.13.2-arch1-1": true, "6.13.3": false, "7.0.1": false,
	} {
		if returnProbesKill("amd64", release) != want || returnProbesKill("arm64", release) {
			t.Errorf("%s: want %v on amd64 only", release, want)
		}
	}
}

func TestAProcessbelongsToAUserOnlyInEveryID(t *testing.T) {
	self, err := ReadProcess(os.Getpid())
	if err != nil || !self.belongsTo(os.Getuid()) || self.belongsTo(os.Getuid()+1) {
		t.Errorf("this process: %+v, %v", self, err)
	}
	if setuid := (Process{uids: []int{1000, 0, 0, 0}}); setuid.belongsTo(1000) || (Process{}).belongsTo(0) {
		t.Error("a setuid process, or none, belongs to a user")
	}
}
