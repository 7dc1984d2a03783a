package classify_test

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"agentctl/broker/classify"
	"agentctl/broker/userfs"
)

var nowhere = classify.Env{Workspace: "/nowhere/project", Home: "/nowhere", Files: userfs.Local}

func asRecorded(t *testing.T, tool string, input any) string {
	data, err := json.Marshal(input)
	if err != nil {
		t.Fatal(err)
	}
	a := classify.Call(nowhere, tool, data)
	classify.DigestContents(&a)
	return fmt.Sprint(a.Text, a.Parts)
}

func TestARecordHoldsDigestsOfWhatIsWritten(t *testing.T) {
	type object = map[string]any
	content := strings.Repeat("the private text\n", 20)
	sum := fmt.Sprintf("%x", sha256.Sum256([]byte(content)))
	patch := "*** Begin Patch\n*** Add File: notes.txt\n+" + content + "*** End Patch"
	for _, c := range []struct {
		tool  string
		input any
		want  string
	}{
		{"Write", object{"file_path": "notes.txt", "content": content}, sum},
		{"Edit", object{"file_path": "notes.txt", "old_string": "private", "new_string": content}, sum},
		{"NotebookEdit", object{"notebook_path": "notes.txt", "new_source": "private"}, "sha256:"},
		{"mcp__fs__edit_file", object{"path": "notes.txt", "edits": []object{{"oldText": "private", "newText": content}}}, sum},
		{"apply_patch", patch, "*** Add File: notes.txt ["},
		{"exec", fmt.Sprintf("await tools.apply_patch(%q)", patch), "*** Add File: notes.txt ["},
		{"Bash", object{"command": "cat > notes.txt <<'EOF'\n" + content + "EOF\nmake"}, sum + "]\nEOF\nmake"},
		{"Bash", object{"command": "cat <<EOF | tee notes.txt\n" + content + "EOF"}, sum},
		{"Bash", object{"command": "printf '" + content + "' >> notes.txt"}, "] >> notes.txt"},
		{"shell", object{"command": []string{"bash", "-lc", "cat > notes.txt <<EOF\n" + content + "EOF"}}, "sha256:"},
	} {
		got := asRecorded(t, c.tool, c.input)
		if strings.Contains(got, "private") || !strings.Contains(got, c.want) || !strings.Contains(got, "notes.txt") {
			t.Errorf("%s: got %s, want the file's name and %q", c.tool, got, c.want)
		}
	}
	for _, line := range []string{"python3 - <<EOF >out\nprint(1)\nEOF", "echo hello > out"} {
		if got := asRecorded(t, "Bash", object{"command": line}); !strings.HasPrefix(got, line) {
			t.Errorf("got %s, want what runs kept: %s", got, line)
		}
	}
}

func FuzzDigestContents(f *testing.F) {
	f.Add("cat >a <<-E <<F\n\tb\n\tE\n$(echo `c`)\nF")
	f.Fuzz(func(t *testing.T, line string) {
		a := classify.Shell(nowhere, "echo >a; "+line)
		classify.DigestContents(&a)
		if len(a.Text) > max(2<<10, len(line)+9) {
			t.Errorf("got %d bytes for a line of %d", len(a.Text), len(line))
		}
	})
}
