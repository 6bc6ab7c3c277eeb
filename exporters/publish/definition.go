package publish

import (
	"encoding/json"
	"log/slog"
	"maps"
	"reflect"
	"strconv"
	"time"

	"github.com/google/uuid"

	"lakegate/exporters/delta"
	"lakegate/exporters/layout"
)

// format is the version of the properties, tags and column metadata that the exporter keeps in a copy.
const format = 1

// The copy's table properties.
const (
	formatProperty     = "lakegate.format"
	sourceProperty     = "lakegate.source"
	sourceUUIDProperty = "lakegate.sourceUuid"
	deletesProperty    = "lakegate.deletes"
	// lineageProperty is the source's View.Lineage, once it has been restored from a backup.
	lineageProperty = "lakegate.sourceLineage"
	// shapeProperty is a digest of the columns as the exporter left them.
	shapeProperty = "lakegate.shape"
)

// definition returns the actions that bring the copy's protocol and metadata up to date, which are mostly none.
func (p *publication) definition() ([]delta.Action, error) {
	var actions []delta.Action
	if protocol := p.target.Protocol.With(p.features()...); !reflect.DeepEqual(protocol, p.target.Protocol) {
		actions = append(actions, delta.Action{Protocol: &protocol})
	}
	old, next := p.target.Metadata, p.target.Metadata
	if p.target.Version < 0 {
		next = delta.Metadata{ID: uuid.NewString(), Format: delta.Format{Provider: "parquet"}, CreatedTime: time.Now().UnixMilli()}
	}
	next.PartitionColumns = []string{}
	var err error
	if next.Configuration, err = p.properties(); err != nil {
		return nil, err
	}
	if err := next.SetFields(p.layout.Fields); err != nil {
		return nil, err
	}
	if !next.SameSchema(old) || !maps.Equal(next.Configuration, old.Configuration) {
		actions = append(actions, delta.Action{Metadata: &next})
	}
	return actions, nil
}

// features asks of readers only what the copy uses by now.
func (p *publication) features() (features []string) {
	if p.layout.Mapped {
		features = append(features, delta.FeatureColumnMapping)
	}
	if p.layout.Zoneless {
		features = append(features, delta.FeatureTimestampNTZ)
	}
	if p.VectorsSent > 0 {
		features = append(features, delta.FeatureVectors)
	}
	if p.hasFeed() {
		features = append(features, delta.FeatureChangeFeed)
	}
	return features
}

// properties keeps those that others have set.
func (p *publication) properties() (delta.Properties, error) {
	old, properties := p.target.Metadata.Configuration, delta.Properties{}
	maps.Copy(properties, old)
	maps.Copy(properties, delta.Properties{
		formatProperty: strconv.Itoa(format), sourceProperty: p.view.Name.String(), sourceUUIDProperty: p.view.UUID,
		deletesProperty: p.deletes(), shapeProperty: layout.Shape(p.layout.Fields),
	})
	delete(properties, lineageProperty)
	if lineage := p.view.Lineage(); lineage != p.view.UUID {
		properties[lineageProperty] = lineage
	}
	if p.config.Retention != 0 {
		properties[delta.FileRetentionProperty] = delta.Interval(p.config.Retention)
	}
	p.markNamed(properties)
	p.markFeed(properties)
	for _, column := range p.order.Columns {
		properties.IndexThrough(p.layout.Files.Fields()[:column.Index+1])
	}
	if p.VectorsSent > 0 {
		properties[delta.VectorsProperty] = "true"
	}
	if p.deletes() == DeletesRewrite && old[deletesProperty] == DeletesVectors && p.target.Protocol.Supports(delta.FeatureVectors) {
		slog.Warn("the copy has had deletion vectors, so older readers go on refusing it; for them, export to a new folder", "table", p.Table)
	}
	if p.layout.Mapped {
		highest, _ := strconv.Atoi(old[delta.MaxColumnIDProperty])
		properties[delta.MappingModeProperty] = "name"
		properties[delta.MaxColumnIDProperty] = strconv.Itoa(max(highest, p.view.Schema.HighestFieldID()))
	}
	delete(properties, layout.RetiredProperty)
	if len(p.layout.Retired()) == 0 {
		return properties, nil
	}
	retired, err := json.Marshal(p.layout.Retired())
	properties[layout.RetiredProperty] = string(retired)
	return properties, err
}
