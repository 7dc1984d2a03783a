package editor

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"agentctl/agentctl/internal/integrate/settings"
)

// SpeaksACP reports whether a command line starts an agent for the Agent Client Protocol, as they all spell that.
func SpeaksACP(command []string) bool {
	return regexp.MustCompile(`-acp([@ ]|$)| acp( -|$)`).MatchString(strings.Join(command, " "))
}

// ToAgent copies an editor's messages, without its offer to handle files and commands. So the agent does that work
// itself, in the sandbox.
func ToAgent(agent io.Writer, editor io.Reader) {
	eachLine(agent, editor, func(line []byte) []byte {
		if !bytes.Contains(line, []byte(`"clientCapabilities"`)) {
			return line
		}
		offers := settings.Path{"params", "clientCapabilities"}
		edited, err := settings.Apply("message", line,
			[]settings.Edit{{Path: offers.Join("fs")}, {Path: offers.Join("terminal")}})
		if err != nil {
			return line // ToEditor refuses them anyway
		}
		return edited
	})
}

// ToEditor copies an agent's messages, but answers those that would have the editor handle a file or a command.
func ToEditor(editor, answers io.Writer, agent io.Reader, refused func(what, why string)) {
	const why = "the editor would do it outside the sandbox; the agent must use its own tools"
	eachLine(editor, agent, func(line []byte) []byte {
		method := outsideMethod(line)
		if method == "" {
			return line
		}
		refused(method, why)
		var m message
		if json.Unmarshal(line, &m) == nil && m.ID != nil {
			_, _ = fmt.Fprintf(answers, "%s\n", m.refusal(why))
		}
		return nil
	})
}

// outsideMethod finds such a method however an editor reads the line: in a batch, under a repeated key or after junk.
func outsideMethod(line []byte) string {
	start, before := max(0, bytes.IndexAny(line, "{[")), ""
	decoder := jsontext.NewDecoder(bytes.NewReader(line[start:]),
		jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	for {
		token, err := decoder.ReadToken()
		if err != nil {
			return ""
		}
		text := token.String()
		if before == "method" && (strings.HasPrefix(text, "fs/") || strings.HasPrefix(text, "terminal/")) {
			return text
		}
		before = text
	}
}

// eachLine stops at a line that is longer than maxMessage.
func eachLine(to io.Writer, from io.Reader, edit func([]byte) []byte) {
	for lines := bufio.NewReaderSize(from, maxMessage); ; {
		line, err := lines.ReadSlice('\n')
		if errors.Is(err, bufio.ErrBufferFull) {
			return
		}
		if _, failed := to.Write(edit(line)); err != nil || failed != nil {
			return
		}
	}
}
