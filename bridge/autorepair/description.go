package autorepair

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"time"

	"lakegate/bridge/change"
	"lakegate/bridge/source"
	"lakegate/internal/atomicfile"
	"lakegate/internal/formatversion"
)

const descriptionFormat = 1

// description is a table as the source's catalog last showed it. It holds names and types, and no value.
type description struct {
	Format  int      `json:"format"`
	ID      string   `json:"id,omitempty"`
	Columns []column `json:"columns"`
	// At is when it was last found to be true. The stored one may be older.
	At time.Time `json:"at"`
	// Changed are the columns whose changes have been seen since the table's last proof. Added are those of them that a repair may add.
	Changed []string `json:"changed,omitempty"`
	Added   []string `json:"added,omitempty"`
	// Withheld are columns that no repair may add unasked, since the connector may filter them.
	Withheld []string `json:"withheld,omitempty"`
	// Early is set while the source's columns have not been compared with those of the events, since none is stored yet.
	Early bool `json:"early,omitempty"`
	// Misfits have a type that their columns can't hold, and wait to be replaced. Meanwhile At stays a time before that change.
	Misfits []string `json:"misfits,omitempty"`
}

type column struct {
	Name string `json:"name"`
	ID   int    `json:"id,omitempty"`
	Type string `json:"type"`
	// Text is set if events carry it as a string, which a connector can mask.
	Text bool `json:"text,omitempty"`
}

func descriptionOf(t *source.Table) *description {
	d := &description{Format: descriptionFormat, ID: t.ID, At: time.Now()}
	for _, c := range t.Columns {
		if !c.Unsent {
			d.Columns = append(d.Columns, column{c.Field.Name, c.ID, c.Declared, c.Field.Type.Kind == change.String})
		}
	}
	return d
}

func descriptionPath(dataDir, table string) string {
	return filepath.Join(dataDir, "descriptions", url.QueryEscape(table)+".json")
}

// loadDescription returns a zero description if there is none, or it is damaged.
func loadDescription(dataDir, table string) (description, error) {
	var d description
	path := descriptionPath(dataDir, table)
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return d, nil
	} else if err != nil {
		return d, err
	}
	damage := json.Unmarshal(text, &d)
	if err := formatversion.Check(path, d.Format, descriptionFormat); err != nil || damage != nil {
		return description{}, err
	}
	return d, nil
}

func (d *description) save(dataDir, table string) error {
	path := descriptionPath(dataDir, table)
	text, err := json.Marshal(d)
	if err = cmp.Or(err, os.MkdirAll(filepath.Dir(path), 0o755)); err != nil {
		return err
	}
	return atomicfile.ReplaceDurably(path, text, 0o644)
}

// settle notes that a proof has covered the changes.
func (d *description) settle(dataDir, table string) {
	if len(d.Changed) == 0 {
		return
	}
	d.Changed, d.Added = nil, nil
	if err := d.save(dataDir, table); err != nil {
		slog.Warn("the table will be compared once more after a restart", "table", table, "error", err)
	}
}

func (d *description) column(name string) (column, bool) {
	i := slices.IndexFunc(d.Columns, func(c column) bool { return c.Name == name })
	if i < 0 {
		return column{}, false
	}
	return d.Columns[i], true
}

// ddl is how a table's columns have changed.
type ddl struct {
	// clauses say it in words.
	clauses []string
	// changed are all the columns concerned. replaced are those that were dropped and added again.
	changed, added, replaced, misfits, withheld []string
}

func (c *ddl) note(name, what string) {
	c.clauses, c.changed = append(c.clauses, fmt.Sprintf("column %s was %s", name, what)), append(c.changed, name)
}

// changesTo leaves out the columns that are hidden, by us or by the connector. A new column that may be one of those
// under another name stays hidden too.
func (d *description) changesTo(now *description, hidden func(name string) bool) (changes ddl) {
	// In a table that was created again, the IDs start anew.
	knowsIDs := func(c column) bool { return c.ID != 0 && d.ID == now.ID }
	gone := slices.DeleteFunc(slices.Clone(d.Columns), func(c column) bool {
		_, stays := now.column(c.Name)
		return stays
	})
	for _, c := range now.Columns {
		was, known := d.column(c.Name)
		mayBeHidden := slices.ContainsFunc(d.Columns, func(old column) bool {
			return hidden(old.Name) && (knowsIDs(c) && old.ID == c.ID || !knowsIDs(c) && !known && slices.Contains(gone, old))
		})
		switch {
		case mayBeHidden || known && hidden(c.Name):
		case !known:
			changes.note(c.Name, "added")
			changes.added = append(changes.added, c.Name)
		case knowsIDs(c) && c.ID != was.ID:
			changes.note(c.Name, "dropped and added again")
			changes.added, changes.replaced = append(changes.added, c.Name), append(changes.replaced, c.Name)
		case c.Type != was.Type && c.Text && was.Text:
			// This seldom alters a value, and must not pass as the reason why a masked column differs. So it names none.
			changes.clauses = append(changes.clauses, "the type of some text was changed")
		case c.Type != was.Type:
			changes.note(c.Name, fmt.Sprintf("changed from %s to %s", was.Type, c.Type))
		}
	}
	for _, c := range gone {
		if !hidden(c.Name) {
			changes.note(c.Name, "dropped or renamed")
		}
	}
	return changes
}
