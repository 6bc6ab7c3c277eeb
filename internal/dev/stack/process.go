package stack

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// watchdog becomes the program, after leaving a subshell in its process group that waits on descriptor 3.
// Only this process holds the other end of that pipe, so however it dies, kill -9 included, the group dies too.
const watchdog = `(read -r _ <&3; kill -KILL 0) >/dev/null 2>&1 & exec "$@" 3<&-`

// AwaitLimit is how long Await tries. A long test raises it before it starts anything.
var AwaitLimit = 5 * time.Minute

// A Process is a child that, with all its own children, never outlives this process.
type Process struct {
	// Log is the file that receives its output.
	Log string

	name string
	cmd  *exec.Cmd
	done chan struct{}
	err  error
}

// Spawn starts cmd and appends its output to the file log. A Stdout that cmd already has is kept.
func Spawn(cmd *exec.Cmd, log string) (*Process, error) {
	if cmd.Err != nil {
		return nil, cmd.Err
	}
	out, err := os.OpenFile(log, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer out.Close()
	watched, keepalive, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer watched.Close()

	p := &Process{Log: log, name: filepath.Base(cmd.Path), cmd: cmd, done: make(chan struct{})}
	cmd.Args = append([]string{"sh", "-c", watchdog, "sh", cmd.Path}, cmd.Args[1:]...)
	cmd.Path, cmd.Stderr, cmd.ExtraFiles = "/bin/sh", out, []*os.File{watched}
	if cmd.Stdout == nil {
		cmd.Stdout = out
	}
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.Setpgid = true
	if err := cmd.Start(); err != nil {
		return nil, errors.Join(fmt.Errorf("starting %s: %w", p.name, err), keepalive.Close())
	}
	go func() {
		p.err = cmd.Wait()
		_ = keepalive.Close()
		close(p.done)
	}()
	return p, nil
}

// PID is the program's process id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// CPUSeconds is the CPU time of a program that has ended.
func (p *Process) CPUSeconds() float64 {
	return (p.cmd.ProcessState.UserTime() + p.cmd.ProcessState.SystemTime()).Seconds()
}

// Done is closed when the program has ended.
func (p *Process) Done() <-chan struct{} { return p.done }

// Kill is kill -9. It returns when the program is gone.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // fails only if it has ended already
	<-p.done
}

// Signal sends the program a signal.
func (p *Process) Signal(signal os.Signal) error { return p.cmd.Process.Signal(signal) }

// Wait waits for the program to end. If it fails, the error holds the end of its log.
func (p *Process) Wait(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-p.done:
	}
	if p.err != nil {
		return fmt.Errorf("%s: %w\n%s", p.name, p.err, p.Tail())
	}
	return nil
}

// Await calls ready until it succeeds. It gives up if the program ends, or after five minutes.
func (p *Process) Await(ctx context.Context, ready func(context.Context) error) error {
	limited, cancel := context.WithTimeout(ctx, AwaitLimit)
	defer cancel()
	var err error
	for {
		latest := ready(limited)
		if latest == nil {
			return nil
		}
		if err == nil || limited.Err() == nil { // a check that the limit cut short says less than the one before
			err = latest
		}
		select {
		case <-p.done:
			return fmt.Errorf("%s ended early (%s):\n%s", p.name, p.cmd.ProcessState, p.Tail())
		case <-limited.Done():
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			return fmt.Errorf("gave up on %s after %s: %w\n%s", p.name, AwaitLimit, err, p.Tail())
		case <-time.After(250 * time.Millisecond):
		}
	}
}

// Tail returns the last few kilobytes of the log.
func (p *Process) Tail() string {
	const limit = 6 << 10
	file, err := os.Open(p.Log)
	if err != nil {
		return err.Error()
	}
	defer file.Close()
	_, _ = file.Seek(-limit, io.SeekEnd) // a shorter log is read from its start
	text, _ := io.ReadAll(io.LimitReader(file, limit))
	return strings.TrimSpace(string(text))
}
