package compact

import (
	"log/slog"

	"lakegate/internal/iceberg/commit"
	"lakegate/internal/iceberg/snapshot"
)

// Move says where a rewrite has put the rows of one data file.
type Move struct {
	From string
	// To are the files that the rows are in now, among others'.
	To []*snapshot.File

	origin origin
}

// Locate finds a row by its position in the old file. A row that was dead when it was copied is nowhere. So is one whose
// record the local disk has lost, which the owner takes for a missing row.
func (m Move) Locate(position int64) (commit.RowLocation, bool) {
	location, err := m.origin.locate(m.To, uint64(position))
	if err != nil {
		slog.Error("a row can't be followed through a sort", "file", m.From, "error", err)
	}
	return location, location.Path != ""
}

func (p *publication) moves() (moves []Move) {
	for path, j := range p.jobs {
		moves = append(moves, j.moveOf(path))
	}
	return moves
}

func (j *job) moves() (moves []Move) {
	for _, source := range j.sources {
		moves = append(moves, j.moveOf(source.Path))
	}
	return moves
}

func (j *job) moveOf(path string) Move { return Move{From: path, To: j.added, origin: j.origins[path]} }
