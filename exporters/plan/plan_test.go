package plan

import (
	"fmt"
	"strings"
	"testing"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/stretchr/testify/require"

	"lakegate/exporters/delta"
	"lakegate/internal/iceberg/snapshot"
)

var testLimits = Limits{SmallFile: 100, MergedBytes: 200, MergedSources: 100, MaxSmallFiles: 4}

// source is a file of one byte a row.
func source(name string, rows int64, deleted ...uint64) *Source {
	return &Source{&snapshot.File{Path: name, Rows: rows, Size: rows}, name, roaring64.BitmapOf(deleted...)}
}

// deltaCopy is the files of a Delta table, without their content.
type deltaCopy struct {
	t       *testing.T
	vectors bool
	files   map[string]*delta.Add
	version int64
}

func newCopy(t *testing.T, vectors bool) *deltaCopy {
	return &deltaCopy{t: t, vectors: vectors, files: map[string]*delta.Add{}}
}

func (c *deltaCopy) plan(sources ...*Source) *Plan {
	p := &Plan{Limits: testLimits, Vectors: c.vectors}
	require.NoError(c.t, p.Compare(c.t.Context(), c.files, sources, func(string) bool { return false }))
	return p
}

// export applies a plan, and checks that nothing is then left to do.
func (c *deltaCopy) export(sources ...*Source) *Plan {
	p := c.plan(sources...)
	for _, add := range p.Remove {
		delete(c.files, add.Path)
	}
	for _, file := range p.Send {
		tags, err := p.Tags(file, c.version)
		require.NoError(c.t, err)
		c.version++
		add := &delta.Add{Path: delta.DataFileName(c.version, make([]byte, 16)), Size: file.Bytes(), Tags: tags}
		c.files[add.Path] = add
		setVector(add, file.Dead())
	}
	for _, kept := range p.UpdateVectors {
		setVector(kept.Add, kept.Dead)
	}
	require.True(c.t, c.plan(sources...).Empty())
	return p
}

func setVector(add *delta.Add, dead *roaring64.Bitmap) {
	add.Vector = nil
	if !dead.IsEmpty() {
		add.Vector = &delta.Vector{StorageType: "u"}
		add.Tags[VectorTag] = delta.PositionsDigest(add.Vector.ID(), dead)
	}
}

// sent names the sources of each new file.
func sent(p *Plan) (files []string) {
	for _, file := range p.Send {
		var names []string
		for _, s := range file.Sources {
			names = append(names, s.Path)
		}
		files = append(files, strings.Join(names, "+"))
	}
	return files
}

func TestSmallFilesAreMergedAndFollowOneLargeFile(t *testing.T) {
	p := newCopy(t, true).export(source("a", 90), source("big", 100), source("b", 90), source("c", 90), source("huge", 500), source("d", 1))
	require.Equal(t, []string{"big", "a+b+c", "d", "huge"}, sent(p))
	require.EqualValues(t, 871, p.Bytes())
}

func TestADeleteSendsOnlyAVector(t *testing.T) {
	c := newCopy(t, true)
	c.export(source("a", 10, 0), source("b", 10, 2))
	p := c.export(source("a", 10, 0, 5), source("b", 10, 2, 3))
	require.Empty(t, p.Send)
	require.Equal(t, []uint64{4, 11}, p.UpdateVectors[0].Dead.ToArray(), "the merged file lacks the rows that were deleted before")
}

func TestWithoutVectorsADeleteSendsItsFileAgain(t *testing.T) {
	c := newCopy(t, false)
	c.export(source("a", 200), source("b", 200))
	p := c.export(source("a", 200, 7), source("b", 200))
	require.Equal(t, []string{"a"}, sent(p))
	require.False(t, p.Send[0].Whole)
	require.Len(t, p.Remove, 1)
}

func TestARevivedRowIsSentOnlyIfTheCopyLacksIt(t *testing.T) {
	for _, vectors := range []bool{true, false} {
		c := newCopy(t, vectors)
		c.export(source("small", 10, 3), source("big", 200, 3))
		want := []string{"big", "small"}
		if vectors {
			want = want[1:]
		}
		require.Equal(t, want, sent(c.export(source("small", 10), source("big", 200))))
	}
}

func TestAMostlyDeadSmallFileIsReplaced(t *testing.T) {
	c := newCopy(t, true)
	c.export(source("a", 10), source("b", 10), source("c", 10))
	require.Empty(t, c.export(source("a", 10), source("b", 10)).Send)
	p := c.export(source("a", 10))
	require.Equal(t, []string{"a"}, sent(p))
	require.Len(t, p.Remove, 1)
}

func TestSmallFilesStayFewAndAreSeldomSentAgain(t *testing.T) {
	const exports = 60
	c, total := newCopy(t, true), int64(0)
	var sources []*Source
	for i := range exports {
		sources = append(sources, source(fmt.Sprint(i), 1))
		total += c.export(sources...).Bytes()
		require.LessOrEqual(t, len(c.files), testLimits.MaxSmallFiles)
	}
	require.Less(t, total, int64(6*exports))
}

func TestForeignAndUnusableFilesAreReplaced(t *testing.T) {
	c, big := newCopy(t, true), source("big", 200)
	c.export(big)
	lost := &Plan{Limits: testLimits, Vectors: true}
	require.NoError(t, lost.Compare(t.Context(), c.files, []*Source{big}, func(string) bool { return true }))
	require.Equal(t, []string{"big"}, sent(lost))

	optimized := &delta.Add{Path: "part-0.parquet", Tags: lost.Remove[0].Tags}
	c.files = map[string]*delta.Add{optimized.Path: optimized}
	p := c.export(big)
	require.Equal(t, []*delta.Add{optimized}, p.Remove)
	require.Equal(t, []string{"big"}, sent(p))
}
