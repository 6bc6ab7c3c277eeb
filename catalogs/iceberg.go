package catalogs

import (
	"cmp"
	"net/url"
	"os"
	"regexp"
	"strings"
)

// A Kind is a value of iceberg.catalog.type.
type Kind string

// The kinds of catalog that lakegate can commit to.
const (
	JDBC Kind = "jdbc"
	Hive Kind = "hive_metastore"
	REST Kind = "rest"
)

// Iceberg is an Iceberg catalog whose files lie on S3. It holds secrets: don't log it.
type Iceberg struct {
	Kind Kind
	S3   S3

	// These describe a JDBC catalog.
	Name           string // the catalog's name within its database
	Database       Postgres
	User, Password string
	Warehouse      string // s3://BUCKET[/PREFIX]

	Metastore Metastore
	REST      RESTServer
}

// Secrets lists the values that no message may show.
func (c Iceberg) Secrets() []string {
	secrets := []string{c.Password, c.S3.SecretKey, c.S3.SessionToken, c.REST.Token, c.REST.ClientSecret}
	for _, values := range c.REST.Header {
		secrets = append(secrets, values...)
	}
	return secrets
}

// S3 says how to reach the object store. The keys are always given: no metadata service is ever asked for them.
type S3 struct {
	Endpoint, Region                   string
	PathStyle                          bool
	AccessKey, SecretKey, SessionToken string
}

var s3Location = regexp.MustCompile(`^s3[an]?://[^/]+`)

// OnS3 reports whether a location is one that lakegate can read and write.
func OnS3(location string) bool { return s3Location.MatchString(location) }

// ReadIceberg reads the file of Trino's Iceberg connector, and reports every problem in it.
func ReadIceberg(path string) (Iceberg, error) {
	f, err := readFile(path)
	if err != nil {
		return Iceberg{}, err
	}
	catalog := f.iceberg()
	return catalog, f.err()
}

// ReadS3 reads only the s3.* keys of a file.
func ReadS3(path string) (S3, error) {
	f, err := readFile(path)
	if err != nil {
		return S3{}, err
	}
	s3 := f.s3()
	return s3, f.err()
}

func (f *file) iceberg() (catalog Iceberg) {
	if !f.expect("connector.name", "iceberg", "name the file of Trino's Iceberg catalog here") {
		return catalog
	}
	kind, ok := f.lookup(kindKey)
	if !ok {
		return catalog
	}
	catalog.Kind = parseKind(kind)
	switch catalog.Kind {
	case JDBC:
		f.jdbc(&catalog)
	case Hive:
		catalog.Metastore = f.metastore()
	case REST:
		catalog.REST = f.rest()
	default:
		f.failf(kindKey, "is %.40q, but must be jdbc, hive_metastore or rest: lakegate commits to no other kind of catalog", kind)
		return catalog
	}
	catalog.S3 = f.s3()
	return catalog
}

const kindKey = "iceberg.catalog.type"

// parseKind reads the value as Trino does, whose default is the metastore.
func parseKind(value string) Kind {
	return cmp.Or(Kind(strings.ReplaceAll(strings.ToLower(value), "-", "_")), Hive)
}

func (f *file) jdbc(catalog *Iceberg) {
	const prefix = "iceberg.jdbc-catalog."
	database, parameters := f.database(prefix + "connection-url")
	catalog.Name, catalog.Database = f.required(prefix+"catalog-name", "lake"), database
	catalog.User = cmp.Or(parameters.Get("user"), f.optional(prefix+"connection-user"))
	catalog.Password = cmp.Or(parameters.Get("password"), f.optional(prefix+"connection-password"))
	catalog.Warehouse = f.required(prefix+"default-warehouse-dir", "s3://BUCKET/warehouse")
	if catalog.Warehouse != "" && !OnS3(catalog.Warehouse) {
		f.failf(prefix+"default-warehouse-dir", "must be an S3 location, such as s3://BUCKET/warehouse")
	}
}

func isWebAddress(text string) bool {
	u, err := url.Parse(text)
	return err == nil && u.Hostname() != "" && u.User == nil && (u.Scheme == "http" || u.Scheme == "https")
}

// s3 reads the settings of Trino's native S3 file system, or those of its older Hadoop one.
func (f *file) s3() S3 {
	key := func(name string) string { return f.first("s3."+name, "hive.s3."+name) }
	s3 := S3{
		Endpoint:  f.optional(key("endpoint")),
		Region:    cmp.Or(f.optional(key("region")), os.Getenv("AWS_REGION"), "us-east-1"),
		PathStyle: f.flag(key("path-style-access")),
	}
	if s3.Endpoint != "" && !isWebAddress(s3.Endpoint) {
		f.failf(key("endpoint"), "must be a URL such as https://minio.example.com:9000, with no user or password")
	}
	if f.values[key("iam-role")] != "" {
		f.failf(key("iam-role"), "lakegate doesn't assume roles: give it a copy of this file with keys that may write to the warehouse")
	}
	if f.values[key("aws-access-key")] == "" && awsKeysInEnvironment() {
		s3.AccessKey, s3.SecretKey = os.Getenv("AWS_ACCESS_KEY_ID"), os.Getenv("AWS_SECRET_ACCESS_KEY")
		s3.SessionToken = os.Getenv("AWS_SESSION_TOKEN")
		return s3
	}
	s3.AccessKey = f.required(key("aws-access-key"), "${ENV:S3_ACCESS_KEY}")
	s3.SecretKey = f.required(key("aws-secret-key"), "${ENV:S3_SECRET_KEY}")
	return s3
}

func awsKeysInEnvironment() bool {
	return os.Getenv("AWS_ACCESS_KEY_ID") != "" && os.Getenv("AWS_SECRET_ACCESS_KEY") != ""
}
