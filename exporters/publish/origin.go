package publish

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strconv"

	"github.com/apache/iceberg-go/table"

	"lakegate/exporters/delta"
	"lakegate/exporters/layout"
	"lakegate/internal/iceberg/lake"
	"lakegate/internal/iceberg/snapshot"
)

// The operationParameters by which a commit names its source.
const (
	snapshotParameter = "sourceSnapshotId"
	// listParameter is the snapshot's manifest list, by which it can be read after it has expired, for as long as its files stay.
	listParameter = "sourceManifestList"
	// positionParameter outlives the snapshot's files too. See Source.Position.
	positionParameter = "sourcePosition"
	cutParameter      = "sourceCut"
	// newIndexParameter marks an export that found no row index.
	newIndexParameter = "newRowIndex"
)

// errExpired means that the snapshot which a copy shows can't be read any more.
var errExpired = errors.New("the snapshot has expired")

func (p *publication) origin() map[string]string {
	parameters := map[string]string{"source": p.view.Name.String(), snapshotParameter: strconv.FormatInt(p.view.ID, 10)}
	if s := p.view.State.Metadata.SnapshotByID(p.view.ID); s != nil {
		parameters[listParameter] = path.Base(s.ManifestList)
	}
	if p.position != "" {
		parameters[positionParameter] = p.position
	}
	if p.cut != nil {
		parameters[cutParameter] = p.cut.Name
	}
	if p.indexIsNew {
		parameters[newIndexParameter] = "true"
	}
	return parameters
}

// origin is the snapshot that a copy's last export names.
type origin struct {
	id                  int64
	list, position, cut string
	newIndex            bool
}

func readOrigin(ctx context.Context, target *delta.Table) (origin, error) {
	last := target.Txns[application].Version
	commits, err := target.CommitsAfter(ctx, last-1)
	if errors.Is(err, fs.ErrNotExist) {
		return origin{}, errExpired
	}
	if err != nil {
		return origin{}, err
	}
	for _, action := range slices.Concat(commits[:min(1, len(commits))]...) {
		parameters, _ := action.CommitInfo["operationParameters"].(map[string]any)
		if id, err := strconv.ParseInt(fmt.Sprint(parameters[snapshotParameter]), 10, 64); err == nil {
			list, _ := parameters[listParameter].(string)
			position, _ := parameters[positionParameter].(string)
			cut, _ := parameters[cutParameter].(string)
			return origin{id, list, position, cut, parameters[newIndexParameter] != nil}, nil
		}
	}
	return origin{}, fmt.Errorf("version %d of the copy names no source snapshot", last)
}

// lastExported is the snapshot of the source that the copy shows, or 0 if it names none.
func (p *publication) lastExported(ctx context.Context) (int64, error) {
	if p.target.Version < 0 || p.startOver {
		return 0, nil
	}
	last, err := readOrigin(ctx, p.target)
	if errors.Is(err, errExpired) {
		return 0, nil
	}
	return last.id, err
}

// listed reports whether the table's metadata still has the snapshot. If not, its files may go at any time.
func (o origin) listed(current *snapshot.View) bool {
	return o.id == 0 || current.State.Metadata.SnapshotByID(o.id) != nil
}

func (o origin) view(ctx context.Context, current *snapshot.View) (*snapshot.View, error) {
	s := current.State.Metadata.SnapshotByID(o.id)
	if !o.listed(current) {
		if o.list == "" {
			return nil, errExpired
		}
		s = &table.Snapshot{SnapshotID: o.id, ManifestList: lake.MetadataFolder(current.State.Metadata) + "/" + path.Base(o.list)}
	}
	return current.At(ctx, current.State, s, nil)
}

// asExported gives a view the schema that the copy shows, which the source may have left behind.
// The layout is nil if the copy's columns are those of no schema that the source has had.
func asExported(view *snapshot.View, copied delta.Metadata) (*snapshot.View, *layout.Layout) {
	fields, err := copied.Fields()
	if err != nil {
		return view, nil
	}
	for _, schema := range slices.Backward(append(slices.Clone(view.State.Metadata.Schemas()), view.Schema)) {
		if l, err := layout.New(schema, copied, false); err == nil && !l.Resend && layout.Shape(l.Fields) == layout.Shape(fields) {
			then := view.In(view.State)
			then.Schema = schema
			return then, l
		}
	}
	return view, nil
}
