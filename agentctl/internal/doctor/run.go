package doctor

import (
	"crypto/x509"
	"encoding/pem"
	"os"
	"time"

	"agentctl/agentctl/internal/launch"
	"agentctl/broker/client"
)

// trialRun makes a real sandbox, and has the broker inspect it.
func (e *examination) trialRun() []Finding {
	const check = "sandbox"
	empty, err := os.MkdirTemp("", "agentctl-doctor")
	if err != nil {
		return []Finding{failed(check, err, "set TMPDIR to a directory that you can write")}
	}
	defer os.RemoveAll(empty)
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return []Finding{failed(check, err, "restore "+os.DevNull)}
	}
	defer null.Close()
	result, err := launch.Run(e.ctx, launch.Options{
		Command: []string{"agentctl", "--version"}, Self: []string{"--version"}, Dir: empty, Workspace: empty,
		Start: client.IfRunning, Streams: []*os.File{null, null, null},
	})
	const seeWhy = "see why with: agentctl run -- true"
	switch {
	case err != nil:
		return []Finding{failed(check, err, seeWhy)}
	case result.Exit != 0:
		return []Finding{found(check, Fail, "a trial run exited with status %d", result.Exit).fix(seeWhy)}
	case e.joined:
		return []Finding{
			found(check, OK, "a trial run was confined; the host cannot confirm that, and judges runs here as unconfined"),
			authority(result.Info.CA, nil),
		}
	case !result.Info.Confined:
		return []Finding{
			found(check, Warn, "runs are judged as unconfined: %s", result.Info.Unattested).
				fix("start the broker where you start runs: agentctl service stop"),
			authority(result.Info.CA, nil),
		}
	}
	return []Finding{
		found(check, OK, "a trial run was confined, and the broker confirmed it"), authority(result.Info.CA, nil),
	}
}

// authority checks the gateway's CA against the system's roots, which nil stands for.
func authority(text string, system *x509.CertPool) Finding {
	const check, renew = "CA", "remove gateway-ca.pem from the broker's state directory, then: agentctl service stop"
	var der []byte
	if block, _ := pem.Decode([]byte(text)); block != nil {
		der = block.Bytes
	}
	root, err := x509.ParseCertificate(der)
	if err != nil {
		return failed(check, err, renew)
	}
	if now := time.Now(); now.Before(root.NotBefore) || now.After(root.NotAfter) {
		return found(check, Fail, "it is valid from %s to %s", root.NotBefore.Format(time.DateOnly),
			root.NotAfter.Format(time.DateOnly)).
			fix("correct this machine's clock, or " + renew)
	}
	if _, err := root.Verify(x509.VerifyOptions{Roots: system}); err == nil {
		return found(check, Warn, "programs outside a run trust it too").
			fix("take " + root.Subject.CommonName + " out of the system's trust store: runs do not need it there")
	}
	return found(check, OK, "valid until %s, and not in the system's trust store", root.NotAfter.Format(time.DateOnly))
}
