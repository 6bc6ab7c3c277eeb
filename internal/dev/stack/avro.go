package stack

import (
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"io"
	"os"
)

// AvroConverter is the class of Apicurio's converter for Kafka Connect.
const AvroConverter = "io.apicurio.registry.utils.converter.AvroConverter"

// AvroPlugin returns a plugin folder with that converter. It adds the service manifest that the converter lacks,
// without which Connect would have to scan every class at each start.
func (c Cache) AvroPlugin(ctx context.Context) (string, error) {
	lib, err := c.Jars(ctx, apicurioPin)
	if err != nil {
		return "", err
	}
	return c.ensureDir(ctx, "avro-plugin", apicurioPin, func(dir string) error {
		var archive bytes.Buffer
		jar := zip.NewWriter(&archive)
		manifest, err := jar.Create("META-INF/services/org.apache.kafka.connect.storage.Converter")
		if err == nil {
			_, err = io.WriteString(manifest, AvroConverter)
		}
		return errors.Join(err, jar.Close(), os.CopyFS(dir, os.DirFS(lib)), writeFiles(dir, map[string]string{"manifest.jar": archive.String()}))
	})
}
