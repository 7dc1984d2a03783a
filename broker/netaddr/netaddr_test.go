package netaddr

import "testing"

func TestEverySpellingOfAnAddressIsClassified(t *testing.T) {
	for want, hosts := range map[Space][]string{
		Public: {"example.com", "8.8.8.8", "[2606:4700::1111]", "64:ff9b::808:808", "::ffff:8.8.8.8", "1password.com", "0x.example.com"},
		Private: {
			"127.0.0.1", "127.1", "0x7f.1", "0177.0.0.1", "2130706433", "0x7F000001", "017700000001", "127.0.0.1.", "0", "0.0.0.0",
			"LocalHost.", "app.localhost", "10.1.2.3", "172.16.0.1", "192.168.1.1", "100.64.0.1", "198.18.0.1", "255.255.255.255",
			"[::1]", "::", "[::ffff:127.0.0.1]", "::ffff:7f00:1", "::127.0.0.1", "64:ff9b::7f00:1", "64:ff9b:1::a00:1",
			"2002:7f00:1::", "2001::1", "fc00::1", "fd12::1", "fec0::1",
		},
		Forbidden: {
			"169.254.169.254", "0xa9fea9fe", "2852039166", "169.254.43518", "::ffff:169.254.169.254", "64:ff9b::a9fe:a9fe",
			"2002:a9fe:a9fe::", "::a9fe:a9fe", "fe80::1", "fd00:ec2::254", "100.100.100.200", "168.63.129.16", "224.0.0.1",
			"Metadata.Google.Internal.",
		},
	} {
		for _, s := range hosts {
			host, err := ParseHost(s)
			if got := SpaceOfHost(host); err != nil || got != want {
				t.Errorf("%s: space %d, error %v; want space %d", s, got, err, want)
			}
		}
	}
}

func TestTargetsHaveOneSpelling(t *testing.T) {
	for s, want := range map[string]string{
		"Example.COM.": "example.com:443", "example.com:0080": "example.com:80", "[::1]": "[::1]:443",
		"[0:0::1]:8": "[::1]:8", "::1": "[::1]:443", "0x7f.1:9": "127.0.0.1:9", "a_b.example": "a_b.example:443",
	} {
		if got, err := ParseTarget(s, 443); err != nil || got.String() != want {
			t.Errorf("%s: got %v, %v; want %s", s, got, err, want)
		}
	}
}

func TestMalformedTargetsAreRefused(t *testing.T) {
	for _, s := range []string{
		"", ".", "a..b", "a b", "a/b", "u@a", "a:0", "a:65536", "a:", ":80", "a:b", "1.2.3.4.5", "256.1.1.1", "08.1.1.1",
		"a.1", "[fe80::1%eth0]", "\u212a.example", "-rf", "a\r\nb", "[a]", "$(id).example", "https://example.com",
	} {
		if got, err := ParseTarget(s, 443); err == nil {
			t.Errorf("%q was read as %v", s, got)
		}
	}
}

func FuzzParsingATargetTwiceChangesNothing(f *testing.F) {
	for _, s := range []string{"Example.com.:80", "0x7f.1", "[::ffff:1.2.3.4]:1"} {
		f.Add(s)
	}
	f.Fuzz(func(t *testing.T, s string) {
		once, err := ParseTarget(s, 443)
		if err != nil {
			return
		}
		if twice, err := ParseTarget(once.Authority(443), 443); err != nil || twice != once {
			t.Errorf("%q became %v, then %v (%v)", s, once, twice, err)
		}
	})
}
