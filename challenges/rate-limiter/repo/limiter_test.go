package limiter

import (
	"testing"
	"time"
)

func TestEachKeyHasItsOwnBurst(t *testing.T) {
	l, now := New(2, time.Second), time.Unix(0, 0)
	if !l.Allow("a", 2, now) || l.Allow("a", 1, now) || !l.Allow("b", 1, now) {
		t.Fatal("each key should get two tokens, and no more")
	}
}

func TestPollingDoesNotDelayTheNextToken(t *testing.T) {
	l, start := New(1, time.Second), time.Unix(0, 0)
	l.Allow("a", 1, start)
	l.Allow("a", 1, start.Add(600*time.Millisecond))
	if !l.Allow("a", 1, start.Add(1200*time.Millisecond)) {
		t.Fatal("a token should have arrived after one second")
	}
}
