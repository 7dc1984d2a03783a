//go:build same && linux

package same

import "testing"

func TestPnpm(t *testing.T) {
	const install = "pnpm install --offline --reporter=silent"
	volatile := []string{"node_modules/.modules.yaml", "node_modules/.pnpm-workspace-state*"}
	compare(t, "node pnpm",
		job{name: "install", setup: nodeProject, script: install + "; pnpm test", volatile: volatile},
		job{
			name: "add", setup: nodeProject + install, volatile: volatile,
			script: "pnpm add --offline ./tarballs/ms-2.1.3.tgz --reporter=silent; pnpm test",
		},
	)
}
