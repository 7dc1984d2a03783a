package main

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// A release is what is being packaged.
type release struct {
	// name is what the programs print, and version what package managers compare.
	name, version string
	// time is that of every file.
	time time.Time
}

func newRelease(source, name string) (release, error) {
	epoch := os.Getenv("SOURCE_DATE_EPOCH")
	if epoch == "" {
		out, err := exec.Command("git", "-C", source, "log", "-1", "--format=%ct").Output()
		if err != nil {
			return release{}, fmt.Errorf("cannot date the commit (%w): set SOURCE_DATE_EPOCH", err)
		}
		epoch = strings.TrimSpace(string(out))
	}
	seconds, err := strconv.ParseInt(epoch, 10, 64)
	if err != nil {
		return release{}, fmt.Errorf("SOURCE_DATE_EPOCH: %w", err)
	}
	when := time.Unix(seconds, 0).UTC()
	return release{name, packageVersion(name, when), when}, nil
}

var (
	described = regexp.MustCompile(`^v?(\d+\.\d+\.\d+)(?:-([A-Za-z][A-Za-z0-9.]*))?(?:-(\d+)-(g[0-9a-f]+))?$`)
	unfit     = regexp.MustCompile(`[^A-Za-z0-9]+`)
)

// packageVersion turns what git describe prints into a version by which a later
// commit sorts later, and a release candidate before its release.
func packageVersion(name string, when time.Time) string {
	m := described.FindStringSubmatch(name)
	if m == nil {
		return "0.0.0+" + when.Format("20060102150405") + "." + unfit.ReplaceAllString(name, ".")
	}
	version := m[1]
	if m[2] != "" {
		version += "~" + m[2]
	}
	if m[3] != "" {
		version += "+" + m[3] + "." + m[4]
	}
	return version
}
