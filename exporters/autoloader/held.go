package autoloader

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"lakegate/exporters/layout"
	"lakegate/internal/iceberg/rewrite"
)

// Held is the files that Auto Loader would find in a folder, and the events that they should hold.
type Held struct {
	Files  []string
	Layout *layout.Layout
	Events rewrite.Rows
	// Key is the column that names an event. Note says which events were left out.
	Key, Note string
}

// Held compares with bronze as it is now. It starts at the first file after the horizon that is there, since Auto
// Loader may be set to delete those that it has read. It returns nil if no export has claimed the folder.
func (s *Stream) Held(ctx context.Context) (*Held, error) {
	if !s.owned {
		return nil, nil
	}
	objects, err := s.Store.List(ctx, "")
	if err != nil {
		return nil, err
	}
	var files, notes []string
	held := seqRange{s.Published() + 1, s.Published()}
	for _, object := range objects {
		if match := eventFileName.FindStringSubmatch(object.Name); match != nil {
			if first, _ := strconv.ParseInt(match[1], 10, 64); s.events.horizon < first && first <= held.Last {
				files, held.First = append(files, object.Name), min(held.First, first)
			}
		} else if strings.HasPrefix(object.Name, "events-") && strings.HasSuffix(object.Name, ".parquet") {
			files = append(files, object.Name)
		}
	}
	slices.Sort(files)
	if s.events.horizon > 0 {
		notes = append(notes, fmt.Sprintf("the events before %s %d were left out, since bronze has been trimmed", seqColumn, held.First))
	} else if held.First > 1 {
		notes = append(notes, fmt.Sprintf("the files of the events before %s %d have been removed", seqColumn, held.First))
	}
	if held.Last < s.events.last {
		notes = append(notes, fmt.Sprintf("the events after %s %d have yet to be exported, and were left out", seqColumn, held.Last))
	}
	return &Held{Files: files, Layout: s.events.layout, Events: s.events.rows(ctx, held), Key: seqColumn, Note: strings.Join(notes, "; ")}, nil
}
