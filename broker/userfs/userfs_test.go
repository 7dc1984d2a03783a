package userfs

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func TestResolveFollowsLinksAsTheKernelWould(t *testing.T) {
	dir, _ := filepath.EvalSymlinks(t.TempDir())
	if err := errors.Join(
		os.MkdirAll(dir+"/a/b", 0o700), os.Symlink("a/b", dir+"/near"),
		os.Symlink(dir+"/nowhere/file", dir+"/dangling"), os.Symlink("loop", dir+"/loop"),
	); err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]string{
		"/near/new/file": "/a/b/new/file", "/near/../x": "/a/x", "/dangling": "/nowhere/file", "//a/./b/": "/a/b",
	} {
		if got, err := Local.Resolve(dir + path); got != dir+want {
			t.Errorf("%s: %s, %v", path, got, err)
		}
	}
	if _, err := Local.Resolve(dir + "/loop"); !errors.Is(err, syscall.ELOOP) {
		t.Errorf("loop: %v", err)
	}
}

func TestReadRefusesWhatCouldStallOrSwampIt(t *testing.T) {
	dir := t.TempDir()
	if err := errors.Join(syscall.Mkfifo(dir+"/pipe", 0o600), os.WriteFile(dir+"/big", make([]byte, MaxRead+1), 0o600)); err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{"pipe": "not a regular file", "big": "limit of 4 MiB"} {
		if _, err := Local.Read(dir + "/" + name); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", name, err)
		}
	}
	if _, err := Local.Stat(dir + "/big/below"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("below a file: %v", err)
	}
}
