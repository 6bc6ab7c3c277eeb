package run

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"lakegate/internal/app/config"
)

func TestAWatchedFileCountsOnceItHasSettled(t *testing.T) {
	f := watchedFile{path: filepath.Join(t.TempDir(), "lakegate.yaml")}
	look := func(content string) bool {
		require.NoError(t, os.WriteFile(f.path, []byte(content), 0o600))
		return f.changed()
	}
	require.Equal(t, []bool{false, true, false, false, false, true, false},
		[]bool{look("first"), look("first"), look("first"), look("sec"), look("second"), look("second"), look("second")})
}

func TestOnlyTheKeysOfTheChosenPartsNeedARestart(t *testing.T) {
	parse := func(text string) *config.Config {
		cfg, err := config.Parse("lakegate.yaml", []byte(text))
		require.NoError(t, err)
		return cfg
	}
	before := parse("kafka: {topics: a}")
	after := parse("{kafka: {topics: a, sasl: {password: hunter2}}, gateway: {max_queries: 3}, track_a: {user: u}, workers: 2, tables: {t: {sla: 1m}}, log: {level: debug}}")
	require.Equal(t, []string{"kafka.sasl.password", "track_a.user", "gateway.max_queries"}, before.NeedRestart(after, nil))
	require.Equal(t, []string{"kafka.sasl.password"}, before.NeedRestart(after, config.Only{config.Exporter}))
}
