//go:build same && linux

package same

import "testing"

func TestCargo(t *testing.T) {
	const crate = "/usr/share/cargo/registry/fnv-1.0.7"
	// Incremental builds name their files at random, and fingerprints hold times.
	ignored, volatile := []string{"target/debug/incremental/**", "**/*.o"}, []string{"target/**"}
	compare(t, "cargo "+crate,
		job{
			name: "test", setup: "cp -r " + crate + "/. .", ignored: ignored, volatile: volatile,
			script: "cargo test -q --offline --lib | sed 's/; finished.*//'",
		},
		job{
			name: "new-run-clean", ignored: ignored, volatile: volatile,
			script: "cargo init -q --name app; cargo run -q --offline; cargo clean -q; cargo build -q --offline",
		},
	)
}
