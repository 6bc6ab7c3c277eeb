package publish

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"slices"
	"strconv"

	"lakegate/exporters/delta"
	"lakegate/exporters/layout"
	"lakegate/exporters/status"
	"lakegate/internal/formatversion"
)

// application names the transaction whose number is the last version that an exporter committed.
const application = "lakegate"

// checkTarget decides whether the export may write to the copy, and whether it must replace all that the copy holds.
func (p *publication) checkTarget(ctx context.Context) (startOver bool, err error) {
	if p.target.Version < 0 {
		return false, nil
	}
	version, ours := p.target.Metadata.Configuration[formatProperty]
	if !ours {
		return false, status.Stopf("%s holds a Delta table that lakegate didn't create; nothing was changed. Export to another folder", p.Location)
	}
	if err := checkFormat(p.Location, version); err != nil {
		return false, err
	}
	if err := p.target.CheckWritable(); err != nil {
		return false, status.Stopf("%s: %w; remove that with ALTER TABLE (DROP FEATURE, DROP CONSTRAINT or UNSET TBLPROPERTIES), or export to another folder", p.Location, err)
	}
	if err := p.checkPurpose(); err != nil {
		return false, err
	}
	reason, err := p.overwriteReason(ctx)
	switch {
	case err != nil:
		return false, err
	case reason == "":
		return p.checkOrder(ctx)
	case !p.config.Replace:
		return false, status.Stopf("the copy in %s %s; nothing was changed. To overwrite it, run lakegate export once with --replace", p.Location, reason)
	}
	p.rewrites = nil
	slog.Warn("replacing a copy that "+reason, "table", p.Table)
	return true, nil
}

func checkFormat(location, version string) error {
	found, err := strconv.Atoi(version)
	if err != nil {
		return status.Stopf("the property %s of the copy in %s has been altered; restore it, or export to a new folder", formatProperty, location)
	}
	if err := formatversion.Check("the copy in "+location, found, format); err != nil {
		return status.Stopf("%w", err)
	}
	return nil
}

// overwriteReason says what an export would destroy, or returns "".
func (p *publication) overwriteReason(ctx context.Context) (string, error) {
	properties := p.target.Metadata.Configuration
	if properties[sourceUUIDProperty] != p.view.UUID {
		if source := properties[sourceProperty]; source != p.view.Name.String() {
			return fmt.Sprintf("shows %s, not %s", source, p.view.Name), nil
		}
		return fmt.Sprintf("shows another table named %s (one of another lake, or one since dropped)", p.view.Name), nil
	}
	fields, err := p.target.Metadata.Fields()
	if err != nil {
		return "", err
	}
	if layout.Shape(fields) != properties[shapeProperty] {
		return "has had its columns changed by another writer", nil
	}
	last := p.target.Txns[application].Version
	commits, err := p.target.CommitsAfter(ctx, last)
	if errors.Is(err, fs.ErrNotExist) {
		return "has commits by another writer, too old to be checked", nil
	}
	p.rewrites = commits
	if i := slices.IndexFunc(commits, changesRows); i >= 0 {
		return fmt.Sprintf("had its rows changed by another writer in version %d", last+1+int64(i)), err
	}
	return "", err
}

// restored reports whether the source has been restored from a backup since the last export. That takes its sequence numbers and
// its schema back in time.
func (p *publication) restored() bool {
	return cmp.Or(p.target.Metadata.Configuration[lineageProperty], p.view.UUID) != p.view.Lineage()
}

func changesRows(commit []delta.Action) bool {
	return slices.ContainsFunc(commit, func(a delta.Action) bool {
		return (a.Add != nil && a.Add.DataChange) || (a.Remove != nil && a.Remove.DataChange)
	})
}
