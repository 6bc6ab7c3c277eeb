// Package config is lakegate.yaml, and opens what it names.
package config

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"lakegate/bridge"
	"lakegate/exporters/publish"
	"lakegate/exporters/share"
	"lakegate/gateway"
	"lakegate/internal/app/monitor/watch"
	"lakegate/internal/iceberg/lake"
	"lakegate/internal/settings"
)

// Where a command looks unless it is told otherwise.
const (
	DefaultFile    = "lakegate.yaml"
	DefaultDataDir = "lakegate-data"
)

// Config is lakegate.yaml. Each part owns the struct of its own section.
type Config struct {
	DataDir   string           `yaml:"data_dir" config:"path"`
	Bridge    bridge.Config    `yaml:",inline"`
	Catalogs  CatalogFiles     `yaml:"catalogs"`
	Retention lake.Retention   `yaml:"retention"`
	Exports   []publish.Config `yaml:"exports"`
	Shares    share.Config     `yaml:"shares"`
	Gateway   gateway.Config   `yaml:"gateway"`
	Log       Log              `yaml:"log"`
	Metrics   Metrics          `yaml:"metrics"`
	Watch     watch.Config     `yaml:"watch"`

	// sourceURL is that of --source.
	sourceURL string
}

// CatalogFiles names the Trino catalog files that say where the lake, Track A and the source are.
type CatalogFiles struct {
	Lake   string `yaml:"lake" config:"path"`
	TrackA string `yaml:"tracka" config:"path"`
	Source string `yaml:"source" config:"path"`
}

// ForTrino lists the files that Trino is to have. The source's is never one of them, or its users could query the source.
func (c CatalogFiles) ForTrino() []string {
	return slices.DeleteFunc([]string{c.Lake, c.TrackA}, func(path string) bool { return path == "" })
}

// Default is the config of a command that has no file. A file's values override it.
func Default() *Config {
	return &Config{DataDir: DefaultDataDir, Gateway: gateway.DefaultConfig()}
}

// Load reads a file.
func Load(path string) (*Config, error) {
	data, err := settings.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("reading the config: %w", err)
	}
	return Parse(path, data)
}

// Parse reads the content of the file at path. Relative paths in it start at that file's folder.
func Parse(path string, data []byte) (*Config, error) {
	cfg := Default()
	cfg.DataDir = filepath.Join(filepath.Dir(path), DefaultDataDir)
	if err := settings.DecodeYAML(path, data, cfg); err != nil {
		return nil, err
	}
	cfg.Bridge.Trino = cfg.Bridge.Trino.ForLake(cfg.Catalogs.Lake)
	if err := cfg.validate(); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return cfg, nil
}

// validate checks what every command relies on. A part's own section is checked by the commands that use it.
func (c *Config) validate() error {
	var empty error
	if c.DataDir == "" {
		empty = errors.New("data_dir is empty: name a folder, or leave the key out")
	}
	return errors.Join(empty, c.Bridge.ValidateGroups(), c.Retention.Validate(), c.Log.validate(), c.Metrics.validate(), c.Watch.Validate(len(c.Bridge.Kafka.Brokers) > 0))
}
