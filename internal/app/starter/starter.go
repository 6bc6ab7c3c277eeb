// Package starter makes the files that `lakegate init` writes.
package starter

import (
	_ "embed"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"text/template"

	"lakegate/catalogs"
	"lakegate/internal/settings"
)

// Site describes a new installation.
type Site struct {
	// Lake is jdbc, hive, rest or embedded.
	Lake     string
	NoTrackA bool
	// Source is oracle, postgresql, mysql or none.
	Source  string
	Brokers []string
	Topics  string
	// Trino is a URL, or empty.
	Trino string
}

var kinds = map[string]catalogs.Kind{"jdbc": catalogs.JDBC, "hive": catalogs.Hive, "rest": catalogs.REST, "embedded": ""}

var sourceURLs = map[string]string{
	"oracle":     "jdbc:oracle:thin:@//localhost:1521/IFSPROD",
	"postgresql": "jdbc:postgresql://localhost:5432/erp",
	"mysql":      "jdbc:mysql://localhost:3306",
	"none":       "",
}

//go:embed lakegate.yaml.tmpl
var configText string

var config = template.Must(template.New("").Funcs(template.FuncMap{"quote": quote}).Parse(configText))

// quote prefers YAML's single quotes, in which a backslash needs no escape.
func quote(text string) string {
	if !strconv.CanBackquote(text) {
		return strconv.Quote(text)
	}
	return "'" + strings.ReplaceAll(text, "'", "''") + "'"
}

func (s Site) validate() error {
	var problems []error
	if _, known := kinds[s.Lake]; !known {
		problems = append(problems, fmt.Errorf("--lake %.40s: choose jdbc, hive, rest or embedded", s.Lake))
	}
	if _, known := sourceURLs[s.Source]; !known {
		problems = append(problems, fmt.Errorf("--source-type %.40s: choose oracle, postgresql, mysql or none", s.Source))
	}
	if len(s.Brokers) == 0 || strings.ContainsAny(strings.Join(s.Brokers, ""), "/ @") {
		problems = append(problems, errors.New("--kafka: write each broker as HOST:PORT"))
	}
	if _, err := regexp.Compile(s.Topics); err != nil || s.Topics == "" {
		problems = append(problems, errors.New(`--topics: give a regular expression such as 'ifs\.IFSAPP\..*'`))
	}
	if u, err := url.Parse(s.Trino); s.Trino != "" &&
		(err != nil || u.Host == "" || (u.Scheme != "http" && u.Scheme != "https") || strings.TrimSuffix(s.Trino, "/") != u.Scheme+"://"+u.Host) {
		problems = append(problems, errors.New("--trino: write it as http://HOST:PORT or https://HOST:PORT; a login goes into the config afterwards"))
	}
	return errors.Join(problems...)
}

// Files returns lakegate.yaml, the catalog files that it names and, last, lakegate.env if they refer to any variable.
func (s Site) Files() ([]settings.File, error) {
	if err := s.validate(); err != nil {
		return nil, err
	}
	var text strings.Builder
	if err := config.Execute(&text, s); err != nil {
		return nil, err
	}
	files := []settings.File{{Name: "lakegate.yaml", Text: text.String()}}
	if kind := kinds[s.Lake]; kind != "" {
		files = append(files, settings.File{Name: "lake.properties", Text: catalogs.Shipped(kind)})
	}
	if !s.NoTrackA {
		files = append(files, settings.File{Name: "tracka.properties", Text: catalogs.ShippedTrackA})
	}
	if s.Source != "none" {
		files = append(files, settings.File{Name: "source.properties", Text: catalogs.ShippedSource(s.Source)})
	}
	if text := s.variables(files); text != "" {
		files = append(files, settings.File{Name: "lakegate.env", Text: envHeader + text, Private: true})
	}
	return files, nil
}

const envHeader = `# The values of the references in lakegate.yaml and the catalog files.
# Trino needs those of lake.properties and tracka.properties too, but never LAKEGATE_SOURCE_*.
# Put a value in single quotes if it has a space, a backslash, &, # or $. Keep this file out of version control.
`

// defaultValues leaves the secrets empty.
var defaultValues = map[string]string{
	"LAKEGATE_CATALOG_URL":        "jdbc:postgresql://localhost:5432/iceberg",
	"LAKEGATE_CATALOG_USER":       "iceberg",
	"LAKEGATE_METASTORE_URI":      "thrift://localhost:9083",
	"LAKEGATE_REST_URI":           "http://localhost:8181",
	"LAKEGATE_WAREHOUSE":          "s3://lake/warehouse",
	"LAKEGATE_S3_ENDPOINT":        "http://localhost:9000",
	"LAKEGATE_S3_REGION":          "us-east-1",
	"LAKEGATE_SOURCE_USER":        "lakegate_source",
	"LAKEGATE_TRACKA_URL":         "jdbc:postgresql://localhost:5432/tracka",
	"LAKEGATE_TRACKA_USER":        "tracka_reader",
	"LAKEGATE_TRACKA_WRITER_USER": "tracka_writer",
}

var comment = regexp.MustCompile(`(?m)^\s*#.*$`)

func (s Site) variables(files []settings.File) string {
	values := maps.Clone(defaultValues)
	values["LAKEGATE_SOURCE_URL"] = sourceURLs[s.Source]
	var lines strings.Builder
	for _, file := range files {
		for _, name := range settings.References(comment.ReplaceAllString(file.Text, "")) {
			fmt.Fprintf(&lines, "%s=%s\n", name, values[name])
		}
	}
	return lines.String()
}
