package catalogs

import (
	"cmp"
	"fmt"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode/utf16"
)

// Trino's versions.
const (
	// OldestTrino is the oldest that lakegate is tested on.
	OldestTrino = 434
	// CurrentTrino is the newest whose keys have been compared with what lakegate renders.
	CurrentTrino = 484
)

// A Change is something that a catalog file needs. It never quotes a secret.
type Change struct {
	Key, Problem, Remedy string
	// Grave is set if, without the change, Trino won't start or will return wrong results.
	Grave bool
	// Manual is set if rendering can't make it.
	Manual bool
	// Secret is set if it takes a secret out of the file.
	Secret bool
}

// Adapted is a catalog file as one version of Trino should have it.
type Adapted struct {
	// Name is the file's, and so the catalog's.
	Name string
	// Text has every key of the original that the version knows, and no secret.
	Text    string
	Changes []Change
	// Unusable says why lakegate couldn't use the original, with the variables that are set now.
	Unusable error
}

// adapter edits a file, and notes why.
type adapter struct {
	*file
	version int
	changes []Change
}

// Adapt reads the file of an Iceberg, PostgreSQL, Oracle or MySQL catalog. It needs none of the variables that the file refers to.
func Adapt(path string, version int) (Adapted, error) {
	f, err := readFile(path)
	if err != nil {
		return Adapted{}, err
	}
	a := &adapter{file: f, version: version}
	var unusable error
	switch connector := f.required("connector.name", "iceberg"); connector {
	case "iceberg":
		_, unusable = ReadIceberg(path)
		a.fileSystem()
		a.catalogKeys()
	case "postgresql":
		_, unusable = ReadPostgres(path)
		a.columns()
	case "oracle", "mysql":
		_, unusable = ReadSource(path)
	case "":
	default:
		f.failf("connector.name", "is %.40q, and lakegate knows only the files of iceberg, postgresql, oracle and mysql", connector)
	}
	if err := f.err(); err != nil {
		return Adapted{}, err
	}
	a.secrets()
	return Adapted{Name: a.catalogName() + ".properties", Text: a.text(), Changes: a.changes, Unusable: unusable}, nil
}

func (a *adapter) catalogName() string {
	return strings.TrimSuffix(filepath.Base(a.path), filepath.Ext(a.path))
}

func (a *adapter) has(key string) bool { return slices.Contains(a.keys, key) }

func (a *adapter) isTrue(key string) bool {
	return strings.EqualFold(strings.TrimSpace(a.values[key]), "true")
}

func (a *adapter) set(key, value string) {
	if !a.has(key) {
		a.keys = append(a.keys, key)
	}
	a.values[key] = value
}

func (a *adapter) remove(key string) {
	a.keys = slices.DeleteFunc(a.keys, func(other string) bool { return other == key })
	delete(a.values, key)
}

// rename keeps the line's position. If the file has the new key too, that one stays.
func (a *adapter) rename(from, to string) {
	if !a.has(to) {
		a.keys[slices.Index(a.keys, from)], a.values[to] = to, a.values[from]
	}
	a.remove(from)
}

func (a *adapter) note(change Change) { a.changes = append(a.changes, change) }

// movedS3Keys are those of Hadoop's S3 file system that mean the same in Trino's own.
var movedS3Keys = []string{
	"endpoint", "region", "path-style-access", "aws-access-key", "aws-secret-key", "iam-role", "role-session-name", "external-id",
	"sts.endpoint", "sts.region", "max-connections", "streaming.part-size",
}

// fileSystem moves the file to Trino's own S3 client, under the name that the version has for it.
func (a *adapter) fileSystem() {
	const oldSwitch, newSwitch = "fs.native-s3.enabled", "fs.s3.enabled"
	want, other := oldSwitch, newSwitch
	if a.version >= CurrentTrino {
		want, other = other, want
	}
	native := a.isTrue(want) || a.isTrue(other)
	if a.has(other) {
		a.note(Change{Key: other, Problem: fmt.Sprintf("Trino %d calls this key %s", a.version, want), Remedy: "Rename it", Grave: other == newSwitch && a.version == OldestTrino})
		a.rename(other, want)
	}
	a.endpointScheme()
	legacy := false
	for _, key := range slices.Clone(a.keys) {
		name, isLegacy := strings.CutPrefix(key, "hive.s3.")
		legacy = legacy || isLegacy
		switch {
		case !isLegacy:
		case slices.Contains(movedS3Keys, name):
			a.rename(key, "s3."+name)
		case name == "ssl.enabled":
			a.remove(key) // The endpoint's scheme says it.
		default:
			a.note(Change{Key: key, Problem: "Trino's own S3 client has no key of this name", Remedy: "Remove it, or write its s3.* counterpart", Manual: true})
		}
	}
	switch {
	case legacy:
		a.note(Change{
			Key: "hive.s3.*", Problem: "these keys belong to Hadoop's S3 client, which current Trino no longer has",
			Remedy: "Name them s3.*, and set " + want + "=true", Grave: a.version >= CurrentTrino,
		})
	case !native:
		a.note(Change{Key: want, Problem: "Trino's own S3 client is off, so it can't use the s3.* keys", Remedy: "Set it to true", Grave: true})
	}
	a.set(want, "true")
	if !a.has("s3.region") {
		a.set("s3.region", "us-east-1")
		a.note(Change{Key: "s3.region", Problem: "without it, Trino's own S3 client looks for a region in its environment, and may not start", Remedy: "Set it; MinIO's default is us-east-1"})
	}
}

// endpointScheme spells out what Hadoop's client takes from another key, and Trino's own requires.
func (a *adapter) endpointScheme() {
	const key = "hive.s3.endpoint"
	if host := strings.TrimSpace(a.values[key]); host != "" && !strings.Contains(host, "://") && !strings.HasPrefix(host, "${") {
		scheme := "https://"
		if a.has("hive.s3.ssl.enabled") && !a.isTrue("hive.s3.ssl.enabled") {
			scheme = "http://"
		}
		a.set(key, scheme+host)
	}
}

// oldestKeys lists all that Trino 434 knows under some prefixes. It refuses to start with any other key there.
var oldestKeys = map[string][]string{
	"iceberg.jdbc-catalog.": {"catalog-name", "connection-password", "connection-url", "connection-user", "default-warehouse-dir", "driver-class"},
	"iceberg.rest-catalog.": {"oauth2.credential", "oauth2.token", "security", "session", "uri", "warehouse"},
	"s3.":                   append([]string{"http-proxy", "http-proxy.secure", "requester-pays", "sse.kms-key-id", "sse.type"}, movedS3Keys...),
}

func (a *adapter) catalogKeys() {
	const driver = "iceberg.jdbc-catalog.driver-class"
	if parseKind(strings.TrimSpace(a.values[kindKey])) == JDBC && !a.has(driver) {
		a.set(driver, "org.postgresql.Driver")
		a.note(Change{Key: driver, Problem: "Trino needs it", Remedy: "Set it to org.postgresql.Driver", Grave: true})
	}
	if a.version != OldestTrino {
		return
	}
	for _, key := range a.keys {
		for prefix, known := range oldestKeys {
			if name, ok := strings.CutPrefix(key, prefix); ok && !slices.Contains(known, name) {
				a.note(Change{Key: key, Problem: "Trino 434 has no such key", Remedy: "Correct or remove it, or name your Trino's version with --trino", Grave: true, Manual: true})
			}
		}
	}
}

func (a *adapter) columns() {
	reader := a.mappings()
	if reader.HidesNumerics {
		a.set("decimal-mapping", "ALLOW_OVERFLOW")
		a.set("decimal-default-scale", "12")
		a.set("decimal-rounding-mode", "HALF_EVEN")
		a.note(Change{Key: "decimal-mapping", Problem: "Trino may silently hide each numeric column that has no precision, keys included", Remedy: ShowNumerics, Grave: true})
	}
	if reader.HidesArrays {
		a.remove("postgresql.experimental.array-mapping")
		a.set("postgresql.array-mapping", "AS_ARRAY")
		a.note(Change{Key: "postgresql.array-mapping", Problem: "Trino silently hides each array column", Remedy: ShowArrays, Grave: true})
	}
}

// The remedies for columns that Trino hides.
const (
	ShowNumerics = "Set decimal-mapping=ALLOW_OVERFLOW, decimal-default-scale=12 and decimal-rounding-mode=HALF_EVEN"
	ShowArrays   = "Set postgresql.array-mapping=AS_ARRAY"
)

var (
	secretKey   = regexp.MustCompile(`(password|secret|secret-key|access-key|account-key|customer-key|json-key|token|credential|headers)$`)
	secretInURL = regexp.MustCompile(`(?i)([?&;](?:ssl)?password=)([^&]+)|(://[^/:@]+:)([^/@]+)(@)`)
	references  = regexp.MustCompile(`^(\$\{[A-Za-z-]+:[^}]+}:?)*$`)
	notInName   = regexp.MustCompile(`[^A-Z0-9]+`)
)

// secrets puts a reference in place of each secret that the file spells out. A URL that holds one goes as a whole.
func (a *adapter) secrets() {
	for _, key := range a.keys {
		value := strings.TrimSpace(a.values[key])
		spelled := secretKey.MatchString(key) && !references.MatchString(value)
		for _, match := range secretInURL.FindAllStringSubmatch(value, -1) {
			secret, _ := url.PathUnescape(match[2] + match[4])
			spelled = spelled || !references.MatchString(cmp.Or(secret, "unreadable"))
		}
		if spelled {
			variable := "LAKEGATE_" + notInName.ReplaceAllString(strings.ToUpper(a.catalogName()+"_"+key), "_")
			a.set(key, "${ENV:"+variable+"}")
			a.note(Change{Key: key, Problem: "the file spells out a secret", Remedy: "Move the value into a variable, and write ${ENV:" + variable + "}", Secret: true})
		}
	}
}

func (a *adapter) text() string {
	var text strings.Builder
	fmt.Fprintf(&text, "# Rendered for Trino %d by `lakegate catalogs render`.\n", a.version)
	for _, key := range a.keys {
		fmt.Fprintf(&text, "%s=%s\n", escape(key, "=: #!"), escape(strings.TrimSpace(a.values[key]), ""))
	}
	return text.String()
}

// escape writes text in ASCII, as Java's properties files have it.
func escape(text, special string) string {
	var escaped strings.Builder
	for _, unit := range utf16.Encode([]rune(text)) {
		switch r := rune(unit); {
		case r < ' ' || r > '~':
			fmt.Fprintf(&escaped, `\u%04x`, unit)
		case r == '\\' || strings.ContainsRune(special, r):
			escaped.WriteString(`\` + string(r))
		default:
			escaped.WriteRune(r)
		}
	}
	return escaped.String()
}
