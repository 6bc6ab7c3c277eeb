// Command stack runs the local servers that lakegate's tests, demo and benchmarks use.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"lakegate/internal/dev/stack"
)

const usage = `usage: stack COMMAND

  up [--optimized]  start the servers, print their variables, and stay until Ctrl-C
  env               print the variables of the stack that $LAKEGATE_STACK names
  down              stop that stack
  run -- CMD...     run CMD with those variables, on a stack of its own unless $LAKEGATE_STACK is set
  install [TOOL...] install the servers, and those tools, without starting anything
  install --demo    install only what the demo uses
  bin TOOL          install a tool, such as java, lint, python or spark-4.0, and print the folder of its programs
  jar G:A:V[:C]     fetch a jar from Maven and print its path

Everything is installed in $LAKEGATE_CACHE, by default lakegate in the user's cache folder.`

var errUsage = errors.New(usage)

func main() {
	err := errUsage
	if len(os.Args) > 1 {
		err = dispatch(stack.Interruptible(), os.Args[1], os.Args[2:])
	}
	var exit *exec.ExitError
	switch {
	case err == nil:
	case errors.Is(err, errUsage):
		fmt.Fprintln(os.Stderr, usage)
		os.Exit(2)
	default:
		fmt.Fprintln(os.Stderr, "stack:", err)
		if errors.As(err, &exit) && exit.ExitCode() > 0 {
			os.Exit(exit.ExitCode())
		}
		os.Exit(1)
	}
}

func dispatch(ctx context.Context, command string, args []string) error {
	switch {
	case command == "up" && (len(args) == 0 || len(args) == 1 && args[0] == "--optimized"):
		return up(ctx, stack.Options{Optimized: len(args) == 1})
	case command == "env" && len(args) == 0:
		d, err := stack.Load()
		if err == nil {
			printVariables(d)
		}
		return err
	case command == "down" && len(args) == 0:
		return down(ctx)
	case command == "run" && len(args) > 1 && args[0] == "--":
		return run(ctx, args[1:])
	case command == "install":
		return installAll(ctx, args)
	case (command == "bin" || command == "jar") && len(args) == 1:
		return install(ctx, command, args[0])
	}
	return errUsage
}

func variables(d *stack.Description) []string {
	return append(d.Environ(), stack.Variable+"="+d.File(), "LAKEGATE_PYTHON="+d.Python)
}

func printVariables(d *stack.Description) {
	fmt.Print(stack.Exports(variables(d)))
}

func up(ctx context.Context, o stack.Options) error {
	s, err := stack.Start(ctx, o)
	if err != nil {
		return err
	}
	printVariables(&s.Description)
	fmt.Fprintf(os.Stderr, "The stack is up, with Trino at %s and logs in %s. Ctrl-C stops it.\n", s.Trino, s.Dir)
	<-ctx.Done()
	return s.Stop()
}

func down(ctx context.Context) error {
	d, err := stack.Load()
	if err != nil {
		return err
	}
	if err := syscall.Kill(d.PID, syscall.SIGTERM); err != nil {
		return fmt.Errorf("stopping process %d: %w", d.PID, err)
	}
	for range 600 {
		if _, err := os.Stat(d.Dir); err != nil || ctx.Err() != nil {
			return ctx.Err()
		}
		time.Sleep(100 * time.Millisecond)
	}
	return fmt.Errorf("process %d has not stopped after a minute", d.PID)
}

func run(ctx context.Context, args []string) error {
	d, stop, err := stack.Use(ctx, stack.Options{})
	if err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Env = append(os.Environ(), variables(d)...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = 10 * time.Second
	if err = cmd.Run(); err != nil {
		err = fmt.Errorf("%s: %w", filepath.Base(args[0]), err)
	}
	return errors.Join(err, stop())
}

func installAll(ctx context.Context, names []string) error {
	cache, err := stack.DefaultCache()
	if err != nil {
		return err
	}
	if slices.Equal(names, []string{"--demo"}) {
		return cache.Install(ctx, stack.Options{Demo: true})
	}
	var tools []stack.Tool
	for _, name := range names {
		tools = append(tools, stack.Tool(name))
	}
	return cache.Install(ctx, stack.Options{}, tools...)
}

func install(ctx context.Context, kind, name string) error {
	cache, err := stack.DefaultCache()
	if err != nil {
		return err
	}
	var path string
	if kind == "jar" {
		path, err = cache.Jar(ctx, name)
	} else {
		path, err = cache.Bin(ctx, stack.Tool(name))
	}
	if err == nil {
		fmt.Println(path)
	}
	return err
}
