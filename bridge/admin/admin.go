// Package admin serves the commands that change a table: ingest, reset, retire, resume, accept, quarantine and gold.
package admin

import (
	"context"

	"lakegate/bridge"
	"lakegate/bridge/bronze"
	"lakegate/bridge/layers"
)

// existingTable finds a table that bronze or Track A has, with the settings that it was loaded with.
func existingTable(ctx context.Context, b *bridge.Bridge, name string) (*bridge.Table, error) {
	t, err := b.TableNamed(name)
	if err != nil {
		return nil, err
	}
	for _, layer := range t.Sinks() {
		sink, err := b.OpenSink(ctx, t, layer)
		if err != nil {
			return nil, err
		}
		schema, _ := sink.Stored()
		if w, ok := sink.(*bronze.Writer); ok {
			err = b.CheckDropped(ctx, t, w)
		}
		sink.Close()
		if err != nil {
			return nil, err
		}
		if schema != nil {
			key, _ := b.Config.EntryNamed(name)
			return t, layers.Inherit(ctx, b, t, key == "")
		}
	}
	return nil, b.NoTableError(ctx, t)
}
