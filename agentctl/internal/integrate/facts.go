package integrate

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"agentctl/agentctl/internal/integrate/settings"
	"agentctl/agentctl/internal/wiring"
	"agentctl/broker/api"
	"agentctl/broker/client"
	"agentctl/broker/level"
)

// brokerTimeout is how long a broker may take to answer before it counts as stopped.
const brokerTimeout = 10 * time.Second

// Facts reads everything afresh. It starts no broker and changes nothing.
func (in *Integration) Facts(ctx context.Context) (level.Facts, error) {
	f := level.Facts{Tool: in.Name, Minimum: in.setup.Minimum, Receipt: in.readBack()}
	f.Version, f.Present = in.version(ctx)
	f.Bypasses = append(in.Sightings(nil, os.Environ()), in.survey()...)

	ctx, cancel := context.WithTimeout(ctx, brokerTimeout)
	defer cancel()
	conn, err := client.Operator(ctx, client.IfRunning)
	if err == nil {
		defer conn.Close()
		f.Observed, err = api.EvidenceStatus.Call(ctx, conn, api.Tool{Tool: in.Name})
	}
	f.Running = err == nil
	if api.Is(err, api.Unavailable) || ctx.Err() != nil {
		f.Observed.Launch.Time, f.Ended = in.heartbeat()
		err = nil
	}
	f.Now = time.Now()
	for i := range f.Bypasses {
		f.Bypasses[i].Time = f.Now
	}
	return f, err
}

// survey looks for bypasses in the settings that the tool would load here.
func (in *Integration) survey() []level.Sighting {
	s := wiring.Survey{
		Wiring: in.Wiring, Manages: in.manages,
		Dirs: slices.Compact([]string{in.stateDir(""), in.stateDir(in.workspace)}),
		Read: func(file string) []byte {
			data, _, _ := readFile(file) // nor can the tool read it
			return data
		},
	}
	in.setup.Bypasses(&s)
	return s.Found
}

// manages reports whether a receipt has set the key.
func (in *Integration) manages(file string, key settings.Path) bool {
	receipts, _ := in.receipts(Anywhere) // one that does not load is reported as such
	return slices.ContainsFunc(receipts, func(r *receipt) bool {
		return slices.ContainsFunc(r.file(file).entries(), func(e entry) bool { return slices.Equal(e.Path, key) })
	})
}

// heartbeat says when the last broker saw the tool launched, and when it was last alive.
func (in *Integration) heartbeat() (launched, alive time.Time) {
	path := api.HeartbeatFile(in.dirs)
	info, err := os.Stat(path)
	if err != nil {
		return
	}
	var beat api.Heartbeat
	data, _ := os.ReadFile(path)
	_ = json.Unmarshal(data, &beat) // without it, only the state Degraded is lost
	return beat.Launches[in.Name], info.ModTime()
}

// readBack checks every receipt that applies here against the files. The nearest gives the profile.
func (in *Integration) readBack() *level.Receipt {
	if _, err := os.Stat(in.intentFile().Path); err == nil {
		return &level.Receipt{Invalid: "a change to the install has not finished"}
	}
	receipts, err := in.receipts(Anywhere)
	if errors.Is(err, errDamaged) {
		err = fmt.Errorf("the receipt %w: run `agentctl integrations install %s`", err, in.Name)
	}
	if err != nil {
		return &level.Receipt{Invalid: err.Error()}
	}
	if len(receipts) == 0 {
		return nil
	}
	back := &level.Receipt{Time: receipts[0].Time, Profile: receipts[0].Profile}
	configuration := sha256.New()
	for _, r := range receipts {
		fmt.Fprintln(configuration, r.Profile)
		if r.Managed != "" {
			back.Managed = r.Managed
		}
		if dir := in.stateDir(r.Project); len(r.Files) == 0 || filepath.Dir(r.Files[0].Path) != dir {
			back.Drift = append(back.Drift, "the tool now reads its settings from "+dir)
		}
		for _, f := range r.Files {
			data, _, err := readFile(f.Path)
			keys, drift := f.readBack(data, err)
			if why := in.ignored(f.Path, data); why != "" && len(keys) > 0 && len(drift) == 0 {
				back.Ignored = append(back.Ignored, why)
			}
			back.Keys, back.Drift = back.Keys+len(keys), append(back.Drift, drift...)
			for _, key := range keys {
				fmt.Fprintln(configuration, f.Path, key)
			}
		}
		if _, err := os.Stat(r.Hook); err != nil {
			back.Drift = append(back.Drift, "the hook's program is gone: "+r.Hook)
		}
	}
	back.Configuration = fmt.Sprintf("%x", configuration.Sum(nil))
	return back
}

// readBack returns a line for each managed key, and one for each that has drifted.
// data and err are from reading the file.
func (f *file) readBack(data []byte, err error) (keys, drift []string) {
	if f.Whole != "" {
		if string(data) != f.Whole {
			drift = append(drift, f.Path+" has changed")
		}
		return []string{f.Whole}, drift
	}
	var doc *settings.Document
	if err == nil {
		doc, err = settings.Parse(f.Path, data)
	}
	for _, e := range f.Entries {
		if e.OfServer {
			continue
		}
		keys = append(keys, e.Path.String()+" "+e.Hash)
		switch {
		case err != nil:
			drift = []string{err.Error()}
		case data == nil:
			drift = []string{f.Path + " is gone"}
		case e.holds(doc):
		case e.Op == opAdd && e.Command == "":
			drift = append(drift, fmt.Sprintf("%s: %s lacks %s", f.Path, e.Path, e.Value))
		default:
			drift = append(drift, fmt.Sprintf("%s: %s has changed", f.Path, e.Path))
		}
	}
	return keys, drift
}
