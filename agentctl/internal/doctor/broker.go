package doctor

import (
	"errors"
	"os"
	"runtime"

	"agentctl/broker/api"
	"agentctl/platform/dirs"
	"agentctl/platform/keystore"
)

func (e *examination) status() []Finding {
	status, err := api.Status.Call(e.ctx, e.broker, api.None{})
	if err != nil {
		return []Finding{failed("broker", err, "restart it: agentctl service stop")}
	}
	mode := "per-user"
	if status.System {
		mode = "system"
	}
	if e.joined {
		mode += " on the host"
	}
	findings := []Finding{found("broker", OK, "running: %s, %s, pid %d", mode, status.Release, status.PID)}
	if status.Release != api.Release {
		findings[0] = found("broker", Warn, "the broker is %s and agentctl is %s", status.Release, api.Release).
			fix("when its runs are over: agentctl service stop")
	}
	for _, problem := range status.Problems {
		findings = append(findings, found("settings", Fail, "%s", problem).fix("correct that line; no run starts until then"))
	}
	hook, err := dirs.Program("agent-hook")
	if err == nil {
		_, err = os.Stat(hook)
	}
	if err != nil {
		findings = append(findings, failed("hook", err, "install all the programs together: make install"))
	}
	if runtime.GOOS == "darwin" {
		findings = append(findings, found("macOS", Warn, "agentctl's authors have never run it on macOS").
			fix("check it here as docs/macos.md says"))
	}
	return findings
}

func (e *examination) keystore() []Finding {
	const check = "keystore"
	vault, err := api.GetVault.Call(e.ctx, e.broker, api.None{})
	switch {
	case err != nil:
		return []Finding{failed(check, err, "restore the vault: agentctl secret restore BACKUP")}
	case vault.Keystore != "" && vault.Unlocked:
		return []Finding{found(check, OK, "the vault is open, and its key is in the %s", vault.Keystore)}
	case vault.Unlocked:
		return []Finding{found(check, OK, "the vault is open, and its key is under the passphrase")}
	case vault.Keystore != "" || vault.Passphrase:
		return []Finding{found(check, Warn, "the vault is locked, so runs have no logins and its values are not redacted").
			fix("agentctl unlock")}
	}
	const usePassphrase = "let `agentctl secret set` ask for a passphrase instead"
	store := keystore.Find()
	if store == nil || e.dirs.System {
		return []Finding{found(check, Absent, "this login has none, and there is no vault yet").fix(usePassphrase)}
	}
	if _, err := store.Get("doctor"); err != nil && !errors.Is(err, keystore.ErrNotFound) {
		return []Finding{found(check, Absent, "%v", err).fix("unlock your keyring, or " + usePassphrase)}
	}
	return []Finding{found(check, OK, "the %s answers; there is no vault yet", store.Name())}
}

func (e *examination) sensor() []Finding {
	const check = "sensor"
	sensor, err := api.GetSensor.Call(e.ctx, e.broker, api.None{})
	switch {
	case err != nil:
		return []Finding{failed(check, err, "restart the broker: agentctl service stop")}
	case !sensor.Present:
		return []Finding{found(check, Absent, "%s", sensor.Reason).fix(sensor.Hint)}
	}
	return []Finding{found(check, OK, "%s", sensor)}
}
