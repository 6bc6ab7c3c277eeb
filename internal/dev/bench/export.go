package bench

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"runtime/debug"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob"
	"golang.org/x/sync/errgroup"

	"lakegate/bridge/silver"
	"lakegate/bridge/silver/silvertest"
	"lakegate/exporters/publish"
	"lakegate/internal/dev/link"
	"lakegate/internal/dev/site"
	"lakegate/internal/iceberg/lake"
	"lakegate/internal/iceberg/snapshot"
)

const (
	exportRows   = 2_000_000
	exportRounds = 10
	// exportCommits is how many commits bring a round's changes, so that silver has micro-files to compact.
	exportCommits = 5
)

func init() {
	register("export", func(ctx context.Context, r *Run) error {
		return r.onSite(func(s *site.Site) error { return (&exportBench{Run: r, site: s}).measure(ctx) })
	})
}

// exportBench is a silver table that lakegate writes, and Azurite at the far end of the VPN. Each round of a
// comparison has copies of its own, so that every trial finds the same work to do.
type exportBench struct {
	*Run
	site      *site.Site
	lake      *lake.Lake
	azure     *azblob.Client
	silver    lake.Name
	container string
}

// A copier brings a folder of the container up to the table.
type copier struct {
	name    string
	command func(endpoint, folder string) *exec.Cmd
	// arrived says which snapshot the folder now shows, and how many rows. It is quick, and follows every trial.
	arrived func(ctx context.Context, folder, output string) (snapshot, rows int64, err error)
	// verify downloads the folder, and compares all of it with the table.
	verify func(ctx context.Context, folder string) error
}

func (c copier) folder(round int) string { return fmt.Sprintf("%s-%d", c.name, round) }

// A stage holds the transfers that follow a change to the table: by copier, lakegate first, and then by round.
type stage [2][]transfer

func (b *exportBench) measure(ctx context.Context) (err error) {
	if b.lake, err = openStackLake(ctx, b.site); err != nil {
		return err
	}
	defer b.lake.Close()
	b.silver = lake.Name{Namespace: b.site.Silver, Table: "orders_dedup"}
	if err := errors.Join(b.site.Configure(nil), b.createContainer(ctx)); err != nil {
		return err
	}
	if err := b.followChanges(ctx); err != nil {
		return err
	}
	return b.tenTimes(ctx)
}

func (b *exportBench) createContainer(ctx context.Context) (err error) {
	b.container = "bench" + strings.ReplaceAll(site.Unique(), "_", "-")
	if b.azure, err = azblob.NewClientFromConnectionString(b.Stack.Azure.ConnectionString, nil); err != nil {
		return err
	}
	b.site.OnClose(func(ctx context.Context) error {
		_, err := b.azure.DeleteContainer(ctx, b.container, nil)
		return err
	})
	_, err = b.azure.CreateContainer(ctx, b.container, nil)
	return err
}

func (b *exportBench) followChanges(ctx context.Context) error {
	chain, err := silvertest.Open(ctx, b.lake, lake.Name{Namespace: b.site.Bronze, Table: "orders"}, b.Dir+"/index")
	if err != nil {
		return err
	}
	defer chain.Close()
	rows := b.Scale(exportRows)
	slog.Info("filling silver", "rows", rows)
	writer, err := chain.Derive(ctx, b.silver, silver.Live{})
	if err == nil {
		err = chain.Load(ctx, rows)
	}
	if err == nil {
		err = chain.Merge(ctx, writer, true)
	}
	if err != nil {
		return err
	}
	rclone, err := b.rclone(ctx)
	if err != nil {
		return err
	}
	copiers := [2]copier{b.lakegate(), rclone}
	var stages [exportRounds + 1]stage
	for change := range stages {
		for i := 0; change > 0 && i < exportCommits; i++ {
			if err := chain.Commit(ctx, chain.Changes(max(1, rows/100/exportCommits))); err != nil {
				return err
			}
		}
		if err := chain.Merge(ctx, writer, true); err != nil {
			return err
		}
		debug.FreeOSMemory()
		if stages[change], err = b.race(ctx, copiers); err != nil {
			return err
		}
	}
	b.reportStages(copiers, stages[:])
	return b.verifyCopies(ctx, copiers)
}

// race runs the copiers alternately. It leaves their lines out of the table, which shows sums of stages.
func (b *exportBench) race(ctx context.Context, copiers [2]copier) (s stage, err error) {
	var contenders []Contender
	for i, c := range copiers {
		contenders = append(contenders, Contender{Name: c.name, Run: func(ctx context.Context, t *Trial) error {
			done, err := b.overVPN(ctx, c, t)
			s[i] = append(s[i], done)
			return err
		}})
	}
	unlisted := &Run{Options: b.Options, Stack: b.Stack, Dir: b.Dir}
	_, err = unlisted.Compare(ctx, contenders...)
	return s, err
}

func (b *exportBench) reportStages(copiers [2]copier, stages []stage) {
	first := b.reportSum("the first copy", copiers, stages[:1])
	one := b.reportSum("after a change of 1%", copiers, stages[1:2])
	ten := b.reportSum("ten such rounds", copiers, stages[1:])
	var rates []float64
	for _, t := range stages[0][0][1:] {
		rates = append(rates, t.uploadBitsPerSecond)
	}
	b.Ratio("share of the link that the first export fills, from its first block to its end", median(rates), float64(link.VPN.BitsPerSecond), AtLeast(0.85))
	b.Ratio("bytes after a change of 1%, against the first export", one, first, AtMost(0.05))
	b.Ratio("bytes of ten such rounds, against the first export", ten, first, AtMost(0.6))
}

// reportSum adds up each copy's transfers through some stages, and returns lakegate's bytes.
func (b *exportBench) reportSum(what string, copiers [2]copier, stages []stage) float64 {
	var seconds, crossed [2]float64
	for i, c := range copiers {
		trials, bytes, files := make([]Trial, b.Repeats), make([]float64, b.Repeats), make([]float64, b.Repeats)
		for _, s := range stages {
			for n, t := range s[i][1:] {
				sum := &trials[n]
				sum.Seconds, sum.CPUSeconds, sum.PeakBytes = sum.Seconds+t.Seconds, sum.CPUSeconds+t.CPUSeconds, max(sum.PeakBytes, t.PeakBytes)
				bytes[n], files[n] = bytes[n]+t.bytes, files[n]+t.files
			}
		}
		name := what + ", " + c.name
		seconds[i], crossed[i] = b.summarize(name, trials).Seconds, median(bytes)
		b.Figure(name+": bytes", crossed[i]/1e6, "MB", Target{})
		b.Figure(name+": files", median(files), "", Target{})
	}
	b.Ratio(what+": time against rclone's", seconds[0], seconds[1], AtMost(1))
	return crossed[0]
}

// verifyCopies makes sure that the few bytes still add up to the table, in every copy that was timed.
func (b *exportBench) verifyCopies(ctx context.Context, copiers [2]copier) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(2)
	for _, c := range copiers {
		for round := 1; round <= b.Repeats; round++ {
			group.Go(func() error { return c.verify(ctx, c.folder(round)) })
		}
	}
	return group.Wait()
}

func (b *exportBench) lakegate() copier {
	return copier{
		name:    "lakegate",
		command: func(endpoint, folder string) *exec.Cmd { return b.export(b.silver, endpoint, folder) },
		arrived: func(_ context.Context, _, output string) (int64, int64, error) {
			result, err := exportResult(output)
			return result.SourceSnapshot, result.Rows, err
		},
		verify: b.compareCopy,
	}
}

func (b *exportBench) export(table lake.Name, endpoint, folder string, flags ...string) *exec.Cmd {
	to := endpoint + "/" + b.container + "/" + folder
	cmd := exec.Command(b.Binary, append([]string{"export", table.String(), "-c", b.site.Config(), "--to", to, "--auth", "key", "--json"}, flags...)...)
	cmd.Env = append(os.Environ(), "AZURE_STORAGE_KEY="+b.Stack.Azure.Key)
	return cmd
}

func (b *exportBench) compareCopy(ctx context.Context, folder string) error {
	if err := os.Setenv("AZURE_STORAGE_KEY", b.Stack.Azure.Key); err != nil {
		return err
	}
	exporter, err := publish.New(publish.Config{Tables: []string{b.silver.String()}, To: b.Stack.Azure.Endpoint + "/" + b.container + "/" + folder, Auth: "key"})
	if err != nil {
		return err
	}
	view, err := snapshot.Load(ctx, b.lake, b.silver)
	if err != nil {
		return err
	}
	source := publish.Source{Files: b.lake.Store, Pin: func(context.Context, string) (*snapshot.View, error) { return view, nil }}
	found, err := exporter.Compare(ctx, source, b.silver.String(), nil)
	if err == nil && (!found.OK() || !found.Compared || found.SourceSnapshot != view.ID) {
		err = fmt.Errorf("the copy is not snapshot %d: %s", view.ID, found)
	}
	return err
}

func exportResult(report string) (publish.Result, error) {
	var parsed struct{ Tables [1]publish.Result }
	err := json.Unmarshal([]byte(report), &parsed)
	return parsed.Tables[0], err
}
