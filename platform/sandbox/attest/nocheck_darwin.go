//go:build !cgo

package attest

// seatbeltDenies cannot ask the system without cgo. There is then no evidence,
// and every run is judged as unconfined.
func seatbeltDenies(int, string, string) bool { return false }
