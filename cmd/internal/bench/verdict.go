package bench

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/walsift/walsift/cmd/internal/render"
	"github.com/walsift/walsift/cmd/internal/units"
)

// fewestRuns is the least from which noise can be judged.
const fewestRuns = 3

// verdict names the winner in a sentence for each state of the cache.
func verdict(results []Result) string {
	var sentences []string
	for _, group := range byCache(results) {
		opening := "With a " + string(group[0].Cache) + " cache"
		if slices.ContainsFunc(group, func(r Result) bool { return !r.CacheOK }) {
			opening = "With a cache that was meant to be " + string(group[0].Cache)
		}
		sentences = append(sentences, opening+", "+judge(group)+".")
	}
	return strings.Join(sentences, " ")
}

// byCache splits results, which come a state of the cache at a time.
func byCache(results []Result) [][]Result {
	var groups [][]Result
	for i, r := range results {
		if i == 0 || r.Cache != results[i-1].Cache {
			groups = append(groups, nil)
		}
		groups[len(groups)-1] = append(groups[len(groups)-1], r)
	}
	return groups
}

func judge(group []Result) string {
	ranked := slices.SortedStableFunc(slices.Values(group), func(a, b Result) int { return cmp.Compare(a.MedianSeconds, b.MedianSeconds) })
	best, rest := ranked[0], ranked[1:]
	name := func(r Result) string { return label(r.Setup, group) }
	leader := fmt.Sprintf("%s (%v)", name(best), render.Rate(best.BytesPerSecond))
	switch {
	case len(rest) == 0:
		return "only " + leader + " was timed, so there is no winner"
	case len(best.Seconds) < fewestRuns:
		return fmt.Sprintf("%s was fastest, but it takes %d runs or more to tell that from noise", leader, fewestRuns)
	}

	var tied, beaten []Result
	for _, r := range rest {
		if faster(best.Seconds, r.Seconds) {
			beaten = append(beaten, r)
		} else {
			tied = append(tied, r)
		}
	}
	var text string
	switch len(tied) {
	case 0:
		text = leader + " is the fastest"
	case 1:
		text = fmt.Sprintf("the difference between %s and %s is within the noise", leader, name(tied[0]))
	case 2:
		text = fmt.Sprintf("the differences between %s, %s and %s are within the noise", leader, name(tied[0]), name(tied[1]))
	default:
		text = fmt.Sprintf("the differences between %s, %s and %d others are within the noise", leader, name(tied[0]), len(tied)-1)
	}
	if len(beaten) > 0 {
		text += fmt.Sprintf("; %s takes %s", name(beaten[0]), longer(beaten[0].MedianSeconds/best.MedianSeconds))
	}
	return text
}

func longer(ratio float64) string {
	if ratio < 2 {
		return fmt.Sprintf("%.1f%% longer", 100*(ratio-1))
	}
	return fmt.Sprintf("%.1f times as long", ratio)
}

// faster reports whether the times a are lower than as many times b by more than
// chance would explain, by the Mann-Whitney test (two-sided, 5%). Three runs can
// never pass that, so they must lie further apart than either set is wide, by ratio.
func faster(a, b []float64) bool {
	if len(a) <= fewestRuns {
		return slices.Min(b)/slices.Max(a) > max(slices.Max(a)/slices.Min(a), slices.Max(b)/slices.Min(b))
	}
	var lead float64 // pairs that a wins, less those that it loses, halved
	for _, x := range a {
		for _, y := range b {
			lead += float64(cmp.Compare(y, x)) / 2
		}
	}
	n := float64(len(a))
	return lead-0.5 >= 1.96*math.Sqrt(n*n*(2*n+1)/12)
}

// label names a setup by what sets it apart within a group.
func label(s Setup, group []Result) string {
	text := s.Read.String()
	if slices.ContainsFunc(group, func(r Result) bool { return r.BlockSize != s.BlockSize }) {
		text += " " + units.FormatSize(s.BlockSize)
	}
	if slices.ContainsFunc(group, func(r Result) bool { return r.Depth != s.Depth }) {
		text += fmt.Sprint(" at depth ", s.Depth)
	}
	if lacksReadahead(group) {
		text += " with read-ahead " + string(s.Readahead)
	}
	return text
}
