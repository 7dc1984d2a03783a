// Command bench measures the built programs, and prints each figure as a ratio
// to a baseline that was measured in the same run.
//
//	go run ./tests/bench [-run REGEXP] [-time 2s] [-json] [-write PAGE] [-proxy URL -ca FILE]
//
// A file adds its rows to the table from an init function.
package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"
)

// A row is one line of the table.
type row struct {
	order int // rows are printed in ascending order
	name  string
	unit  string
	// baseline names what the figure is compared with. Without one, goal bounds
	// the figure itself; with one, it bounds their ratio.
	baseline string
	goal     float64 // 0 for a row that is only reported
	atLeast  bool    // more is better
	measure  func(*bench) (figures, error)
}

// figures are in the row's unit.
type figures struct {
	Value    float64 `json:"value"`
	Baseline float64 `json:"baseline,omitzero"`
	Peer     float64 `json:"peer,omitzero"` // another program, on the same work
	PeerName string  `json:"peer_name,omitzero"`
	Note     string  `json:"note,omitzero"`
}

var rows []row

// headline matches the rows that are measured unless others are asked for.
const headline = `^(gateway|scanner: .* Go$|classifier|hook|run|files|undo|ui|mcp|revoke|chain|memory)`

// errSkipped, wrapped, says that this machine cannot measure a row.
var errSkipped = errors.New("skipped")

func main() {
	b := new(bench)
	filter := flag.String("run", headline, "measure the rows whose names match this `regexp`; . is all of them")
	asJSON := flag.Bool("json", false, "print one JSON object per row")
	page := flag.String("write", "", "also put the figures in the table of this Markdown `file`")
	flag.DurationVar(&b.duration, "time", 2*time.Second, "how long to measure each side of a row")
	flag.StringVar(&b.bin, "bin", "", "`directory` of built programs (default: build them)")
	flag.StringVar(&b.peerProxy, "proxy", "", "`URL` of another proxy on loopback, to measure beside the gateway")
	flag.StringVar(&b.peerCA, "ca", "", "`file` holding the root that the other proxy signs with")
	flag.Parse()
	if err := run(b, *filter, *page, *asJSON); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

const lineFormat = "%-48s %14s %14s %-18s %8s  %-18s %s\n"

func run(b *bench, filter, page string, asJSON bool) error {
	wanted, err := regexp.Compile("(?i)" + filter)
	if err != nil {
		return err
	}
	rows = slices.DeleteFunc(rows, func(r row) bool { return !wanted.MatchString(r.name) })
	if len(rows) == 0 {
		return fmt.Errorf("no row matches %q", filter)
	}
	slices.SortStableFunc(rows, func(a, b row) int { return cmp.Compare(a.order, b.order) })
	defer b.close()
	if err := b.open(); err != nil {
		return err
	}
	if !asJSON {
		fmt.Printf(lineFormat, "work", "agentctl", "baseline", "", "ratio", "goal", "")
	}
	var failures []error
	for _, r := range rows {
		f, err := r.measure(b)
		switch {
		case b.ctx.Err() != nil:
			return errors.New("interrupted")
		case errors.Is(err, errSkipped):
			fmt.Fprintf(os.Stderr, "%-46s %v\n", r.name, err)
		case err != nil:
			failures = append(failures, fmt.Errorf("%s: %w", r.name, err))
		case asJSON:
			r.printJSON(f)
		default:
			r.print(f)
		}
		if err == nil && page != "" {
			failures = append(failures, r.write(page, f))
		}
	}
	return errors.Join(failures...)
}

func (r row) met(f figures) bool {
	got := f.Value / cmp.Or(f.Baseline, 1)
	return r.goal == 0 || r.atLeast && got >= r.goal || !r.atLeast && got <= r.goal
}

// cells are a row's figures as text. Those that it lacks are empty.
type cells struct{ value, baseline, ratio, goal, peer string }

func (r row) cells(f figures) (c cells) {
	amount := func(v float64) string { return fmt.Sprintf("%.*f %s", decimals(v), v, r.unit) }
	c.value = amount(f.Value)
	if r.baseline != "" {
		c.baseline, c.ratio = amount(f.Baseline), fmt.Sprintf("%.2f", f.Value/f.Baseline)
	}
	switch {
	case r.atLeast:
		c.goal = fmt.Sprint("≥ ", r.goal)
	case r.goal != 0 && r.baseline == "":
		c.goal = fmt.Sprint("≤ ", r.goal, " ", r.unit)
	case r.goal != 0:
		c.goal = fmt.Sprint("≤ ", r.goal)
	}
	if !r.met(f) {
		c.goal += ", missed"
	}
	switch {
	case f.Peer != 0 && r.baseline != "":
		c.peer = fmt.Sprintf("%s %.2f", f.PeerName, f.Peer/f.Baseline)
	case f.Peer != 0:
		c.peer = f.PeerName + " " + amount(f.Peer)
	}
	return c
}

func (r row) print(f figures) {
	c := r.cells(f)
	fmt.Printf(lineFormat, r.name, c.value, c.baseline, r.baseline, c.ratio, c.goal, f.Note+c.peer)
}

// write fills in the table's line that begins with the row's name. Its method stays, and so does
// the figure of a peer that was not measured.
func (r row) write(page string, f figures) error {
	data, err := os.ReadFile(page)
	if err != nil {
		return err
	}
	lines := strings.Split(string(data), "\n")
	i := slices.IndexFunc(lines, func(line string) bool { return strings.HasPrefix(line, "| "+r.name+" |") })
	if i < 0 || strings.Count(lines[i], "|") != 7 {
		return fmt.Errorf("%s has no line of six cells for %q", page, r.name)
	}
	c, old := r.cells(f), strings.Split(lines[i], "|")
	if c.ratio != "" {
		c.ratio += " × " + r.baseline
	}
	filled := []string{r.name, c.value, c.ratio, c.goal, cmp.Or(c.peer, strings.TrimSpace(old[5])), strings.TrimSpace(old[6])}
	lines[i] = "| " + strings.Join(filled, " | ") + " |"
	return os.WriteFile(page, []byte(strings.Join(lines, "\n")), 0o644)
}

func decimals(v float64) int {
	if v >= 100 {
		return 0
	}
	return 2
}

func (r row) printJSON(f figures) {
	_ = json.NewEncoder(os.Stdout).Encode(struct {
		Name string `json:"name"`
		Unit string `json:"unit"`
		figures
		Goal float64 `json:"goal,omitzero"`
		Met  bool    `json:"met"`
	}{r.name, r.unit, f, r.goal, r.met(f)})
}
