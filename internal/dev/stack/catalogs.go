package stack

import (
	"context"
	"embed"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// Hive 3.1 is the metastore that most Trino sites run, and the hardest to commit to: it has no compare-and-swap of its own.
const (
	metastorePin    = "org.apache.hive:hive-standalone-metastore:3.1.3:bin:tar.gz"
	metastoreSchema = "scripts/metastore/upgrade/postgres/hive-schema-3.1.0.postgres.sql"
	// hadoopS3Pin comes without its dependency, which is all of Amazon's SDK.
	hadoopS3Pin = "org.apache.hadoop:hadoop-aws:3.3.6"
	postgresPin = "org.postgresql:postgresql:42.7.13"
)

var (
	metastoreNeeds = []string{
		"org.apache.hadoop:hadoop-client-runtime:3.3.6",
		"com.amazonaws:aws-java-sdk-s3:1.12.367",
		"commons-collections:commons-collections:3.2.2",
		"org.slf4j:slf4j-simple:1.7.36",
		postgresPin,
	}
	restCatalogPins = []string{
		"org.apache.iceberg:iceberg-core:1.12.0",
		"org.apache.iceberg:iceberg-core:1.12.0:tests",
		"org.apache.iceberg:iceberg-aws:1.12.0",
		"org.apache.iceberg:iceberg-aws-bundle:1.12.0",
		"org.eclipse.jetty.ee10:jetty-ee10-servlet:12.0.39",
		"org.slf4j:slf4j-simple:2.0.17",
		postgresPin,
	}
)

//go:embed launchers
var launchers embed.FS

// CatalogOptions describes an Iceberg catalog server. One started again with the same options finds its tables.
type CatalogOptions struct {
	// Dir receives its configuration and log.
	Dir string
	// Addr is its HOST:PORT, on loopback.
	Addr string
	// Database is an empty one on the stack's PostgreSQL.
	Database Role
}

// warehouse keeps the files of two servers apart.
func (d *Description) warehouse(o CatalogOptions) string {
	return "s3://" + d.S3.Bucket + "/" + o.Database.Database
}

// StartMetastore starts a Hive Metastore.
func (d *Description) StartMetastore(ctx context.Context, o CatalogOptions) (*Process, error) {
	home, classpath, err := d.Cache.metastore(ctx)
	if err != nil {
		return nil, err
	}
	if _, err := os.Stat(logIn(o.Dir)); errors.Is(err, os.ErrNotExist) {
		psql, err := d.PSQL(ctx, o.Database, "--single-transaction", "--file", filepath.Join(home, metastoreSchema))
		if err == nil {
			err = runQuietly(ctx, psql)
		}
		if err != nil {
			return nil, err
		}
	}
	return d.startCatalog(ctx, o, "Metastore.java", classpath, map[string]string{
		"javax.jdo.option.ConnectionDriverName": "org.postgresql.Driver",
		"javax.jdo.option.ConnectionURL":        o.Database.JDBC(),
		"javax.jdo.option.ConnectionUserName":   o.Database.User,
		"javax.jdo.option.ConnectionPassword":   o.Database.Password,
		"metastore.warehouse.dir":               d.warehouse(o),
		// The defaults name classes that only a full Hive has.
		"metastore.expression.proxy":    "org.apache.hadoop.hive.metastore.DefaultPartitionExpressionProxy",
		"metastore.task.threads.always": "org.apache.hadoop.hive.metastore.events.EventCleanerTask",

		"fs.s3.impl":                      "org.apache.hadoop.fs.s3a.S3AFileSystem",
		"fs.s3a.endpoint":                 d.S3.Endpoint,
		"fs.s3a.endpoint.region":          d.S3.Region,
		"fs.s3a.path.style.access":        "true",
		"fs.s3a.aws.credentials.provider": "org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider",
		"fs.s3a.access.key":               d.S3.AccessKey,
		"fs.s3a.secret.key":               d.S3.SecretKey,
	})
}

// metastore installs Hive's standalone distribution, with Hadoop and a JDBC driver.
func (c Cache) metastore(ctx context.Context) (home string, classpath []string, err error) {
	home, err = c.unpack(ctx, "metastore", metastorePin)
	if err != nil {
		return "", nil, err
	}
	needs, err := c.Jars(ctx, metastoreNeeds...)
	if err != nil {
		return "", nil, err
	}
	hadoopS3, err := c.Jar(ctx, hadoopS3Pin)
	return home, []string{filepath.Join(needs, "*"), hadoopS3, filepath.Join(home, "lib", "*")}, err
}

// StartRESTCatalog starts Iceberg's reference REST catalog, which asks for no login.
func (d *Description) StartRESTCatalog(ctx context.Context, o CatalogOptions) (*Process, error) {
	jars, err := d.Cache.Jars(ctx, restCatalogPins...)
	if err != nil {
		return nil, err
	}
	return d.startCatalog(ctx, o, "RestCatalog.java", []string{filepath.Join(jars, "*")}, map[string]string{
		"uri":                  o.Database.JDBC(),
		"jdbc.user":            o.Database.User,
		"jdbc.password":        o.Database.Password,
		"jdbc.schema-version":  "V1",
		"warehouse":            d.warehouse(o),
		"io-impl":              "org.apache.iceberg.aws.s3.S3FileIO",
		"client.region":        d.S3.Region,
		"s3.endpoint":          d.S3.Endpoint,
		"s3.path-style-access": "true",
		"s3.access-key-id":     d.S3.AccessKey,
		"s3.secret-access-key": d.S3.SecretKey,
	})
}

func (d *Description) startCatalog(ctx context.Context, o CatalogOptions, launcher string, classpath []string, settings map[string]string) (*Process, error) {
	source, err := launchers.ReadFile("launchers/" + launcher)
	if err != nil {
		return nil, err
	}
	// An earlier run's log would say that it is ready.
	if err := writeFiles(o.Dir, map[string]string{launcher: string(source), "server.properties": properties(settings), "server.log": ""}); err != nil {
		return nil, err
	}
	bin, err := d.Cache.Bin(ctx, Java)
	if err != nil {
		return nil, err
	}
	server := exec.Command(filepath.Join(bin, "java"), "-cp", strings.Join(classpath, string(os.PathListSeparator)),
		quickJIT, "-XX:+UseSerialGC", "-XX:-UsePerfData", "-Xmx768m", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", launcher, portOf(o.Addr))
	server.Env = append(os.Environ(), d.Environ()...)
	return launch(ctx, server, o.Dir, logSays(o.Dir, "catalog is listening"))
}

// MetastoreFile is the text of a Trino catalog file for the metastore at HOST:PORT and the stack's MinIO.
func MetastoreFile(addr string) string {
	return "connector.name=iceberg\niceberg.catalog.type=hive_metastore\nhive.metastore.uri=thrift://" + addr + "\n" + minioKeys
}

// RESTCatalogFile is the text of a Trino catalog file for the REST catalog at HOST:PORT and the stack's MinIO.
func RESTCatalogFile(addr string) string {
	return "connector.name=iceberg\niceberg.catalog.type=rest\niceberg.rest-catalog.uri=http://" + addr + "\n" + minioKeys
}

const minioKeys = `fs.hadoop.enabled=false
fs.native-s3.enabled=true
s3.path-style-access=true
s3.endpoint=${ENV:LAKEGATE_S3_ENDPOINT}
s3.region=${ENV:LAKEGATE_S3_REGION}
s3.aws-access-key=${ENV:LAKEGATE_S3_ACCESS_KEY}
s3.aws-secret-key=${ENV:LAKEGATE_S3_SECRET_KEY}
`
