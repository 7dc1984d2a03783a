package launch

import "testing"

func TestARunsHostsFileKeepsOnlyUnroutedNamesOfThisMachine(t *testing.T) {
	const hosts = "127.0.0.1\tlocalhost App.test db.test # mine\r\n10.0.0.5 git.corp\n# 127.0.0.1 old\n127.0.0.1 db.test\n::1 localhost"
	got := string(loopbackHosts(hosts, []string{"db.test", "localhost", "127.0.0.1"}))
	if want := "127.0.0.1 localhost App.test\n::1 localhost\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
