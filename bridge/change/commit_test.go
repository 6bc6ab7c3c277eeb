package change

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestCommitsAreOrderedByPositionAndElseByKafka(t *testing.T) {
	const minute = 60_000_000
	commit := func(position string, time, sent int64) *Commit {
		p, err := ParsePosition(position)
		require.NoError(t, err)
		return &Commit{Position: p, Time: time, Sent: sent}
	}
	for name, c := range map[string]struct {
		a, b *Commit
		want int
	}{
		"nothing comes first":          {&Commit{}, commit("lsn=1 tx=1", 0, 0), -1},
		"Oracle":                       {commit("commit_scn=8 scn=7", 1, 9), commit("commit_scn=9 scn=2", 1, 1), -1},
		"a tie in Oracle":              {commit("commit_scn=9 scn=7 tx=1", 1, 1), commit("commit_scn=9 scn=2 tx=2", 1, 2), 0},
		"PostgreSQL":                   {commit("last_commit=5 lsn=90", 2, 9), commit("last_commit=6 lsn=3", 1, 1), -1},
		"PostgreSQL's first":           {commit("lsn=90 tx=2", 1, 9), commit("last_commit=6 lsn=3", 1, 1), -1},
		"an lsn is no commit":          {commit("lsn=90 tx=2", 1, 1), commit("lsn=3 tx=1", 1, 2), -1},
		"one MySQL transaction":        {commit("file=1 pos=4 gtid_source=1 gtid=7", 1, 1), commit("file=1 pos=9 gtid_source=1 gtid=7", 1, 2), 0},
		"MySQL without GTIDs":          {commit("file=1 pos=900", 1, 9), commit("file=2 pos=4", 1, 1), -1},
		"another MySQL server":         {commit("gtid_source=1 gtid=7", 1, 1), commit("gtid_source=2 gtid=1", 1, 2), -1},
		"SQL Server":                   {commit("commit_lsn=4 commit_slot=1 change_lsn=3", 1, 9), commit("commit_lsn=4 commit_slot=2 change_lsn=1", 1, 1), -1},
		"a restore":                    {commit("commit_scn=9", 1, 1), commit("commit_scn=2", minute, minute), -1},
		"a statement that ran earlier": {commit("commit_scn=2", minute, 1), commit("commit_scn=9", 1, 2), -1},
	} {
		require.Equal(t, c.want, c.a.Compare(c.b), name)
		require.Equal(t, -c.want, c.b.Compare(c.a), name)
	}
}
