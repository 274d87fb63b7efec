package rusage

import (
	"testing"
	"time"
)

func TestCPUTimeAdvances(t *testing.T) {
	before := Now()
	for deadline := time.Now().Add(time.Minute); Now().Sub(before).CPU() <= 0; {
		if time.Now().After(deadline) {
			t.Fatal("a minute of work took no processor time")
		}
	}
}

func TestSub(t *testing.T) {
	got := Sample{10, 20, 30, 40, 50, true}.Sub(Sample{1, 2, 3, 4, 5, true})
	if want := (Sample{9, 18, 27, 36, 45, true}); got != want || got.CPU() != 27 {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
