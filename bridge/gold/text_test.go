package gold

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAViewIsWrittenIntoItsReaderOnOneLine(t *testing.T) {
	dir := t.TempDir()
	for name, sql := range map[string]string{
		"inner.view.sql": "SELECT 1.5e-1 AS x -- a remark\nFROM s.a WHERE y >= 'two  spaces';",
		"outer.view.sql": "SELECT inner.x\nFROM gold.inner",
		"plain.view.sql": "SELECT 1",
		"z.sql":          "SELECT *\nFROM gold.outer o,\ngold.plain",
	} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(sql), 0o600))
	}
	models, err := Read(Config{Dir: dir}, "lake")
	require.NoError(t, err)
	whole, err := models[3].inlined("lake", func(m *Model) bool { return m.Name.Table != "plain" })
	require.NoError(t, err)
	require.Equal(t, "SELECT *\nFROM (SELECT inner.x FROM (SELECT 1.5e-1 AS x FROM s.a WHERE y >= 'two  spaces') \"inner\") o,\ngold.plain", whole.sql)
	require.Len(t, whole.references, 2)
}

func TestFaultyFilesAreNamed(t *testing.T) {
	dir := t.TempDir()
	files := map[string][2]string{
		"a.sql":          {"SELECT * FROM gold.b", "gold.a reads gold.b reads gold.a"},
		"b.view.sql":     {"SELECT * FROM lake.gold.a", "gold.a reads gold.b reads gold.a"},
		"empty.sql":      {"-- later\n;", "holds no query"},
		"two.sql":        {"SELECT 1;\nSELECT 2", "line 1: more follows"},
		"create.sql":     {"\nCREATE TABLE x AS SELECT 1", `line 2: it begins with "CREATE"`},
		"open.sql":       {"SELECT\n'x", "line 2: a ' is never closed"},
		"my report.sql":  {"SELECT 1", "its name can't be a table's"},
		"latin.sql":      {"SELECT 'caf\xe9'", "save it as UTF-8"},
		"twin.sql":       {"SELECT 1", "twin.view.sql would be gold.twin too"},
		"twin.view.sql":  {"SELECT 1"},
		"Windows.SQL":    {"\xff\xfeS\x00E\x00L\x00E\x00C\x00T\x00\r\x00\n\x001\x00;\x00"},
		"after.sql":      {"\xef\xbb\xbfSELECT * FROM gold.windows, other.gold.a"},
		".#after.sql":    {"an editor's"},
		"notes.markdown": {"not SQL"},
	}
	for name, file := range files {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(file[0]), 0o600))
	}
	models, err := Read(Config{Dir: dir}, "lake")
	require.NoError(t, err)
	require.Len(t, models, len(files)-3)
	for _, m := range models {
		if want := files[filepath.Base(m.File)][1]; want == "" {
			require.NoError(t, m.problem, m.File)
		} else {
			require.ErrorContains(t, m.problem, want, m.File)
		}
	}

	picked, err := Pick(models, []string{"gold.AFTER"})
	require.NoError(t, err)
	var texts []string
	for _, m := range picked {
		texts = append(texts, strings.Fields(m.sql)[1])
	}
	require.Equal(t, []string{"1", "*"}, texts)
	_, err = Pick(models, []string{"aftr"})
	require.ErrorContains(t, err, "the nearest is after")
	_, err = Read(Config{Dir: t.TempDir()}, "lake")
	require.ErrorContains(t, err, "has no SQL file")
}
