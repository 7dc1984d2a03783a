package cli

import (
	"fmt"
	"os"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"agentctl/broker/api"
	"agentctl/broker/client"
	"agentctl/broker/rpc"
)

const (
	passphraseFlag = "passphrase-fd"
	maxPassphrase  = 4096
)

// operator connects to the operator socket and, if a passphrase is set,
// presents it. Commands that only look use client.Operator.
func operator(cmd *cobra.Command, start client.Start) (*rpc.Conn, error) {
	conn, err := client.Operator(cmd.Context(), start)
	if err != nil {
		return nil, err
	}
	if err := authenticate(cmd, conn); err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

// authenticate gives an operator connection its rights.
func authenticate(cmd *cobra.Command, conn *rpc.Conn) error {
	status, err := api.Status.Call(cmd.Context(), conn, api.None{})
	if err != nil || !status.Passphrase {
		return err
	}
	passphrase, err := readPassphrase(cmd, "Passphrase: ")
	if err != nil {
		return err
	}
	_, err = api.Auth.Call(cmd.Context(), conn, api.Credentials{Passphrase: passphrase})
	return err
}

// readPassphrase reads the next line from --passphrase-fd, or asks on the terminal.
func readPassphrase(cmd *cobra.Command, prompt string) (string, error) {
	if fd, _ := cmd.Flags().GetInt(passphraseFlag); fd >= 0 {
		return readLine(fd)
	}
	passphrase, err := askHidden(prompt)
	if err != nil && !api.Is(err, api.Aborted) {
		return "", api.Errorf(api.Denied, "the passphrase is needed, and there is no terminal to ask on").
			WithHint("give it on a descriptor: --passphrase-fd N")
	}
	return passphrase, err
}

// askHidden reads a line from the controlling terminal without echo.
func askHidden(prompt string) (string, error) {
	return ask(func(t *term.Terminal) (string, error) { return t.ReadPassword(prompt) })
}

// askVisible reads a line from the controlling terminal.
func askVisible(prompt string) (string, error) {
	return ask(func(t *term.Terminal) (string, error) {
		t.SetPrompt(prompt)
		return t.ReadLine()
	})
}

func ask(read func(*term.Terminal) (string, error)) (string, error) {
	tty, err := os.OpenFile("/dev/tty", os.O_RDWR, 0)
	if err != nil {
		return "", err
	}
	defer tty.Close()
	// Raw mode, so that Ctrl-C ends the prompt and echo is always restored.
	state, err := term.MakeRaw(int(tty.Fd()))
	if err != nil {
		return "", err
	}
	line, err := read(term.NewTerminal(tty, ""))
	_ = term.Restore(int(tty.Fd()), state)
	if err != nil {
		fmt.Fprintln(tty)
		return "", api.Errorf(api.Aborted, "interrupted").WithHint("nothing was changed; run the command again")
	}
	return line, nil
}

// readLine reads a byte at a time, so that what follows the line stays unread.
func readLine(fd int) (string, error) {
	syscall.CloseOnExec(fd)
	var line []byte
	for b := make([]byte, 1); len(line) <= maxPassphrase; line = append(line, b[0]) {
		n, err := syscall.Read(fd, b)
		if err != nil {
			return "", api.Errorf(api.Usage, "cannot read --%s %d: %w", passphraseFlag, fd, err)
		}
		if n == 0 || b[0] == '\n' {
			return strings.TrimSuffix(string(line), "\r"), nil
		}
	}
	return "", api.Errorf(api.Usage, "the passphrase is longer than the limit of %d bytes", maxPassphrase)
}
