package stack

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"golang.org/x/sync/errgroup"
)

// ErrNoConda means that none of the programs that install from conda-forge is on the PATH.
var ErrNoConda = errors.New(`micromamba, mamba or conda is needed to install the servers, and none is on the PATH.
Get micromamba (one file, no root needed): https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html`)

// Install fetches what a stack with these options needs, and the given tools, without starting anything. Unless the
// stack is the demo's, that includes the servers that tests start for themselves. Anything missing would be installed
// on first use anyway; this only lets the downloads overlap with compiling.
func (c Cache) Install(ctx context.Context, o Options, tools ...Tool) error {
	group, ctx := errgroup.WithContext(ctx)
	tools = append(tools, o.python(), minioTool)
	jarSets := [][]string{kafkaPins, {DebeziumPostgres}}
	if !o.Demo {
		tools = append(tools, mysqlTool, oldestTrino)
		jarSets = append(jarSets, []string{DebeziumMySQL}, restCatalogPins)
		group.Go(func() error {
			_, _, err := c.metastore(ctx)
			return err
		})
	}
	for _, tool := range tools {
		group.Go(func() error {
			_, err := c.Bin(ctx, tool)
			return err
		})
	}
	for _, jars := range jarSets {
		group.Go(func() error {
			_, err := c.Jars(ctx, jars...)
			return err
		})
	}
	group.Go(func() error {
		_, _, err := c.trino(ctx, false)
		return err
	})
	group.Go(func() error {
		_, _, err := c.azurite(ctx)
		return err
	})
	group.Go(func() error {
		_, err := c.postgresBin(ctx)
		return err
	})
	return group.Wait()
}

// Bin installs a tool if need be and returns the folder of its programs.
func (c Cache) Bin(ctx context.Context, tool Tool) (string, error) {
	if pins, ok := overlayPins[tool]; ok {
		return c.overlay(ctx, tool, pins)
	}
	packages, ok := condaPins[tool]
	if !ok {
		return "", fmt.Errorf("no tool is called %q; there are %s", tool, []Tool{ConnectorX, DBT, Java, Lint, Python, Reladiff, Spark35, Spark40})
	}
	prefix, err := c.Conda(ctx, string(tool), packages...)
	if pins, ok := pipPins[tool]; ok && err == nil {
		err = pipInstall(ctx, prefix, pins)
	}
	return filepath.Join(prefix, "bin"), err
}

// overlay makes a virtual environment that also sees Python's packages. pip changes none of those.
func (c Cache) overlay(ctx context.Context, tool Tool, pins string) (string, error) {
	base, err := c.Bin(ctx, Python)
	if err != nil {
		return "", err
	}
	prefix, err := c.ensureDir(ctx, string(tool), strings.Join(condaPins[Python], " "), func(dir string) error {
		return runQuietly(ctx, exec.Command(filepath.Join(base, "python"), "-I", "-m", "venv", "--system-site-packages", "--without-pip", dir))
	})
	if err != nil {
		return "", err
	}
	return filepath.Join(prefix, "bin"), pipInstall(ctx, prefix, pins)
}

// Conda installs conda-forge packages, given as NAME=VERSION, into the cache's folder name and returns it.
func (c Cache) Conda(ctx context.Context, name string, packages ...string) (string, error) {
	return c.ensureDir(ctx, name, strings.Join(packages, " "), func(dir string) error {
		conda, err := findConda()
		if err != nil {
			return err
		}
		args := []string{"create", "--yes", "--quiet", "--prefix", dir, "--override-channels", "--channel", "conda-forge"}
		return c.runAlone(ctx, "conda", exec.Command(conda, append(args, packages...)...))
	})
}

// findConda also tries the variables that the tools' shell hooks set, since a hook is a shell function
// and leaves the program itself off the PATH.
func findConda() (string, error) {
	for _, name := range []string{"micromamba", "mamba", os.Getenv("MAMBA_EXE"), "conda", os.Getenv("CONDA_EXE")} {
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
	}
	return "", ErrNoConda
}

// pipInstall works in place, so one new line costs one package. Its pin file lies inside the
// environment, and is deleted with it.
func pipInstall(ctx context.Context, prefix, pins string) error {
	return Cache(prefix).ensure(ctx, "requirements", pins, func() error {
		file := filepath.Join(prefix, "requirements.txt")
		if err := os.WriteFile(file, []byte(pins), 0o644); err != nil {
			return err
		}
		pip := exec.Command(filepath.Join(prefix, "bin", "python"), "-I", "-m", "pip", "install", "--no-compile", "-r", file)
		return runQuietly(ctx, pip)
	})
}

// azurite returns the path of node, and of the script that serves blobs.
func (c Cache) azurite(ctx context.Context) (node, script string, err error) {
	bin, err := c.Bin(ctx, nodeTool)
	if err != nil {
		return "", "", err
	}
	dir, err := c.ensureDir(ctx, "azurite", azuritePin, func(dir string) error {
		npm := exec.Command(filepath.Join(bin, "npm"), "install", "--prefix", dir,
			"--no-audit", "--no-fund", "--ignore-scripts", "--no-update-notifier", azuritePin)
		npm.Env = append(os.Environ(), pathWith(bin))
		return runQuietly(ctx, npm)
	})
	return filepath.Join(bin, "node"), filepath.Join(dir, "node_modules/azurite/dist/src/blob/main.js"), err
}
