package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"lakegate/bridge"
	"lakegate/bridge/change"
	"lakegate/bridge/kafka"
	"lakegate/bridge/source"
	"lakegate/bridge/txlog"
	"lakegate/internal/textfmt"
)

// sampleRange is the rows of each of the two ranges that the self-test reads of a table.
const sampleRange = 25

func noSource(e *checker) {
	e.note("settings", "", "", warn("Name its catalog file in catalogs.source: see docs/guides/source.md",
		"there is no source, so no table is ever compared with it: a change that Debezium misses goes unseen, and an unconfirmed table waits for an operator"))
}

// checkSource reads the source as a comparison does, within the same limits.
func (c *scope) checkSource(e *checker) {
	db, err := try(e, func(ctx context.Context) (*source.DB, error) {
		return source.Open(ctx, c.source.URL, c.Bridge.Source.Following(c.Bridge.Kafka.Matches))
	})
	if err != nil {
		e.note("login", "Check catalogs.source, source.standby, and the route and firewalls between here and there", "", err)
		return
	}
	defer func() { go db.Close() }() // That may wait for a hung server.
	if err := db.CheckWindow(); err != nil {
		e.note("login", "", "", warn("Run lakegate doctor again within source.windows", "nothing was tried: %v", err))
		return
	}
	e.note("login", "", db.String(), nil)
	const grants = "Grant the role what docs/guides/source.md lists"
	if !e.step("snapshot", grants, func(ctx context.Context) (string, error) { return describeSnapshot(ctx, db) }) {
		return
	}
	e.step("read-only", grants, func(ctx context.Context) (string, error) {
		writable, err := db.WriteRights(ctx)
		return "the role can change no table", errors.Join(err,
			ifAny(writable, warn, "Name a role that can only read, as the SQL in deploy/debezium creates it", "the role could change %s, which lakegate never needs"))
	})
	if len(c.Bridge.Kafka.Brokers) > 0 && c.Bridge.Source.Connect.URL == "" {
		e.note("connectors", "", "", warn("Set source.connect.url to Kafka Connect's REST API",
			"lakegate can't ask what the connectors mask or leave out, so a load or a repair may copy it from the source"))
	}
	b, err := c.NewBridge("", false)
	if err != nil {
		return // The config's own check reports it.
	}
	defer func() { go b.Close() }()
	if !e.hung {
		checkSourceTables(e, db, capturedTables(e, b))
	}
}

func describeSnapshot(ctx context.Context, db *source.DB) (string, error) {
	snapshot, err := db.Snapshot(ctx)
	if err != nil {
		return "", err
	}
	snapshot.Close()
	if snapshot.Standby {
		return "of a standby, at " + snapshot.Position, nil
	}
	return "at " + snapshot.Position, nil
}

// captured is one of the bridge's tables. Its schema is nil until it has been loaded.
type captured struct {
	*bridge.Table
	origin change.Origin
	schema *change.Schema
}

// capturedTables are those that have been loaded, and those of the other topics. It leaves out what it can't read, since other
// subjects give the cause.
func capturedTables(e *checker, b *bridge.Bridge) (tables []captured) {
	names, _ := try(e, b.Tables)
	for _, name := range names {
		loaded, err := try(e, func(ctx context.Context) (captured, error) { return loadedTable(ctx, b, name) })
		if errors.Is(err, errHung) {
			break
		}
		if err == nil {
			tables = append(tables, loaded)
		}
	}
	topics, _ := try(e, func(ctx context.Context) ([]string, error) { return matchingTopics(ctx, b.Config.Kafka) })
	for _, topic := range topics {
		origin := bridge.OriginWithTopic(change.Origin{}, topic)
		if t, err := b.TableOf(topic, origin); err == nil && !slices.Contains(names, t.Name) {
			tables = append(tables, captured{Table: t, origin: origin})
		}
	}
	return slices.DeleteFunc(tables, func(t captured) bool { return t.Options.MergeSources || t.Options.Keyless })
}

func loadedTable(ctx context.Context, b *bridge.Bridge, name string) (captured, error) {
	t, err := b.TableNamed(name)
	if err != nil {
		return captured{}, err
	}
	if err := b.CheckRetired(ctx, t); err != nil {
		return captured{}, err
	}
	sink, err := b.OpenSink(ctx, t, t.Sinks()[0])
	if err != nil {
		return captured{}, err
	}
	defer sink.Close()
	schema, _ := sink.Stored()
	if schema == nil {
		return captured{t, change.Origin{Table: name}, nil}, nil
	}
	return captured{t, cmp.Or(schema.Source, change.Origin{Table: name}), schema}, nil
}

func matchingTopics(ctx context.Context, config kafka.Config) ([]string, error) {
	if len(config.Brokers) == 0 {
		return nil, nil
	}
	cluster, err := kafka.NewCluster(config)
	if err != nil {
		return nil, err
	}
	defer cluster.Close()
	topics, _, err := cluster.Topics(ctx)
	return txlog.DataTopics(config, topics), err
}

// sample is what trying one table has shown.
type sample struct {
	rows      int
	skipped   []string
	unindexed bool
}

func trySample(ctx context.Context, db *source.DB, t captured) (s sample, err error) {
	described, err := db.Describe(ctx, t.origin)
	if err != nil {
		return s, err
	}
	sel, err := described.Select(t.schema, t.Options)
	if err != nil {
		return s, err
	}
	for _, c := range sel.Columns {
		if c.Skipped != "" {
			s.skipped = append(s.skipped, t.Name+"."+c.Name)
		}
	}
	// A new column may be one that the connector filters out.
	if t.schema != nil {
		sel = sel.Without(sel.New()...)
	}
	s.unindexed = !sel.Indexed()
	s.rows, err = db.SelfTest(ctx, sel, sampleRange)
	return s, err
}

func checkSourceTables(e *checker, db *source.DB, tables []captured) {
	if len(tables) == 0 {
		e.note("tables", "", "", warn("Run lakegate doctor again once the connector has sent a table", "there is no table yet to try the role and the checksums on"))
		return
	}
	var rows, tested int
	var missing, skipped, unindexed []string
	var unreadable, wrong []error
	for _, t := range tables {
		s, err := try(e, func(ctx context.Context) (sample, error) { return trySample(ctx, db, t) })
		switch {
		case errors.Is(err, source.ErrNoTable):
			missing = append(missing, t.origin.String())
		case errors.Is(err, source.ErrSelfTest):
			wrong = append(wrong, fmt.Errorf("%s: %w", t.Name, err))
		case err != nil:
			unreadable = append(unreadable, fmt.Errorf("%s: %w", t.Name, err))
		default:
			rows, tested, skipped = rows+s.rows, tested+1, append(skipped, s.skipped...)
		}
		if s.unindexed {
			unindexed = append(unindexed, t.Name)
		}
		if errors.Is(err, errHung) {
			break
		}
	}
	absent := warn
	if len(missing) == len(tables) {
		absent = fail
	}
	e.note("tables", "Do as the message says; docs/guides/source.md lists the grants", "the role may read all rows of "+textfmt.Count(len(tables), "table"), errors.Join(
		errors.Join(unreadable...),
		ifAny(missing, absent, "Check the database in catalogs.source, and the role's grants. If the table was dropped, run lakegate retire TABLE", "the source shows the role no %s"),
		ifAny(unindexed, warn, "Ask for an index on the key's columns", "no index finds a row by its key in %s, so each search passes over the whole table"),
		ifAny(skipped, warn, "Nothing is needed, unless these must be proven too: lakegate verify TABLE gives the reason for each", "%s can't be compared")))
	if tested+len(wrong) > 0 {
		e.note("self-test", "Set source.unasked to check, repair no such table, and report this message as a fault in lakegate",
			fmt.Sprintf("checksums, ranges and keys agree on %s of %s", textfmt.Count(rows, "row"), textfmt.Count(tested, "table")), errors.Join(wrong...))
	}
}
