package delta

import (
	"encoding/json"
	"fmt"
)

// readDomain decodes a domain's configuration. If the table has no such domain, into stays as it is.
func (t *Table) readDomain(name string, into any) error {
	domain, found := t.domains[name]
	if !found {
		return nil
	}
	if err := json.Unmarshal([]byte(domain.Configuration), into); err != nil {
		return fmt.Errorf("the table's domain metadata %s can't be read: %w; export to a new folder", name, err)
	}
	return nil
}

// setInDomain changes one key of a domain's configuration, and keeps the others.
func (c *pending) setInDomain(name, key string, value any) error {
	var configuration map[string]json.RawMessage
	if err := c.table.readDomain(name, &configuration); err != nil {
		return err
	}
	next := map[string]any{}
	for other, kept := range configuration {
		next[other] = kept
	}
	next[key] = value
	text, err := json.Marshal(next)
	c.actions = append(c.actions, Action{Domain: &Domain{Name: name, Configuration: string(text)}})
	return err
}
