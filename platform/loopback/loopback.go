// Package loopback holds what a sandbox's network and the gateway both know: how
// a connection that was made without a proxy is handed over, and which ports are in use.
package loopback

import (
	"bufio"
	"fmt"
	"os"
	"strings"
)

// EntryHeader marks a CONNECT that the sandbox wrote in a program's place.
const EntryHeader = "X-Agentctl-Entry"

// The values of EntryHeader.
const (
	// Direct is followed by the program's own bytes. It gets no reply, since the
	// program knows of no proxy.
	Direct = "direct"
	// Ask only asks whether a loopback port outside may be reached. The reply is 200 if so.
	Ask = "ask"
)

// InUse reports whether a server in this process's network listens on a TCP port,
// at an address that the loopback reaches. It touches no server. Only Linux can tell.
func InUse(port uint16) bool {
	return listed("/proc/self/net/tcp", port, "00000000", "0100007F") ||
		listed("/proc/self/net/tcp6", port, strings.Repeat("0", 32), strings.Repeat("0", 24)+"01000000",
			"0000000000000000FFFF00000100007F")
}

// listed reads one of the kernel's tables of sockets, as a little-endian processor prints it.
func listed(table string, port uint16, addresses ...string) bool {
	const listening = "0A"
	file, err := os.Open(table)
	if err != nil {
		return false
	}
	defer file.Close()
	rows := bufio.NewScanner(file)
	rows.Scan() // the heading
	for rows.Scan() {
		row := strings.Fields(rows.Text())
		if len(row) < 4 || row[3] != listening {
			return false // the listeners come first
		}
		for _, address := range addresses {
			if row[1] == fmt.Sprintf("%s:%04X", address, port) {
				return true
			}
		}
	}
	return false
}
