package level

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"agentctl/broker/action"
)

// Status is what may be claimed for a tool, and why no more.
type Status struct {
	Level     Level // empty under Observe
	State     State // empty if none overrides
	Protected bool  // Integrated or higher, with no overriding state and no leak
	Headline  string
	Evidence  []Evidence
	Next      Level  // the rung above Level; empty at the top, and under Observe
	Why       string // why Next is not reached
	Warnings  []string
}

// Evidence is one thing that was observed, or that was looked for and not found.
type Evidence struct {
	Kind    Kind
	Subject string
	Detail  string
	Bypass  Bypass // set if this is a bypass
	Time    time.Time
}

// A derivation starts at the top of the ladder. Evidence can only hold it or lower it.
type derivation struct {
	Facts
	Status
}

// Derive returns the status that f supports.
func Derive(f Facts) Status {
	d := derivation{Facts: f, Status: Status{Level: HostEnforced}}
	d.tool()
	if d.receipt() {
		d.launch()
		d.exercise()
		d.host()
	}
	for _, s := range slices.Concat(f.Bypasses, f.Observed.Bypasses) {
		ceiling, text := s.Bypass.row()
		d.absent(ceiling, "bypass", fmt.Sprintf("%s (%s)", text, s.Where), s.Time).Bypass = s.Bypass
	}
	d.conclude()
	return d.Status
}

func (d *derivation) found(kind Kind, subject, detail string, at time.Time) *Evidence {
	d.Evidence = append(d.Evidence, Evidence{Kind: kind, Subject: subject, Detail: detail, Time: at})
	return &d.Evidence[len(d.Evidence)-1]
}

// absent lists missing evidence, without which no level above ceiling holds.
func (d *derivation) absent(ceiling Level, subject, why string, at time.Time) *Evidence {
	d.limit(ceiling, why)
	return d.found(Absent, subject, why, at)
}

func (d *derivation) limit(ceiling Level, why string) {
	if ceiling.Below(d.Level) {
		d.Level, d.Next, d.Why = ceiling, ladder[slices.Index(ladder[:], ceiling)+1], why
	}
}

func (d *derivation) tool() {
	switch {
	case !d.Present:
		d.absent(NotInstalled, "tool", "the tool is not on PATH", d.Now)
	case d.Version == "":
		d.absent(Partial, "tool", "the tool's version cannot be read", d.Now)
	case Older(d.Version, d.Minimum):
		d.State = Incompatible
		d.absent(Partial, "tool", fmt.Sprintf("version %s is below the minimum, %s: upgrade the tool", d.Version,
			d.Minimum), d.Now)
	default:
		d.found(ReadBack, "tool", fmt.Sprintf("version %s meets the minimum, %s", d.Version, d.Minimum), d.Now)
	}
}

// receipt reports whether there is an install to say more about.
func (d *derivation) receipt() bool {
	r := d.Receipt
	switch {
	case r == nil:
		d.absent(Detected, "receipt", "nothing is installed: run `agentctl integrations install "+d.Tool+"`", d.Now)
		return false
	case r.Invalid != "":
		d.absent(Partial, "receipt", r.Invalid, d.Now)
		return false
	}
	d.found(ReadBack, "receipt", "installed with the "+r.Profile.Title()+" profile", r.Time)
	for _, why := range r.Ignored {
		d.absent(Partial, "settings", why, d.Now)
	}
	if len(r.Drift) == 0 {
		d.found(ReadBack, "settings", fmt.Sprintf("%d of %[1]d managed keys read back equal", r.Keys), d.Now)
		return true
	}
	d.State = cmp.Or(d.State, Drifted)
	d.limit(Partial, "managed keys have changed: run `agentctl integrations repair "+d.Tool+"`")
	for _, key := range r.Drift {
		d.found(Absent, "settings", key, d.Now)
	}
	return true
}

// since reports whether something at t happened under the present install.
func (d *derivation) since(t time.Time) bool {
	return d.Receipt != nil && d.Receipt.Invalid == "" && !t.IsZero() && !t.Before(d.Receipt.Time)
}

func (d *derivation) launch() {
	launch := d.Observed.Launch
	switch {
	case !d.Running && d.Ended.IsZero():
		d.absent(Partial, "broker", "the broker is stopped and has never run: launch the tool with `agentctl run`", d.Now)
	case !d.Running:
		d.absent(Partial, "broker", "the broker is stopped: protection ended at "+d.Ended.Format(time.RFC3339), d.Ended)
	case !d.since(launch.Time):
		d.absent(Partial, "launch", "no managed launch since the install: launch the tool with `agentctl run`", d.Now)
	case launch.Confined:
		d.found(Exercised, "launch", "the broker observed a managed launch, confined", launch.Time)
	default:
		d.found(Exercised, "launch", "the broker observed a managed launch, not confined", launch.Time)
	}
	at := d.Observed.Unconfined
	lately := d.since(at) && d.Now.Sub(at) <= ExerciseLife
	lastTime := d.since(launch.Time) && !launch.Confined
	if lately || lastTime {
		d.Warnings = append(d.Warnings, "a run at "+at.Local().Format(time.RFC3339)+
			" was not confined, so it could go around the gateway")
	}
}

func (d *derivation) exercise() {
	e, again := d.Observed.Exercise, ": run `agentctl integrations verify "+d.Tool+"`"
	missing := func(why string, at time.Time) { d.absent(Integrated, "exercise", why, at) }
	switch age := d.Now.Sub(e.Time); {
	case !d.Running:
	case !d.since(e.Time):
		missing("the model-bound path has not been exercised"+again, d.Now)
	case e.Outcome == Failed:
		missing("the exercise failed: "+e.Detail, e.Time)
	case e.Outcome != Passed:
		missing("the exercise could not be made: "+e.Detail, e.Time)
	case e.Install != d.Receipt.Configuration || e.Broker != d.Observed.Configuration:
		missing("the configuration has changed since the last exercise"+again, e.Time)
	case age < 0 || age > ExerciseLife:
		missing("the last exercise was not within 24 hours"+again, e.Time)
	default:
		d.found(Exercised, "exercise", e.Detail, e.Time)
	}
}

func (d *derivation) host() {
	const subject = "managed settings"
	file := d.Observed.Managed
	switch {
	case !HasManaged(d.Tool):
		d.limit(GatewayProtected, "Host Enforced needs managed settings, which agentctl does not place for this tool")
	case !d.Running:
	case d.Receipt.Managed == "":
		d.absent(GatewayProtected, subject,
			"no managed settings are installed: that takes --install-managed-settings and an administrator", d.Now)
	case file.Problem != "":
		d.absent(GatewayProtected, subject, file.Problem, d.Now)
	case file.Digest != d.Receipt.Managed:
		d.absent(GatewayProtected, subject, "the managed-settings file is not the one that was installed", d.Now)
	default:
		d.found(HostAttested, subject, "the exact bytes are in place, and only root can change them", d.Now)
		d.trial()
	}
}

func (d *derivation) trial() {
	t := d.Observed.Trial
	switch current := t.Version == d.Version && t.Managed == d.Receipt.Managed; {
	case current && t.Outcome == Passed:
		d.found(Exercised, "enforcement", t.Detail+" in version "+t.Version, t.Time)
	case current && t.Outcome == Failed:
		d.absent(GatewayProtected, "enforcement", t.Detail+" in version "+t.Version, t.Time)
	default:
		d.found(Absent, "enforcement", "not measured for this version: run `agentctl integrations verify "+d.Tool+"`", d.Now)
		d.Warnings = append(d.Warnings,
			"Host Enforced attests to the file alone until `verify` has seen this version obey it")
	}
}

// held is the highest level that the present install has had.
func (d *derivation) held() Level {
	switch {
	case !d.since(d.Observed.Launch.Time):
		return NotInstalled
	case !d.since(d.Observed.Passed):
		return Integrated
	case d.Receipt.Managed == "":
		return GatewayProtected
	}
	return HostEnforced
}

func (d *derivation) conclude() {
	d.Headline = NotProtected
	launch := d.Observed.Launch
	installed := d.Receipt != nil && d.Receipt.Profile == action.Observe
	launched := d.since(launch.Time) && launch.Profile == action.Observe
	if installed || launched {
		d.Level, d.Next, d.Why = "", "", ""
		d.Warnings = append(d.Warnings, "Observe records decisions and does not enforce them: nothing is protected")
		if d.Running && d.Present {
			d.Headline = Monitoring
		}
		return
	}
	if d.Level.Below(d.held()) {
		d.State = cmp.Or(d.State, Degraded)
	}
	leaked := d.since(d.Observed.Exercise.Time) && d.Observed.Exercise.Outcome == Failed
	d.Protected = !d.Level.Below(Integrated) && d.State == "" && !leaked
	if d.Protected {
		d.Headline = string(d.Level)
	}
	if d.Level == Integrated {
		d.Warnings = append(d.Warnings, "Integrated makes no claim about sensitive data")
	}
}

// Older reports whether a dotted version is below minimum. A pre-release, such
// as 1.2.0-beta, is below the release that it leads to.
func Older(version, minimum string) bool {
	release, _, early := strings.Cut(version, "-")
	order := slices.CompareFunc(strings.Split(release, "."), strings.Split(minimum, "."), func(a, b string) int {
		x, _ := strconv.Atoi(a) // what is not a number counts as zero
		y, _ := strconv.Atoi(b)
		return cmp.Compare(x, y)
	})
	return order < 0 || (order == 0 && early)
}
