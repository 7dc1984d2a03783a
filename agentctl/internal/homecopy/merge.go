package homecopy

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"agentctl/agentctl/internal/changes"
	"agentctl/agentctl/internal/integrate/settings"
	"agentctl/agentctl/internal/toolenv"
	"agentctl/broker/api"
	"agentctl/broker/harness"
	"agentctl/platform/dirs"
	"agentctl/platform/durable"
)

// maxProposed bounds the files that one run can have held from one directory.
const maxProposed = 1000

// present returns a document as a run has it: with stand-ins, and without what is about other projects.
func (s *session) present(doc *harness.Document, content []byte) ([]byte, error) {
	all, err := settings.Compare(doc.Name, nil, content)
	if err != nil {
		hasLogin := slices.ContainsFunc(s.login.Secrets, func(secret harness.Secret) bool { return secret.File == doc.Name })
		mayHaveKey := (doc.Withheld != nil || doc.Providers.Key != "") && regexp.MustCompile(`(?i)key|token`).Match(content)
		if !hasLogin && !mayHaveKey {
			return content, nil // the harness says what is wrong with it
		}
		return nil, err
	}
	isLogin := listed(s.Credentials, doc.Name)
	plain := slices.Concat(doc.Plain, []string{s.login.Expires, s.login.Issued, s.login.Scopes})
	var kept, edits []settings.Edit
	for _, e := range all {
		role, text := s.role(doc.Name, e.Path), ""
		switch {
		case role != "" && decode(e.Value, &text) && text != "":
			e.Value = settings.Encode(api.LoginStandIn(role, text))
			kept, edits = append(kept, e), append(edits, e)
		case e.Path.Matches([]string{doc.Providers.Key}) && decode(e.Value, &text):
			if _, literal := harness.Referent(text); literal && text != "" {
				provider := e.Path[slices.Index(strings.Split(doc.Providers.Key, "."), "*")]
				e.Value = settings.Encode(fmt.Sprintf(doc.Providers.Reference, harness.StoredKeyVariable(provider)))
			}
			kept, edits = append(kept, e), append(edits, e)
		case e.Path.Matches(doc.Withheld), listed(doc.Withheld, e.Path.String()):
			edits = append(edits, settings.Edit{Path: e.Path})
		case isLogin && !e.Path.Matches(plain), len(e.Path) > 1 && e.Path[0] == doc.ByFolder && !s.isOurs(e.Path[1]):
			edits = append(edits, settings.Edit{Path: e.Path})
		default:
			kept = append(kept, e)
		}
	}
	switch {
	case len(edits) == 0, filepath.Ext(doc.Name) != ".json":
	case isLogin, doc.ByFolder != "": // a program wrote it, and it may be large
		return settings.Build(kept), nil
	default: // its empty tables and the order of its keys count, and a comment may hold an old key
		content = settings.WithoutComments(content)
	}
	return settings.Apply(doc.Name, content, edits)
}

// isVariables reports whether a file sets variables, for a harness or for one of its skills or extensions. A run has
// it without the credentials, as it has the environment.
func isVariables(name string) bool { return strings.HasPrefix(filepath.Base(name)+".", ".env.") }

// leftOut returns the lines of such a file that a run does not have.
func leftOut(variables []byte) (left []byte, err error) {
	given, err := toolenv.WithoutCredentials(variables)
	for line := range bytes.Lines(variables) {
		line = slices.Concat(bytes.TrimSuffix(line, []byte("\n")), []byte("\n"))
		if !bytes.Contains(slices.Concat([]byte("\n"), given), slices.Concat([]byte("\n"), line)) {
			left = append(left, line...)
		}
	}
	return left, err
}

func (s *session) role(name string, key settings.Path) harness.Role {
	for _, secret := range s.login.Secrets {
		if secret.File == name && secret.Key == key.String() {
			return secret.Role
		}
	}
	return ""
}

// isOurs reports whether what a harness notes about a folder applies to the workspace.
func (s *session) isOurs(folder string) bool {
	return slices.ContainsFunc(s.Folders, func(ours string) bool {
		return dirs.Within(ours, folder) || dirs.Within(folder, ours)
	})
}

func readable(name string, f file) bool {
	_, err := settings.Parse(name, f.content)
	return err == nil && f.mode.IsRegular()
}

// rebase makes in a copy the changes that lead from was to now, and some more. Where that cannot be done, the user's
// version wins.
func rebase(name string, was, now, copied []byte, more []settings.Edit) []byte {
	edits, err := settings.Compare(name, was, now)
	if err != nil || bytes.Equal(was, copied) {
		return now
	}
	merged, err := settings.Apply(name, copied, append(edits, more...))
	if err != nil {
		return now
	}
	return merged
}

// displaced returns the edits that put back in a copy the stand-ins for the user's login.
func (s *session) displaced(name string, user, copied []byte) []settings.Edit {
	if !slices.ContainsFunc(s.login.Secrets, func(secret harness.Secret) bool { return secret.File == name }) {
		return nil
	}
	edits, _ := settings.Compare(name, copied, user) // a copy that cannot be read is replaced whole
	return slices.DeleteFunc(edits, func(e settings.Edit) bool {
		return s.role(name, e.Path) == "" || !bytes.Contains(e.Value, []byte(api.StandInPrefix))
	})
}

// sort divides a run's changes to a document into those that are merged back and those that are held.
func (s *session) sort(doc *harness.Document, copied file) (plain, held []settings.Edit, err error) {
	edits, err := settings.Compare(doc.Name, []byte(s.Given[doc.Name].Content), copied.content)
	own := []string{s.login.Expires, s.login.Issued, s.login.Scopes}
	for _, e := range edits {
		isSecret := s.role(doc.Name, e.Path) != ""
		switch {
		case bytes.Contains(e.Value, []byte(api.StandInPrefix)): // it is worth nothing outside
		case listed(s.Credentials, doc.Name) && e.Path.Matches(own): // SaveLogin has the provider's own word for it
		case (string(e.Value) == "[]" || (isSecret && string(e.Value) == "null")) && !s.gave(doc.Name, e.Path):
		case e.Path.Matches(doc.Plain):
			plain = append(plain, e)
		case isSecret, e.Path.Matches(doc.Held), !e.Path.Matches(doc.Private):
			held = append(held, e)
		}
	}
	return plain, held, err
}

func (s *session) gave(name string, key settings.Path) bool {
	doc, err := settings.Parse(name, []byte(s.Given[name].Content))
	return err == nil && doc.Get(key) != nil
}

// heldPart is a digest of what would be held of a file, or "" if nothing would.
func (s *session) heldPart(name string, copied file) string {
	if doc := s.document(name); doc != nil && copied.exists && readable(name, copied) {
		if _, held, err := s.sort(doc, copied); err == nil && len(held) == 0 {
			return ""
		} else if err == nil {
			return file{content: fmt.Appendf(nil, "%q", held), exists: true}.digest()
		}
	}
	return cmp.Or(copied.digest(), "deleted")
}

// Settle merges back what is harmless of the changes in the copy, and gives the rest to hold. Each change is held
// once, unless again is the path of its file.
func (c *Copy) Settle(again string, hold func([]changes.Proposal) error) error {
	if c.InHome && !dirs.Exists(c.State) && !dirs.Exists(c.Path()) &&
		(c.Beside == "" || !dirs.Exists(filepath.Join(c.Root, filepath.Base(c.Beside)))) {
		return nil // no run has used this harness here
	}
	return c.with(func(s *session) error {
		var proposals []changes.Proposal
		var err error
		held := maps.Clone(s.Held)
		for _, name := range s.changed() {
			path := dirs.Resolve(s.real(name))
			if again != "" && path != again {
				continue
			}
			result, part, failed := s.settle(name)
			if failed != nil {
				err = errors.Join(err, fmt.Errorf("the run's changes to %s stay in its copy: %w", s.real(name), failed))
				continue
			}
			switch {
			case part == "", part == held[name] && again == "":
			case s.Keychain.read(name).exists: // the store is no place for its tokens, and the file would be ignored
				err = errors.Join(err, fmt.Errorf("the run's change to its login stays in its copy: %w", errKeychain))
			case len(proposals) < maxProposed:
				proposals = append(proposals, proposal(path, result))
			}
			held[name] = part
			if part == "" {
				delete(held, name)
			}
		}
		if len(proposals) > 0 {
			if failed := hold(proposals); failed != nil {
				return errors.Join(err, failed)
			}
		}
		s.Held = held
		return err
	})
}

func proposal(path string, f file) changes.Proposal {
	p := changes.Proposal{Path: path, Content: f.content}
	switch {
	case f.mode.Type() == fs.ModeSymlink:
		p.Mode = unix.S_IFLNK | 0o777
	case f.exists:
		p.Mode = unix.S_IFREG | uint32(f.mode.Perm()&0o755)
	}
	return p
}

// changed lists the names that may have changed in the copy.
func (s *session) changed() []string {
	names := slices.Collect(maps.Keys(s.Given))
	top := s.copied("")
	_ = fs.WalkDir(s.root.FS(), top, func(path string, entry fs.DirEntry, err error) error {
		name := strings.TrimPrefix(path, top+"/")
		if err != nil || path == top {
			return nil //nolint:nilerr // what cannot be read stays in the copy
		}
		info, err := entry.Info()
		switch {
		case entry.IsDir() && (s.skipped(name) || entry.Name() == ".git"):
			return fs.SkipDir
		case err != nil, entry.IsDir(), s.skipped(name):
		case entry.Type() == fs.ModeSymlink && (!s.matters(name, 0) || s.Linked):
		case s.matters(name, info.Mode()):
			names = append(names, name)
		}
		return nil
	})
	if s.Files.Beside != "" {
		names = append(names, s.Files.Beside)
	}
	return dirs.Unique(names)
}

// settle merges one file. It returns what the user's file would be with the rest of the changes, and a digest of
// those, or "" if there are none.
func (s *session) settle(name string) (result file, part string, err error) {
	copied, err := s.readCopy(name)
	if err != nil || copied.digest() == s.Given[name].Digest {
		return file{}, "", err
	}
	user, err := s.readReal(name)
	doc := s.document(name)
	switch {
	case err != nil || copied.digest() == user.digest():
		return file{}, "", err
	case !user.exists && len(copied.content) == 0: // some harnesses make an empty one at each start
		return file{}, "", nil
	case isVariables(name) && copied.exists && copied.mode.IsRegular():
		left, err := leftOut(user.content) // accepting the change must not lose those lines
		return file{copied.mode, append(left, copied.content...), true}, s.heldPart(name, copied), err
	case doc == nil, !copied.exists && listed(s.Credentials, name):
		return copied, s.heldPart(name, copied), nil
	case !copied.exists:
		return file{}, "", nil // the next run has it again
	case !copied.mode.IsRegular():
		return file{}, "", errors.New("it is no longer a regular file")
	}
	plain, held, err := s.sort(doc, copied)
	if err != nil {
		return file{}, "", err
	}
	if !user.exists && listed(s.Credentials, name) && len(held) == 0 {
		return file{}, "", nil // without a token it is no login
	}
	if user, err = s.editReal(name, plain); err != nil {
		return file{}, "", err
	}
	base, err := settings.Apply(name, []byte(s.Given[name].Content), plain)
	if len(plain) > 0 && err == nil {
		s.Given[name] = given{file{copied.mode, base, true}.digest(), string(base)}
	}
	result = file{cmp.Or(user.mode, 0o600), nil, true}
	if err == nil {
		result.content, err = settings.Apply(name, user.content, held)
	}
	if err != nil || bytes.Equal(result.content, user.content) {
		return file{}, "", err
	}
	return result, s.heldPart(name, copied), nil
}

// editReal changes keys in one of the user's documents, and returns it.
func (s *session) editReal(name string, edits []settings.Edit) (file, error) {
	user, err := s.readReal(name)
	if err != nil {
		return user, err
	}
	content, err := settings.Apply(name, user.content, edits)
	if err != nil || bytes.Equal(content, user.content) {
		return user, err
	}
	path := dirs.Resolve(s.real(name))
	user = file{cmp.Or(user.mode, 0o600), content, true}
	if s.Keychain.read(name).exists {
		return user, s.Keychain.write(content)
	}
	return user, cmp.Or(os.MkdirAll(filepath.Dir(path), 0o700), durable.WriteFile(path, content, user.mode.Perm()))
}
