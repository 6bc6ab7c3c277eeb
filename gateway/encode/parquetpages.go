package encode

import (
	"io"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
)

const (
	// A page of fewer rows is too small to learn from, and too small to matter.
	minTrialRows = 500
	trialRows    = 16384
	// Data drifts, so the choice is made again after this many rows.
	retrialRows = 2 << 20
)

// A form is one way to store a column. Its level is zstd's, or 0 for no compression.
type form struct {
	encoding parquet.Encoding
	level    int
}

func at(level int, encodings ...parquet.Encoding) (all []form) {
	for _, encoding := range encodings {
		all = append(all, form{encoding, level})
	}
	return all
}

var (
	plain, dictionary = parquet.Encodings.Plain, parquet.Encodings.RLEDict

	integerForms = at(3, plain, dictionary, parquet.Encodings.DeltaBinaryPacked)
	// Floats have few long repeats, so the quickest level also makes them smallest.
	floatForms = at(1, plain, dictionary, parquet.Encodings.ByteStreamSplit)

	// candidates lists, for each physical type, the encodings that Spark and old pyarrows read too.
	candidates = map[parquet.Type][]form{
		parquet.Types.Int32:             integerForms,
		parquet.Types.Int64:             integerForms,
		parquet.Types.Float:             floatForms,
		parquet.Types.Double:            floatForms,
		parquet.Types.ByteArray:         at(3, plain, dictionary, parquet.Encodings.DeltaLengthByteArray),
		parquet.Types.FixedLenByteArray: at(3, plain, dictionary),
	}
)

const mostCandidates = 3

// A choice gives columns, by their Parquet path, a form. The others are plain and compressed.
type choice map[string]form

// parquetPages picks each column's encoding by writing a sample in every candidate and keeping the smallest.
type parquetPages struct {
	chosen              choice
	sampled, sinceTrial int64
}

func (p *parquetPages) write(w io.Writer, batch arrow.RecordBatch) (err error) {
	rows := min(batch.NumRows(), trialRows)
	if rows >= minTrialRows && (rows >= 2*p.sampled || p.sinceTrial >= retrialRows) {
		if p.chosen, err = choose(batch.NewSlice(0, rows)); err != nil {
			return err
		}
		p.sampled, p.sinceTrial = rows, 0
	}
	p.sinceTrial += batch.NumRows()
	_, err = p.chosen.write(w, batch)
	return err
}

func (c choice) write(w io.Writer, batch arrow.RecordBatch) (*metadata.FileMetaData, error) {
	// A page is read whole, so statistics would be of no use.
	options := []parquet.WriterProperty{parquet.WithStats(false), parquet.WithDictionaryDefault(false)}
	for path, form := range c {
		if form.level == 0 {
			options = append(options, parquet.WithCompressionFor(path, compress.Codecs.Uncompressed))
		} else {
			options = append(options, parquet.WithCompressionLevelFor(path, form.level))
		}
		if form.encoding == dictionary {
			options = append(options, parquet.WithDictionaryFor(path, true))
		} else {
			options = append(options, parquet.WithEncodingFor(path, form.encoding))
		}
	}
	file, err := newParquetFile(w, batch.Schema(), options...)
	if err == nil {
		err = file.Write(batch)
	}
	if err == nil {
		err = file.Close()
	}
	if err != nil {
		return nil, err
	}
	return file.writer.FileMetadata()
}

func choose(sample arrow.RecordBatch) (choice, error) {
	paths, options, err := leaves(sample.Schema())
	if err != nil {
		return nil, err
	}
	best, least := choice{}, map[string]int64{}
	for round := range mostCandidates {
		trial := choice{}
		for path, forms := range options {
			trial[path] = forms[min(round, len(forms)-1)]
		}
		written, err := trial.write(io.Discard, sample)
		if err != nil {
			return nil, err
		}
		for path, form := range trial {
			chunk, err := written.RowGroup(0).ColumnChunk(slices.Index(paths, path))
			if err != nil {
				return nil, err
			}
			if size := chunk.TotalCompressedSize(); round == 0 || size < least[path] {
				if 100*size > 98*chunk.TotalUncompressedSize() {
					form.level = 0 // so small a saving isn't worth either side's time
				}
				best[path], least[path] = form, size
			}
		}
	}
	return best, nil
}

// leaves returns the Parquet columns' paths in order, and the candidates of those that have a choice.
func leaves(schema *arrow.Schema) (paths []string, options map[string][]form, err error) {
	stored, err := pqarrow.ToParquet(storedSchema(schema), parquetProperties(), pqarrow.DefaultWriterProps())
	if err != nil {
		return nil, nil, err
	}
	options = map[string][]form{}
	for i := range stored.NumColumns() {
		column := stored.Column(i)
		if slices.Contains(paths, column.Path()) {
			delete(options, column.Path()) // the column "a.b" and the field b of a can't be told apart
		} else if forms := candidates[column.PhysicalType()]; forms != nil {
			options[column.Path()] = forms
		}
		paths = append(paths, column.Path())
	}
	return paths, options, nil
}
