package main

import "golang.org/x/sys/unix"

// needed are the resource limits below which a broker would sooner or later fail.
var needed = map[int]uint64{
	unix.RLIMIT_FSIZE:  1 << 30,
	unix.RLIMIT_CPU:    unix.RLIM_INFINITY,
	unix.RLIMIT_AS:     16 << 30,
	unix.RLIMIT_DATA:   4 << 30,
	unix.RLIMIT_NOFILE: 1024,
}

// shedLimits lifts the limits of the shell that happened to start this broker, which
// will serve other shells too. It reports whether it could: only root can raise a hard limit.
func shedLimits() bool {
	shed := true
	for resource, need := range needed {
		var limit unix.Rlimit
		if unix.Getrlimit(resource, &limit) != nil || limit.Cur >= need {
			continue
		}
		most := max(limit.Max, need)
		if unix.Setrlimit(resource, &unix.Rlimit{Cur: most, Max: most}) != nil {
			_ = unix.Setrlimit(resource, &unix.Rlimit{Cur: limit.Max, Max: limit.Max}) // as far as it goes
			shed = false
		}
	}
	return shed
}
