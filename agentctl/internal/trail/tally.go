package trail

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"agentctl/agentctl/internal/view"
)

const (
	maxNames   = 10_000 // that a tally keeps apart; later ones count as others
	chartBars  = 8
	labelWidth = 80
	maxPeriods = 72 // that hold a record; past it, the timeline's periods grow
	maxGap     = 3  // empty periods that are drawn; a longer gap is folded
)

// A count is split into the colours of a chart.
type count [4]int

// The colours.
const (
	green = iota
	amber
	red
	grey
)

func (c count) Total() int { return c[green] + c[amber] + c[red] + c[grey] }

func (c count) plus(d count) count {
	for i := range c {
		c[i] += d[i]
	}
	return c
}

// A bar is one named count in a chart. Size is a percentage of the longest.
type bar struct {
	Name  string
	Count count
	Size  float64
	Gap   bool // stands for a long time without records
}

func scaled(bars []bar) []bar {
	most := 1
	for _, b := range bars {
		most = max(most, b.Count.Total())
	}
	for i, b := range bars {
		bars[i].Size = float64(1000*b.Count.Total()/most) / 10
	}
	return bars
}

// A tally counts by name.
type tally map[string]count

const others = "all others"

func (t tally) add(name string, c count) {
	if name == "" {
		return
	}
	name = name[:min(len(name), 4*labelWidth)]
	if _, known := t[name]; !known && len(t) >= maxNames {
		name = others
	}
	t[name] = t[name].plus(c)
}

// Sum is the count of all names together.
func (t tally) Sum() (sum count) {
	for _, c := range t {
		sum = sum.plus(c)
	}
	return sum
}

// Bars returns the largest counts, and then the rest as one.
func (t tally) Bars() []bar {
	names := slices.SortedFunc(maps.Keys(t), func(a, b string) int {
		return cmp.Or(cmp.Compare(t[b].Total(), t[a].Total()), cmp.Compare(a, b))
	})
	var bars []bar
	var rest count
	for _, name := range names {
		if len(bars) < chartBars && name != others {
			bars = append(bars, bar{Name: view.Clip(name, labelWidth), Count: t[name]})
		} else {
			rest = rest.plus(t[name])
		}
	}
	if rest.Total() > 0 {
		bars = append(bars, bar{Name: others, Count: rest})
	}
	return scaled(bars)
}

// A timeline counts by period. Only periods with a record take room, so idle
// weeks and a clock that jumped by years leave the rest readable.
type timeline struct {
	step    int
	periods map[int64]count // by their first second
}

// Each length, in seconds, is a multiple of the one before.
var periodLengths = [...]struct {
	seconds int64
	name    string
}{
	{1, "second"}, {5, "5 seconds"}, {15, "15 seconds"}, {60, "minute"}, {300, "5 minutes"}, {600, "10 minutes"},
	{1800, "30 minutes"}, {3600, "hour"}, {3 * 3600, "3 hours"}, {6 * 3600, "6 hours"}, {86400, "day"},
	{7 * 86400, "week"}, {28 * 86400, "4 weeks"}, {364 * 86400, "52 weeks"},
}

func (t *timeline) add(second int64, c count) {
	start := second - second%periodLengths[t.step].seconds
	t.periods[start] = t.periods[start].plus(c)
	if len(t.periods) > maxPeriods && t.step+1 < len(periodLengths) {
		finer := t.periods
		t.step, t.periods = t.step+1, map[int64]count{}
		for second, c := range finer {
			t.add(second, c)
		}
	}
}

// Period names the time that one bar stands for.
func (t *timeline) Period() string { return periodLengths[t.step].name }

// Bars returns the periods in order.
func (t *timeline) Bars() []bar {
	var bars []bar
	length, starts := periodLengths[t.step].seconds, slices.Sorted(maps.Keys(t.periods))
	for i, start := range starts {
		if empty := (start-starts[max(i-1, 0)])/length - 1; empty > maxGap {
			bars = append(bars, bar{Gap: true})
		} else if empty > 0 {
			bars = append(bars, make([]bar, empty)...)
		}
		bars = append(bars, bar{Name: stamp(time.Unix(start, 0)), Count: t.periods[start]})
	}
	return scaled(bars)
}

func stamp(t time.Time) string { return t.UTC().Format(time.DateTime) }
