package silver

import (
	"slices"

	"lakegate/bridge/silver/keyindex"
	"lakegate/internal/iceberg/compact"
	"lakegate/internal/iceberg/snapshot"
)

// maxForwards is how many rewrites are remembered before the index is told where their rows are.
const maxForwards = 16

// forwards track rows through this writer's own compactions. A new row is compacted several times in quick succession, and
// storing each location would cost the index more than the changes themselves do.
//
// They live only in memory. The index checkpoint never lists a file as located while rows reach it by forwarding, so after
// a crash locate reads its keys like those of any unknown file.
type forwards struct {
	// moves are by the fileID of the replaced file, and targets has those of the new ones.
	moves    map[uint64]compact.Move
	targets  map[uint64]bool
	rewrites int
	// relocation is nil unless one is under way.
	relocation *relocation
}

func (f *forwards) clear() {
	f.endRelocation()
	*f = forwards{}
}

func (f *forwards) note(moves []compact.Move) {
	if f.moves == nil {
		f.moves, f.targets = map[uint64]compact.Move{}, map[uint64]bool{}
	}
	if len(moves) > 0 {
		f.rewrites++
	}
	for _, move := range moves {
		f.moves[fileID(move.From)] = move
		for _, file := range move.To {
			f.targets[fileID(file.Path)] = true
		}
	}
}

// follow updates an entry's row location. A row that a compaction has dropped gets file 0.
func (f *forwards) follow(entry keyindex.Entry) keyindex.Entry {
	for move, moved := f.moves[entry.File]; moved; move, moved = f.moves[entry.File] {
		location, found := move.Locate(entry.Row)
		entry.File, entry.Row = 0, location.Position
		if found {
			entry.File = fileID(location.Path)
		}
	}
	return entry
}

// others are the files that no row is forwarded to.
func (f *forwards) others(files []*snapshot.File) []*snapshot.File {
	return slices.DeleteFunc(slices.Clone(files), func(file *snapshot.File) bool { return f.targets[fileID(file.Path)] })
}
