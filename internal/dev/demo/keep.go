package demo

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"lakegate/internal/dev/site"
	"lakegate/internal/dev/stack"
)

// Keep prepares what is still running for a user to explore, and prints how to reach it.
func (d *Demo) Keep(ctx context.Context) error {
	if err := d.runEveryPart(ctx); err != nil {
		return err
	}
	environment, err := d.environment(ctx)
	if err != nil {
		return err
	}
	file := filepath.Join(d.site.Dir, "env.sh")
	if err := os.WriteFile(file, []byte(environment), 0o600); err != nil {
		return err
	}
	_, err = fmt.Fprintf(d.out, `
Everything stays up until Ctrl-C. In this environment every lakegate command works:

%[1]s
To get it in another terminal:

  . %[2]s

Then try:

  lakegate lag
  lakegate doctor
  lakegate cut list --all        # the states in which the group's tables agree
  psql "$SOURCE_URL" -c "UPDATE %[3]s.orders_tab SET rowstate = 'Closed'"    # shows everywhere within seconds
  lakegate query "SELECT rowstate, count(*) FROM %[4]s GROUP BY 1"
  lakegate verify                # every table against the source, with a report for an auditor
  lakegate load orders_tab       # reloads it from the source
  lakegate export orders_tab --to "$EXPORT_URL" --auth key
  python -c 'import lakegate; print(lakegate.connect().sql("SELECT * FROM %[4]s").to_pandas())'

The status page is at %[5]s/ui
It asks for the token  %[6]s
`, environment, file, d.site.Schema, d.silverOrders(), d.gateway, d.token)
	return err
}

// runEveryPart restarts lakegate with a gold model, scheduled exports and checks, so that no command lacks its config.
func (d *Demo) runEveryPart(ctx context.Context) error {
	models := filepath.Join(d.site.Dir, "gold")
	if err := os.Mkdir(models, 0o700); err != nil {
		return err
	}
	model := fmt.Sprintf("SELECT rowstate, count(*) AS lines FROM %s.orders_tab_dedup GROUP BY 1\n", d.site.Silver)
	if err := os.WriteFile(filepath.Join(models, "lines_by_state.sql"), []byte(model), 0o600); err != nil {
		return err
	}
	config := d.config()
	config["source"] = site.Map{"check_every": "1m"}
	config["trino"] = site.Map{"url": d.site.Stack.Trino}
	config["gold"] = site.Map{"dir": "gold", "namespace": d.site.Gold}
	config["exports"] = []site.Map{{"tables": tableNames(), "to": d.site.ExportURL(), "auth": "key", "every": "30s"}}
	if err := d.site.Configure(config); err != nil {
		return err
	}
	d.site.Kill()
	if _, err := d.site.Start(); err != nil {
		return err
	}
	return d.site.Await(ctx, func(ctx context.Context) error {
		_, err := d.site.Lakegate(ctx, d.login(), "query", "SELECT * FROM lake."+d.site.Gold+".lines_by_state")
		return err
	})
}

// environment is a shell script that sets the variables, and enters the folder in which commands find lakegate.yaml.
func (d *Demo) environment(ctx context.Context) (string, error) {
	servers := d.site.Stack
	pythonPath, err := site.PythonPath()
	if err != nil {
		return "", err
	}
	psql, err := servers.PSQL(ctx, d.source.Role)
	if err != nil {
		return "", err
	}
	// A folder of links keeps the rest of those installations off the user's PATH.
	bin := filepath.Join(d.site.Dir, "bin")
	if err := os.Mkdir(bin, 0o700); err != nil {
		return "", err
	}
	for name, program := range map[string]string{"lakegate": d.site.Binary, "python": servers.Python, "psql": psql.Path} {
		if err := os.Symlink(program, filepath.Join(bin, name)); err != nil {
			return "", err
		}
	}
	variables := append(d.site.Environ(), d.login()...)
	variables = append(variables, pythonPath, "SOURCE_URL="+d.source.URL, "TRACKA_URL="+servers.TrackAReader.URL,
		"TRINO_URL="+servers.Trino, "CONNECT_URL="+string(servers.Connect), "EXPORT_URL="+d.site.ExportURL())
	var script strings.Builder
	script.WriteString(stack.Exports(variables))
	fmt.Fprintf(&script, "export PATH=%s:\"$PATH\"\ncd %s\n", stack.ShellQuote(bin), stack.ShellQuote(d.site.Dir))
	return script.String(), nil
}
