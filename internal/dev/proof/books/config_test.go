//go:build integration

package books

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/stretchr/testify/require"

	"lakegate/internal/dev/site"
	"lakegate/internal/dev/stack"
	"lakegate/internal/dev/workload"
)

func (r *run) configure() {
	s := r.site
	listen, err := stack.FreeAddress()
	require.NoError(r, err)
	r.gateway = "http://" + listen
	require.NoError(r, os.Mkdir(filepath.Join(s.Dir, "gold"), 0o700))
	model := "SELECT * FROM (" + totalsOf("", members, r.silverAt("")) + ") t (label, name, lines, cents, stamps)"
	require.NoError(r, os.WriteFile(filepath.Join(s.Dir, "gold", "trial_balance.sql"), []byte(model), 0o600))
	tables := site.Map{}
	for name := range strings.FieldsFuncSeq(*onTrino, func(c rune) bool { return c == ',' }) {
		tables[name] = site.Map{"engine": "trino"}
	}
	config := site.Map{
		"defaults": site.Map{"interval": "3s", "history": true},
		"tables":   tables,
		"groups":   site.Map{group: site.Map{"tables": []string{"voucher", "voucher_*"}}},
		"trino":    site.Map{"url": s.Stack.Trino},
		"gold":     site.Map{"dir": "gold", "namespace": s.Gold, "interval": "4s"},
		"gateway":  site.Map{"listen": listen, "trino": s.Stack.Trino, "auth": "token"},
		"shares":   site.Map{group: site.Map{"tables": names(members), "every": "1s"}},
		"exports":  []site.Map{{"tables": names(members), "to": s.ExportURL(), "auth": "key", "every": "3s"}},
	}
	if *ungrouped {
		delete(config, "groups")
	}
	require.NoError(r, s.Configure(config))
	token, err := s.Lakegate(r.Context(), nil, "token", "create", "analyst")
	require.NoError(r, err)
	r.token = strings.TrimSpace(token)
	for _, recipient := range []string{"latest", "versioned"} {
		_, err := s.Lakegate(r.Context(), nil, "token", "create", recipient, "--share", group, "--profile", recipient+".share", "--url", r.gateway)
		require.NoError(r, err)
	}

	control := site.Map{
		"kafka":    site.Map{"topics": s.Prefix + `\.(?i:` + s.Schema + `)\..*`},
		"defaults": site.Map{"interval": "1s", "tracks": []string{"a"}},
	}
	if !*ungrouped {
		control["tables"] = site.Map{workload.Journal.Name: site.Map{"whole_transactions": false}}
	}
	require.NoError(r, r.controlSite.Configure(control))
}
