package vsock

import "testing"

func TestAnAddressIsAPortOfTheHostsUnlessItSaysOtherwise(t *testing.T) {
	for text, want := range map[string]Address{
		"101000": {Host, 101000}, "1:7": {1, 7},
		"": {}, "0": {}, "2:": {}, ":7": {}, "-1": {}, "4294967295": {}, "4294967296": {}, "vsock://2:7": {},
	} {
		if got, err := ParseAddress(text); got != want || (err == nil) != (want != Address{}) {
			t.Errorf("%q: got %v, %v", text, got, err)
		}
	}
}
