package compare

import (
	"encoding/json"
	"strings"

	"github.com/go-faster/jx"

	"lakegate/bridge/change"
	"lakegate/internal/iceberg/snapshot"
)

// Normalize removes the expected differences between the stores: Iceberg rounds, and PostgreSQL can't hold NUL.
func Normalize(t change.Type, v change.Value) change.Value {
	switch v.Kind {
	case change.String:
		v.S = strings.ReplaceAll(v.S, "\x00", "\uFFFD")
	case change.List:
		items := make([]change.Value, len(*v.Items))
		for i, item := range *v.Items {
			items[i] = Normalize(t, item)
		}
		v = change.ListValue(items)
	default:
		v, _ = t.Round(v)
	}
	return v
}

// KeyText writes a key, which has a value for each of the columns, as name=value.
func KeyText(columns []change.Column, key []change.Value) string {
	texts := make([]string, len(columns))
	for i, c := range columns {
		var text jx.Encoder
		Normalize(c.Type, key[i]).Encode(&text, c.Type)
		texts[i] = c.Name + "=" + text.String()
	}
	return strings.Join(texts, ", ")
}

// DerivedCheckpoint is the part of silver's and history's checkpoint that says what they hold.
type DerivedCheckpoint struct {
	// Bronze is the UUID of the table that Seq counts in.
	Bronze string `json:"bronze"`
	Seq    int64  `json:"seq"`
	Rows   int64  `json:"rows"`
}

// SilverCheckpoint reads the checkpoint of a snapshot of silver or history, if it has one.
func SilverCheckpoint(view *snapshot.View) (checkpoint DerivedCheckpoint, ok bool) {
	metadata := view.State.Metadata
	text, _ := snapshot.CheckpointAt(metadata, metadata.SnapshotByID(view.ID))
	err := json.Unmarshal([]byte(text), &checkpoint)
	return checkpoint, err == nil && checkpoint.Bronze != ""
}
