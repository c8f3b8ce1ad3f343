package limiter

import (
	"testing"
	"time"
)

type hiddenStep struct {
	ms, n int
	want  bool
}

func hiddenReplay(t *testing.T, burst int, steps []hiddenStep) {
	t.Helper()
	l := New(burst, time.Second)
	for i, step := range steps {
		if got := l.Allow("a", step.n, time.UnixMilli(int64(step.ms))); got != step.want {
			t.Fatalf("step %d: Allow(%d) at %d ms = %v", i, step.n, step.ms, got)
		}
	}
}

func TestHiddenTheRemainderCarriesOver(t *testing.T) {
	hiddenReplay(t, 5, []hiddenStep{{0, 5, true}, {1700, 1, true}, {1999, 1, false}, {2000, 1, true}})
}

func TestHiddenAFullBucketSavesNoTime(t *testing.T) {
	hiddenReplay(t, 2, []hiddenStep{{0, 2, true}, {2900, 2, true}, {3899, 1, false}, {3900, 1, true}})
	hiddenReplay(t, 2, []hiddenStep{{0, 3, false}, {900, 2, true}, {1000, 1, false}, {1900, 1, true}})
}

func TestHiddenNothingIsTakenOrGivenByARefusal(t *testing.T) {
	hiddenReplay(t, 2, []hiddenStep{{0, 0, false}, {0, 3, false}, {0, 2, true}, {0, -5, false}, {0, 1, false}})
}

func TestHiddenTimeNeverRunsBackwards(t *testing.T) {
	hiddenReplay(t, 3, []hiddenStep{{9000, 1, true}, {1000, 2, true}, {9999, 1, false}, {10000, 1, true}})
}
