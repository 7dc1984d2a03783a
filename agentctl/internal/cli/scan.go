package cli

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"
	"golang.org/x/text/encoding/unicode"

	"agentctl/agentctl/internal/view"
	"agentctl/broker/action"
	"agentctl/broker/api"
	"agentctl/broker/learned"
	"agentctl/broker/scan"
	"agentctl/broker/userfs"
	"agentctl/platform/dirs"
)

func newScanCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "scan [FILE]",
		Short: "Copy a file or standard input to standard output, with secrets redacted",
		Example: `  agentctl scan .env
  kubectl logs api | agentctl scan --profile strict
  agentctl scan --json build.log`,
		Args: cobra.MaximumNArgs(1),
	}
	asJSON := cmd.Flags().Bool("json", false, "print the number of secrets of each kind as JSON, in place of the text")
	var profile action.Profile
	profileFlag(cmd, &profile, "`PROFILE`: strict also redacts card and social security numbers")
	emails := cmd.Flags().Bool("emails", false, "also redact e-mail addresses")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		input := os.Stdin
		if len(args) == 1 && args[0] != "-" {
			var err error
			if input, err = os.Open(args[0]); err != nil {
				return api.Errorf(api.Usage, "%w", err)
			}
			defer input.Close()
		}
		scanner, err := userScanner(scan.Options{Personal: profile == action.Strict, Emails: *emails})
		if err != nil {
			return err
		}
		return scanFile(knowing(scanner, input), input, cmd.OutOrStdout(), *asJSON)
	}
	return cmd
}

// userScanner completes o with the user's settings and key.
func userScanner(o scan.Options) (*scan.Scanner, error) {
	layout, err := dirs.Find()
	if err == nil {
		cfg, err := visibleConfig(context.Background(), layout)
		if err != nil {
			return nil, err
		}
		o.Emails, o.Custom = o.Emails || cfg.Redaction.Emails, cfg.Redaction.Kinds
	}
	if err == nil {
		o.Key, err = scan.LoadKey(layout.UserState)
	}
	if err != nil {
		fmt.Fprintf(os.Stderr, "agentctl: the tags of these placeholders will differ next time: %s\n", view.Text(err.Error()))
		o.Key = []byte(rand.Text())
	}
	return scan.New(o)
}

// knowing returns a session that has learned what a run in this directory would, and the secrets of file.
func knowing(scanner *scan.Scanner, file *os.File) *scan.Session {
	session := scanner.NewSession(nil)
	dir, err := os.Getwd()
	if err != nil {
		return session
	}
	home, _ := os.UserHomeDir()
	path, _ := filepath.Abs(file.Name())
	project := learned.New(session, learned.Project{
		Files: userfs.Local, Workspace: dir, Dir: dir, Home: home,
		Tell: func(text string) { fmt.Fprintln(os.Stderr, "agentctl:", view.Text(text)) },
	})
	project.Start()
	project.Meet([]string{path})
	return session
}

// redactFile copies a file. A small one is read whole, as a request is, so that a secret which
// is found in one place is masked in the others.
func redactFile(session *scan.Session, file *os.File, out io.Writer) ([]action.Finding, error) {
	const small = 256 << 10
	input, err := asUTF8(file)
	if err != nil {
		return nil, api.Errorf(api.Usage, "%w", err)
	}
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() || info.Size() > small {
		return session.Copy(out, input)
	}
	text, err := io.ReadAll(input)
	if err != nil {
		return nil, err
	}
	text, findings := session.RedactText(text)
	_, err = out.Write(text)
	return findings, err
}

func scanFile(session *scan.Session, file *os.File, out io.Writer, asJSON bool) error {
	text := out
	if asJSON {
		text = io.Discard
	}
	findings, err := redactFile(session, file, text)
	if err != nil {
		return err
	}
	if asJSON {
		return view.JSON(out, struct {
			Findings []action.Finding `json:"findings"`
		}{append([]action.Finding{}, findings...)})
	}
	if len(findings) > 0 && term.IsTerminal(int(os.Stderr.Fd())) {
		counts := make([]string, len(findings))
		for i, f := range findings {
			counts[i] = fmt.Sprintf("%d %s", f.Count, f.Kind)
		}
		fmt.Fprintln(os.Stderr, "agentctl: redacted", strings.Join(counts, ", "))
	}
	return nil
}

// asUTF8 decodes UTF-16, which PowerShell saves and in which no secret would be
// recognised. It returns a seekable file as it is, so that the scanner can map it.
func asUTF8(file *os.File) (io.Reader, error) {
	start := make([]byte, 2)
	n, err := io.ReadFull(file, start)
	if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, err
	}
	var input io.Reader = file
	if n < len(start) {
		input = bytes.NewReader(start[:n])
	} else if _, err := file.Seek(int64(-n), io.SeekCurrent); err != nil || term.IsTerminal(int(file.Fd())) {
		input = io.MultiReader(bytes.NewReader(start), file)
	}
	if string(start) == "\xff\xfe" || string(start) == "\xfe\xff" {
		input = unicode.UTF16(unicode.LittleEndian, unicode.ExpectBOM).NewDecoder().Reader(input)
	}
	return input, nil
}
