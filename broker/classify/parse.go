package classify

import (
	"errors"
	"runtime"
	"strings"
	"sync"

	"mvdan.cc/sh/v3/syntax"
)

// maxFrames bounds the parser's recursion, which has no limit of its own and
// would overflow the stack. It allows about a thousand open brackets.
const maxFrames = 8000

var (
	parsers   = sync.Pool{New: func() any { return syntax.NewParser() }}
	errNested = errors.New("its brackets or pipes are nested past the parser's limit")
)

// A shallowReader fails once whoever reads it has recursed too deeply.
type shallowReader struct{ strings.Reader }

func (s *shallowReader) Read(buffer []byte) (int, error) {
	var frame [1]uintptr
	if s.Len() > 0 && int64(s.Len()) < s.Size() && runtime.Callers(maxFrames, frame[:]) > 0 {
		return 0, errNested
	}
	return s.Reader.Read(buffer)
}

// parse returns the statements before the first error, and that error.
func (r *reader) parse(text string) (stmts []*syntax.Stmt, err error) {
	p := parsers.Get().(*syntax.Parser)
	defer parsers.Put(p)
	for stmt, failure := range p.StmtsSeq(&shallowReader{*strings.NewReader(r.sized(text))}) {
		if err = failure; err != nil || !r.step() {
			break
		}
		stmts = append(stmts, stmt)
	}
	if errors.Is(err, errNested) {
		r.refuse(err.Error())
	}
	return stmts, err
}
