//go:build same && linux

package same

import (
	"strings"
	"testing"
)

// The system's Python is the one that comes with its own tests.
const (
	python      = "/usr/bin/python3"
	pythonTests = "/usr/lib/python3.11/test/test_os.py"
)

func TestPython(t *testing.T) {
	compare(t, python+" /usr/share/python-wheels",
		job{
			name: "venv",
			script: python + ` -m venv --without-pip .venv; pip=$(echo /usr/share/python-wheels/pip-*.whl)/pip
				.venv/bin/python "$pip" install --no-index --no-compile /usr/share/python-wheels/setuptools-*.whl
				.venv/bin/python -c 'import setuptools; print(setuptools.__name__)'`,
			volatile: []string{"**/*.pyc"},
		},
		job{name: "data", script: python + ` - <<END
import multiprocessing, shutil, sqlite3
db = sqlite3.connect("app.db")
db.executescript("pragma journal_mode=wal; create table t(n); insert into t values (1), (2);")
print(db.execute("select sum(n) from t").fetchall())
db.close()
with multiprocessing.Manager() as m, multiprocessing.Pool(2) as p:
    print(m.list(p.map(abs, [-1, -2])))
shutil.copytree(shutil.os.path.dirname(sqlite3.__file__), "copy")
END`},
	)
}

func TestPythonLibrary(t *testing.T) {
	var jobs []job
	// The other socket tests wait for protocols that few kernels have.
	only := map[string]string{"socket": " -k Unix -k TCPTest -k UDPTest -k SocketPair -k Abstract -k SCMRights -k Sendfile"}
	for _, name := range strings.Fields("os posix shutil tempfile fileio pathlib glob fcntl mmap socket") {
		jobs = append(jobs, job{
			name: name, setup: "mkdir tmp", ignored: []string{"tmp/**"},
			script: "cd tmp; TMPDIR=$PWD " + python + " -m unittest -v test.test_" + name + only[name] + ` 2>&1 |
				grep -aE ' \.\.\. (ok|FAIL|ERROR|skipped)|^(FAIL|ERROR):' | sed 's/skipped .*/skipped/' | grep .`,
		})
	}
	compare(t, python+" "+pythonTests, jobs...)
}
