package gold

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"lakegate/internal/iceberg/lake"
	"lakegate/internal/pattern"
	"lakegate/internal/settings"
)

const (
	maxModels = 1000
	// maxQueryBytes leaves room for what lakegate adds, within Trino's default limit on a statement.
	maxQueryBytes = 900_000
)

// Model is one SQL file.
type Model struct {
	Name lake.Name
	File string
	View bool

	sql        string
	references []reference
	// needs are the models that it reads.
	needs []*Model
	// problem says why it can't be built as it is written.
	problem error
}

// Read returns the models in the config's folder, each after those that it reads. A faulty one is among them, and fails by itself.
// The catalog is the lake's name in Trino.
func Read(config Config, catalog string) ([]*Model, error) {
	entries, err := os.ReadDir(config.Dir)
	if err != nil {
		return nil, fmt.Errorf("gold.dir: %w", err)
	}
	byName := map[string]*Model{}
	for _, entry := range entries {
		name, isSQL := strings.CutSuffix(strings.ToLower(entry.Name()), ".sql")
		if !isSQL || entry.IsDir() || strings.ContainsAny(entry.Name()[:1], ".#~") { // editors leave such files
			continue
		}
		m := &Model{File: filepath.Join(config.Dir, entry.Name())}
		name, m.View = strings.CutSuffix(name, ".view")
		m.Name = lake.Name{Namespace: config.Schema(), Table: name}
		if duplicate := byName[name]; duplicate != nil {
			duplicate.problem = fmt.Errorf("%s would be %s too: remove one of them", entry.Name(), m.Name)
			continue
		}
		if len(byName) == maxModels {
			return nil, fmt.Errorf("gold.dir: %s has more than %d SQL files, which is the limit", config.Dir, maxModels)
		}
		byName[name], m.problem = m, m.read()
	}
	if len(byName) == 0 {
		return nil, fmt.Errorf("gold.dir: %s has no SQL file: write a table's SELECT into NAME.sql, or a view's into NAME.view.sql", config.Dir)
	}
	var models []*Model
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		m := byName[name]
		for _, r := range m.references {
			read, ours := inLake(r.Name, catalog)
			if other := byName[read.Table]; other != nil && other.Name == read && ours && !slices.Contains(m.needs, other) {
				m.needs = append(m.needs, other)
			}
		}
		models = append(models, m)
	}
	return inOrder(models), nil
}

func (m *Model) read() error {
	if name := m.Name.Table; !plainName.MatchString(name) || strings.Contains(name, "__") {
		return errors.New("its name can't be a table's: use up to 63 letters, digits and single _, with a letter first")
	}
	data, err := settings.ReadFile(m.File)
	if err != nil {
		return err
	}
	text, err := settings.Text(data)
	if err != nil {
		return err
	}
	if len(text) > maxQueryBytes {
		return fmt.Errorf("it is longer than %d bytes: split it into several models", maxQueryBytes)
	}
	m.sql, m.references, err = parse(text)
	return err
}

// inOrder returns some models and all that they need, each after its needs. One that needs itself gets a problem.
func inOrder(models []*Model) (ordered []*Model) {
	var path []*Model
	var visit func(m *Model)
	visit = func(m *Model) {
		if at := slices.Index(path, m); at >= 0 {
			var cycle strings.Builder
			for _, link := range path[at:] {
				cycle.WriteString(link.Name.String() + " reads ")
			}
			for _, link := range path[at:] {
				link.problem = fmt.Errorf("%s%s, so none of them can be built first", cycle.String(), m.Name)
			}
			return
		}
		if slices.Contains(ordered, m) {
			return
		}
		path = append(path, m)
		for _, need := range m.needs {
			visit(need)
		}
		path, ordered = path[:len(path)-1], append(ordered, m)
	}
	for _, m := range models {
		visit(m)
	}
	return ordered
}

// Pick returns the named models and all that they need, in order.
func Pick(models []*Model, names []string) ([]*Model, error) {
	var known []string
	for _, m := range models {
		known = append(known, m.Name.Table)
	}
	var picked []*Model
	for _, name := range names {
		found := slices.DeleteFunc(slices.Clone(models), func(m *Model) bool {
			return !pattern.Match(name, m.Name.Table) && (!strings.Contains(name, ".") || !pattern.Match(name, m.Name.String()))
		})
		if len(found) == 0 {
			return nil, fmt.Errorf("there is no model %.80q; the nearest is %s", name, settings.Nearest(name, known))
		}
		picked = append(picked, found...)
	}
	return inOrder(picked), nil
}
