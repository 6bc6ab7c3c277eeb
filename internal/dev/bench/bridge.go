package bench

import (
	"context"
	"fmt"

	"lakegate/internal/dev/site"
)

const backlogEvents = 200_000

func init() {
	for part, f := range map[string]format{"bridge": asJSON, "bridge-avro": asAvro} {
		register(part+"-tracka", withBacklog(f, backlogEvents, benchTrackA))
		register(part+"-bronze", withBacklog(f, backlogEvents, benchBronze))
		register(part+"-flink", withBacklog(f, flinkEvents, benchFlink))
	}
	register("bridge-backlog", withBacklog(asJSON, backlogEvents, benchTenTimes))
}

func benchTrackA(ctx context.Context, b *backlog) error {
	sink, err := b.startPeer(ctx, jdbcSinkJars)
	if err != nil {
		return err
	}
	defer sink.process.Kill()
	results, err := b.run.CompareLong(ctx,
		Contender{"lakegate, Track A", b.lakegateToPostgres},
		Contender{"Debezium JDBC sink", sink.toPostgres},
		Contender{"COPY and one upsert, already decoded", b.copyAndUpsert})
	if err != nil {
		return err
	}
	b.run.Figure("Track A's rate", float64(b.events)/results[0].Seconds, "events/s", Target{})
	b.run.Ratio("speed against the JDBC sink", results[1].Seconds, results[0].Seconds, AtLeast(5))
	b.run.Ratio("speed against COPY", results[2].Seconds, results[0].Seconds, AtLeast(0.5))
	return nil
}

func benchBronze(ctx context.Context, b *backlog) error {
	sink, err := b.startPeer(ctx, icebergSinkJars)
	if err != nil {
		return err
	}
	defer sink.process.Kill()
	results, err := b.run.CompareLong(ctx, Contender{"lakegate, bronze", b.lakegateToBronze}, Contender{"Iceberg's Connect sink", sink.toIceberg})
	if err != nil {
		return err
	}
	b.run.Figure("bronze's rate", float64(b.events)/results[0].Seconds, "events/s", Target{})
	b.run.Ratio("speed against the sink", results[1].Seconds, results[0].Seconds, AtLeast(2))
	b.run.Ratio("share of the sink's memory", results[0].PeakBytes, results[1].PeakBytes, AtMost(0.25))
	return nil
}

// sameMemory allows for the moment at which the garbage collector happens to run.
const sameMemory = 1.2

func benchTenTimes(ctx context.Context, small *backlog) error {
	r := small.run
	return withBacklog(asJSON, 10*backlogEvents, func(ctx context.Context, large *backlog) error {
		for _, track := range []struct {
			name  string
			drain func(*backlog, context.Context, *Trial) error
		}{{"Track A", (*backlog).lakegateToPostgres}, {"bronze", (*backlog).lakegateToBronze}} {
			draining := func(b *backlog) Contender {
				return Contender{fmt.Sprintf("%s, %d events", track.name, b.events), func(ctx context.Context, t *Trial) error {
					if t.Round == 0 { // each trial is a new process, so only the servers are to be warmed
						return track.drain(small, ctx, t)
					}
					return track.drain(b, ctx, t)
				}}
			}
			once, err := r.Compare(ctx, draining(small))
			if err != nil {
				return err
			}
			tenfold, err := r.CompareLong(ctx, draining(large))
			if err != nil {
				return err
			}
			r.Ratio(track.name+": time for ten times the backlog", tenfold[0].Seconds, once[0].Seconds, AtMost(11))
			r.Ratio(track.name+": memory for ten times the backlog", tenfold[0].PeakBytes, once[0].PeakBytes, AtMost(sameMemory))
		}
		return nil
	})(ctx, r)
}

func (b *backlog) lakegateToPostgres(ctx context.Context, t *Trial) error {
	return b.intoPostgres(ctx, t, "orders_tab_live", func(s *site.Site, arrived wait) error { return b.lakegate(ctx, t, s, "a", arrived) })
}

func (b *backlog) lakegateToBronze(ctx context.Context, t *Trial) error {
	return b.intoIceberg(ctx, t, b.records, func(s *site.Site, arrived wait) error { return b.lakegate(ctx, t, s, "bronze", arrived) })
}

// lakegate is timed from the start of its process, with the default settings.
func (b *backlog) lakegate(ctx context.Context, t *Trial, s *site.Site, track string, arrived wait) error {
	config := site.Map{"kafka": site.Map{"topics": b.topic}, "defaults": site.Map{"tracks": []string{track}}}
	if b.registry != "" {
		config["schema_registry"] = site.Map{"url": b.registry}
	}
	if err := s.Configure(config); err != nil {
		return err
	}
	p, err := s.Start("--only", "bridge")
	if err != nil {
		return err
	}
	defer p.Kill()
	running, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	go func() { stop(p.Wait(running)) }()
	return t.Time(func() error { return arrived(running) }, p.PID())
}
