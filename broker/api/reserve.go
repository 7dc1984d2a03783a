package api

// ReservePort keeps every run away from a port on this machine's loopback, whatever
// is shared or routed, for as long as the connection lasts.
var ReservePort = Method[Reservation, None]{Name: "port.reserve"}

// A Reservation names a TCP port.
type Reservation struct {
	Port uint16 `json:"port"`
}
