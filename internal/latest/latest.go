// Package latest holds a value that one goroutine replaces and others follow, such as a config that is read again.
package latest

import "sync"

// A Value is safe for concurrent use. A slow follower skips to the newest value, and never holds up Set.
type Value[T any] struct {
	mu       sync.Mutex
	value    T
	replaced chan struct{}
}

// Of returns a Value that holds first.
func Of[T any](first T) *Value[T] { return &Value[T]{value: first, replaced: make(chan struct{})} }

// Get returns the value.
func (v *Value[T]) Get() T {
	value, _ := v.Watch()
	return value
}

// Watch returns the value, and a channel that is closed when it is replaced.
func (v *Value[T]) Watch() (T, <-chan struct{}) {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.value, v.replaced
}

// Set replaces the value.
func (v *Value[T]) Set(next T) {
	v.mu.Lock()
	defer v.mu.Unlock()
	close(v.replaced)
	v.value, v.replaced = next, make(chan struct{})
}
