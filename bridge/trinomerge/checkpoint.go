package trinomerge

import (
	"encoding/json"
	"fmt"

	"lakegate/bridge/bronze"
	"lakegate/bridge/change"
	"lakegate/bridge/silver"
	"lakegate/internal/iceberg/commit"
	"lakegate/internal/iceberg/lake"
)

// checkpoint has all the fields of the native engine's, so that either engine resumes where the other stopped.
type checkpoint struct {
	Format int    `json:"format"`
	Bronze string `json:"bronze"`
	Rows   int64  `json:"rows"`
	// Summarized is unset in the native engine's checkpoint, which has only the summary's Seq and State. A summary in an
	// earlier format is ignored.
	Summarized bool `json:"outlined,omitempty"`
	// Restored is bronze's lake.RestoredProperty. Only a view needs it, since its checkpoint is kept outside the lake.
	Restored string `json:"restored,omitempty"`
	summary
}

// checkpointOf reads that of a table, which may be nil.
func checkpointOf(table *commit.Table) (c checkpoint, err error) {
	if table == nil || table.Checkpoint() == "" {
		return c, nil
	}
	name := table.View().Name
	if err := json.Unmarshal([]byte(table.Checkpoint()), &c); err != nil || c.Format <= change.Format && c.Bronze == "" {
		return c, change.Stopf("%s has no checkpoint of a silver table. Give the table another `name`, or set other `namespaces`", name)
	}
	c.Summarized = c.Summarized && c.Format == change.Format
	return c, change.CheckFormat(name.String(), c.Format)
}

// within checks that the log has all the events that the named table was made of.
func (c *checkpoint) within(log *bronze.Log, name lake.Name) error {
	if c.Bronze != "" && (c.Bronze != log.UUID() || c.Seq > log.Seq) {
		return fmt.Errorf("%s: %w", name, silver.ErrOtherBronze)
	}
	return nil
}

func (c *checkpoint) encode(log *bronze.Log) (string, error) {
	c.Format, c.Bronze, c.Summarized = change.Format, log.UUID(), true
	text, err := json.Marshal(c)
	return string(text), err
}
