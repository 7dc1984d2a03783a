//go:build same && linux

package same

import "testing"

// nodeProject depends on real packages, as tarballs, since the tests have no network.
const nodeProject = `
cp -r "$TOOLS/tarballs" .
echo 'console.log(require("lodash").chunk([1, 2, 3], 2))' >index.js
echo '{"name": "app", "version": "1.0.0", "scripts": {"test": "node index.js && semver 1.2.3 -i"},
"dependencies": {"lodash": "file:tarballs/lodash-4.17.21.tgz", "semver": "file:tarballs/semver-7.6.3.tgz"}}' >package.json
printf 'offline=true\naudit=false\nfund=false\nupdate-notifier=false\nloglevel=silent\n' >.npmrc
`

func TestNpm(t *testing.T) {
	compare(t, "npm",
		job{name: "install", setup: nodeProject, script: "npm install; npm test"},
		job{name: "ci", setup: nodeProject + "npm install", script: "npm ci; npm test"},
		job{
			name: "add-remove-pack", setup: nodeProject + "npm install",
			script: "npm install ./tarballs/ms-2.1.3.tgz; npm uninstall lodash; npm pack",
		},
	)
}
