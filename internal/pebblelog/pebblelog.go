// Package pebblelog sends the messages of a Pebble database to the log.
package pebblelog

import (
	"fmt"
	"log/slog"
	"os"
)

// Logger passes on Pebble's errors, and drops its info messages.
type Logger struct{}

// Infof does nothing.
func (Logger) Infof(string, ...any) {}

// Errorf logs.
func (Logger) Errorf(format string, args ...any) {
	slog.Error("local store: " + fmt.Sprintf(format, args...))
}

// Fatalf ends the process, as Pebble demands when it can't write its log.
func (Logger) Fatalf(format string, args ...any) {
	slog.Error("local store: " + fmt.Sprintf(format, args...) + ". Nothing was lost. Check that the disk has room, and start lakegate again")
	os.Exit(1)
}
