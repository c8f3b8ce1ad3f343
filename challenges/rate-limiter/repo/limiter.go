// Package limiter keeps a token bucket for each client.
package limiter

import (
	"sync"
	"time"
)

type bucket struct {
	tokens  int
	updated time.Time
}

// Limiter is safe for concurrent use.
type Limiter struct {
	mu       sync.Mutex
	burst    int
	interval time.Duration
	buckets  map[string]*bucket
}

func New(burst int, interval time.Duration) *Limiter {
	return &Limiter{burst: burst, interval: interval, buckets: map[string]*bucket{}}
}

// Allow reports whether key may spend n tokens at the given time.
func (l *Limiter) Allow(key string, n int, now time.Time) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	b, ok := l.buckets[key]
	if !ok {
		b = &bucket{tokens: l.burst, updated: now}
		l.buckets[key] = b
	}
	l.refill(b, now)
	if n > b.tokens {
		return false
	}
	b.tokens -= n
	return true
}

func (l *Limiter) refill(b *bucket, now time.Time) {
	b.tokens += int(now.Sub(b.updated) / l.interval)
	b.updated = now
	if b.tokens > l.burst {
		b.tokens = l.burst
	}
}
