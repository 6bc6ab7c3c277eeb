package bridge

import (
	"context"
	"errors"
	"slices"
	"strings"

	"lakegate/bridge/bronze"
	"lakegate/bridge/change"
	"lakegate/bridge/trinomerge/staging"
	"lakegate/internal/iceberg/commit"
	"lakegate/internal/iceberg/compact"
	"lakegate/internal/iceberg/lake"
	"lakegate/internal/pattern"
)

// Expand replaces the patterns among a command's tables, and refuses one that matches nothing. One without a dot matches
// the tables that aren't retired, and one with a dot the lake's tables in that namespace.
func (b *Bridge) Expand(ctx context.Context, given []string) ([]string, error) {
	return b.expand(ctx, given, isNotLive)
}

// LiveTables is Tables without those that are retired, or another program's.
func (b *Bridge) LiveTables(ctx context.Context) ([]string, error) {
	return b.match(ctx, "*", isNotLive)
}

func isNotLive(err error) bool {
	return errors.Is(err, lake.ErrRetired) || errors.Is(err, commit.ErrForeign)
}

// ExpandRetired is Expand for the tables that are retired.
func (b *Bridge) ExpandRetired(ctx context.Context, given []string) ([]string, error) {
	return b.expand(ctx, given, func(err error) bool { return err == nil || errors.Is(err, commit.ErrForeign) })
}

func (b *Bridge) expand(ctx context.Context, given []string, leaveOut func(error) bool) (tables []string, err error) {
	for _, text := range given {
		var known []string
		if pattern.Is(text) && strings.Contains(text, ".") {
			known, err = b.matchInNamespace(ctx, text)
		} else if pattern.Is(text) {
			known, err = b.match(ctx, text, leaveOut)
		}
		if err == nil {
			tables, err = pattern.Expand(append(tables, text), known)
		}
		if err != nil {
			return nil, err
		}
	}
	return tables, nil
}

// match leaves out tables by what CheckRetired says of them. One that can't be read stays, so that it is reported.
func (b *Bridge) match(ctx context.Context, given string, leaveOut func(error) bool) ([]string, error) {
	names, err := b.Tables(ctx)
	return slices.DeleteFunc(names, func(name string) bool {
		if !pattern.Match(given, name) {
			return true
		}
		t, err := b.TableNamed(name)
		if err == nil {
			err = b.CheckRetired(ctx, t)
		}
		return leaveOut(err)
	}), err
}

func (b *Bridge) matchInNamespace(ctx context.Context, given string) ([]string, error) {
	opened, err := b.Lake(ctx)
	if err != nil {
		return nil, err
	}
	return b.Config.MatchInLake(ctx, opened, given)
}

// MatchInLake takes a pattern without a dot for the short names of silver tables, and one with a dot for the tables of that
// namespace. No pattern matches a table that is inactive, half built, or a quarantine.
func (c *Config) MatchInLake(ctx context.Context, opened *lake.Lake, given string) (tables []string, err error) {
	namespace, dot := c.SilverName("").Namespace, strings.LastIndexByte(given, '.')
	if dot >= 0 {
		namespace = strings.ToLower(given[:dot])
	}
	names, err := opened.Catalog.Tables(ctx, namespace)
	for _, name := range names {
		table := name.String()
		if dot < 0 {
			table, _, _ = c.Locate(name)
		}
		if (dot >= 0 || name == c.SilverName(table)) && !isInternal(name) && pattern.Match(given, table) {
			tables = append(tables, table)
		}
	}
	slices.Sort(tables)
	return tables, err
}

func isInternal(name lake.Name) bool {
	hasSuffix := func(suffix string) bool { return strings.HasSuffix(name.Table, suffix) }
	return slices.ContainsFunc([]string{change.InactiveSuffix, bronze.StageSuffix, "__quarantine"}, hasSuffix) || staging.IsBuild(name) || compact.IsScratch(name)
}
