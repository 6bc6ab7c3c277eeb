package settings

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestADurationMayBeginWithDays(t *testing.T) {
	for text, want := range map[string]time.Duration{"90d": 2160 * time.Hour, "1d12h": 36 * time.Hour, "0d": 0, "0": 0, "-5m": -5 * time.Minute} {
		var decoded struct {
			Keep time.Duration `yaml:"keep"`
		}
		require.NoError(t, DecodeYAML("lakegate.yaml", []byte("keep: "+text), &decoded), text)
		require.Equal(t, want, decoded.Keep, text)
	}
	for _, text := range []string{"", "d", "90", "1.5d", "-1d", "1d-1h", "1d5", "1h1d", "106752d", "106751d24h", "99999999999999999999d"} {
		_, err := ParseDuration(text)
		require.ErrorContains(t, err, "or 90d", text)
	}
}
