package config

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"lakegate/bridge"
	"lakegate/bridge/source"
	"lakegate/catalogs"
	"lakegate/catalogs/connect"
	"lakegate/internal/iceberg/catalog"
	"lakegate/internal/iceberg/lake"
	"lakegate/internal/iceberg/snapshot"
	"lakegate/internal/settings"
)

// OpenLake opens the lake of catalogs.lake, or else the embedded one.
// Only a command that loads data sets create: for the others a mistyped folder is an error, not a new lake.
func (c *Config) OpenLake(ctx context.Context, create bool) (opened *lake.Lake, err error) {
	if c.Catalogs.Lake == "" {
		opened, err = catalog.Embedded(ctx, c.DataDir, create)
	} else {
		var catalog catalogs.Iceberg
		catalog, err = catalogs.ReadIceberg(c.Catalogs.Lake)
		if err == nil {
			opened, err = connect.Iceberg(ctx, catalog)
		}
	}
	if err != nil {
		return nil, err
	}
	opened.Retention = c.Retention
	return opened, nil
}

// A BadName is a TABLE argument that isn't a valid table name.
type BadName struct{ error }

// TableName resolves TABLE: a short name such as orders_tab is its silver table, and namespace.table is itself.
func (c *Config) TableName(table string) (lake.Name, error) {
	if table != "" && !strings.Contains(table, ".") {
		return c.Bridge.SilverName(strings.ToLower(table)), nil
	}
	name, err := lake.ParseName(table)
	if err != nil {
		return name, BadName{err}
	}
	return name, nil
}

// LoadTable pins the current snapshot of TABLE. If there is no such table, the error names the nearest one.
func (c *Config) LoadTable(ctx context.Context, opened *lake.Lake, table string) (*snapshot.View, error) {
	name, err := c.TableName(table)
	if err != nil {
		return nil, err
	}
	view, err := snapshot.Load(ctx, opened, name)
	if !errors.Is(err, lake.ErrNoTable) {
		return view, err
	}
	if lower := strings.ToLower(table); lower != table {
		return c.LoadTable(ctx, opened, lower)
	}
	if retired := c.Bridge.CheckRetiredName(ctx, opened, name); retired != nil {
		return nil, fmt.Errorf("%w: %w", err, retired)
	}
	siblings, _ := opened.Catalog.Tables(ctx, name.Namespace)
	if len(siblings) == 0 {
		return nil, fmt.Errorf("%w, and the namespace %s has none: %s", err, name.Namespace, namingAdvice(table))
	}
	known := make([]string, len(siblings))
	for i, sibling := range siblings {
		known[i] = sibling.String()
	}
	return nil, fmt.Errorf("%w; the nearest is %s", err, settings.Nearest(name.String(), known))
}

func namingAdvice(table string) string {
	switch strings.Count(table, ".") {
	case 0:
		return "a name without a dot means a table of the bridge; write any other as NAMESPACE.TABLE, and check which lake this is"
	case 1:
		return "check the name, and which lake this is. A table of the bridge is named without its source's schema"
	}
	return "write NAMESPACE.TABLE, without the catalog's name"
}

// NewBridge reads the catalog files at once, so that a mistake in one fails the command instead of being retried as an outage.
func (c *Config) NewBridge(postgresURL string, create bool) (*bridge.Bridge, error) {
	var lakeErr, postgresErr error
	if c.Catalogs.Lake != "" {
		_, lakeErr = catalogs.ReadIceberg(c.Catalogs.Lake)
	}
	named := postgresURL != ""
	if !named {
		postgresURL, postgresErr = c.TrackAURL()
	}
	var flagErr error
	if c.sourceURL != "" {
		flagErr = source.CheckURL(c.sourceURL)
	}
	if err := errors.Join(lakeErr, postgresErr, flagErr); err != nil {
		return nil, err
	}
	// A process that never reads the source need not have its secret.
	sourceURL, sourceErr := c.SourceURL()
	return bridge.New(c.Bridge, bridge.Options{
		DataDir: c.DataDir, PostgresURL: postgresURL, WithTrackA: named, SourceURL: sourceURL, SourceErr: sourceErr,
		KeepBronze: c.Retention.Bronze, Needs: c.ExportNeeds,
		OpenLake: func(ctx context.Context) (*lake.Lake, error) { return c.OpenLake(ctx, create) },
	})
}

// TrackAURL is the writer's connection URL for Track A, or empty if there is none.
func (c *Config) TrackAURL() (string, error) {
	role := c.Bridge.TrackA
	switch {
	case c.Catalogs.TrackA == "" && role.User != "":
		return "", errors.New("track_a.user is set, but not where the database is: name Trino's catalog file for it in catalogs.tracka")
	case c.Catalogs.TrackA == "":
		return "", nil
	case role.User == "":
		return "", errors.New("track_a.user is missing: the role in the catalog file is read-only, so name one that may write")
	}
	database, err := catalogs.ReadPostgres(c.Catalogs.TrackA)
	return database.URL(role.User, role.Password), err
}

// UseSource reads the given URL, unless it is empty, instead of catalogs.source and its standby. The limits still hold.
func (c *Config) UseSource(url string) {
	if url != "" {
		c.sourceURL, c.Bridge.Source.Standby = url, ""
	}
}

// SourceURL is the connection URL of the source, or empty if there is none.
func (c *Config) SourceURL() (string, error) {
	if c.sourceURL != "" || c.Catalogs.Source == "" {
		return c.sourceURL, nil
	}
	file, err := catalogs.ReadSource(c.Catalogs.Source)
	return file.URL, err
}
