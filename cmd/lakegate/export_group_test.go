package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"lakegate/exporters/publish"
	"lakegate/internal/iceberg/cut/cuttest"
	"lakegate/internal/iceberg/lake"
	"lakegate/internal/iceberg/laketest"
)

func TestExportAndVerifyAGroupAtACut(t *testing.T) {
	t.Parallel()
	dir, live, closes := t.TempDir(), "file://"+t.TempDir(), "file://"+t.TempDir()
	run := func(want int, line string) string {
		t.Helper()
		status, stdout, stderr := outcome(program(t, dir, strings.Fields(line)...))
		require.Equal(t, want, status, stdout+stderr)
		return stdout + stderr
	}
	ingest := func(table string, id int) {
		file := fmt.Sprint(table, id, ".jsonl")
		require.NoError(t, os.WriteFile(filepath.Join(dir, file), fmt.Appendf(nil, `{"op":"c","before":null,"after":{"id":%d},"source":{}}`, id), 0o644))
		run(exitDone, "ingest "+file+" --key id --table "+table)
	}
	ingest("head", 1)
	ingest("line", 1)
	tables := []lake.Name{{Namespace: "silver", Table: "head_dedup"}, {Namespace: "silver", Table: "line_dedup"}}
	kept := cuttest.Named(t, laketest.Embedded(t, filepath.Join(dir, "lakegate-data")), "orders", "close", tables)
	ingest("head", 2)
	configure := func(more string) {
		require.NoError(t, os.WriteFile(filepath.Join(dir, "lakegate.yaml"), []byte("groups: {orders: {tables: [head, line]}}\n"+more), 0o644))
	}
	configure("")

	require.Contains(t, run(exitDone, "export head * --to "+live), "group orders: recorded the cut "+kept.Origin())
	var report struct {
		Tables []publish.Result
		Cuts   []publish.CutResult
	}
	stdout := run(exitDone, "export silver.h* --json --cut close --to "+closes)
	require.NoError(t, json.NewDecoder(strings.NewReader(stdout)).Decode(&report))
	require.Equal(t, "close", report.Cuts[0].Cut)
	require.EqualValues(t, 1, report.Tables[0].Rows)

	require.Contains(t, run(exitFailed, "export head tail_* --to "+live), `"tail_*" matches no table`)
	require.Contains(t, run(exitFailed, "export bronze.* --cut close --to "+closes), "matches no table")

	configure("exports: [{tables: ['h*'], to: '" + live + "'}]")
	require.Contains(t, run(exitDone, "verify head --only export"), "with 1 row in 1 file, has the rows of snapshot")
	require.Contains(t, run(exitDone, "verify silver.head_dedup --only export --to "+closes), "has the rows of the cut close")
	require.Contains(t, run(exitFailed, "export head --cut close --to "+live), "is a live copy")
	require.Contains(t, run(exitUsage, "export bronze.head --cut close --to "+closes), "is in no group")
}
