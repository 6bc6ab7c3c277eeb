package stack

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// Jar fetches one jar, GROUP:ARTIFACT:VERSION[:CLASSIFIER], without its dependencies, and returns its path.
func (c Cache) Jar(ctx context.Context, coordinate string) (string, error) {
	dir, err := c.maven(ctx, false, []string{coordinate})
	if err != nil {
		return "", err
	}
	return filepath.Join(dir, strings.Join(strings.Split(coordinate, ":")[1:], "-")+".jar"), nil
}

// Jars fetches jars with all that they need at run time, and returns the folder that holds them.
func (c Cache) Jars(ctx context.Context, coordinates ...string) (string, error) {
	return c.maven(ctx, true, coordinates)
}

// unpack fetches a tar.gz, GROUP:ARTIFACT:VERSION:CLASSIFIER:tar.gz, and returns the folder of its contents.
func (c Cache) unpack(ctx context.Context, name, coordinate string) (string, error) {
	return c.ensureDir(ctx, name, coordinate, func(dir string) error {
		fetched, err := c.maven(ctx, false, []string{coordinate})
		if err != nil {
			return err
		}
		if err := os.Mkdir(dir, 0o755); err != nil {
			return err
		}
		parts := strings.Split(coordinate, ":")
		archive := filepath.Join(fetched, strings.TrimSuffix(strings.Join(parts[1:4], "-"), "-")+".tar.gz")
		if err := runQuietly(ctx, exec.Command("tar", "-xzf", archive, "-C", dir, "--strip-components=1")); err != nil {
			return err
		}
		return os.RemoveAll(filepath.Dir(fetched)) // Maven keeps its own copy
	})
}

func (c Cache) maven(ctx context.Context, transitive bool, coordinates []string) (string, error) {
	pom, err := renderPOM(transitive, coordinates)
	if err != nil {
		return "", err
	}
	sum := sha256.Sum256([]byte(pom))
	name := fmt.Sprintf("jars-%s-%x", strings.Split(coordinates[0], ":")[1], sum[:4])
	dir, err := c.ensureDir(ctx, name, pom, func(dir string) error {
		bin, err := c.Bin(ctx, Java)
		if err != nil {
			return err
		}
		if err := writeFiles(dir, map[string]string{"pom.xml": pom}); err != nil {
			return err
		}
		mvn := exec.Command(filepath.Join(bin, "mvn"), "--batch-mode", "--quiet", "--ignore-transitive-repositories",
			"-Dmaven.repo.local="+c.path("maven"), "-Daether.dependencyCollector.impl=bf",
			mavenCopyPlugin+":copy-dependencies", "-DincludeScope=runtime", "-DoutputDirectory=lib")
		mvn.Dir = dir
		mvn.Env = append(os.Environ(), "JAVA_HOME="+filepath.Join(bin, "../lib/jvm"), "MAVEN_OPTS="+mavenOptions())
		return c.runAlone(ctx, "maven", mvn)
	})
	return filepath.Join(dir, "lib"), err
}

// mavenOptions prefers the system's trust store to the one inside conda's Java, which lacks the
// certificate of a company's proxy.
func mavenOptions() string {
	options := quickJIT
	for _, store := range []string{"/etc/ssl/certs/java/cacerts", "/etc/pki/java/cacerts"} {
		if _, err := os.Stat(store); err == nil {
			options += " -Djavax.net.ssl.trustStore=" + store
			break
		}
	}
	return options + " " + os.Getenv("MAVEN_OPTS")
}

func renderPOM(transitive bool, coordinates []string) (string, error) {
	var pom strings.Builder
	pom.WriteString("<project><modelVersion>4.0.0</modelVersion><groupId>lakegate</groupId>" +
		"<artifactId>jars</artifactId><version>1</version><dependencies>\n")
	for _, coordinate := range coordinates {
		parts := strings.Split(coordinate, ":")
		if len(parts) < 3 || len(parts) > 5 || strings.ContainsAny(coordinate, "<>&/") {
			return "", fmt.Errorf("%q is not GROUP:ARTIFACT:VERSION[:CLASSIFIER[:TYPE]]", coordinate)
		}
		pom.WriteString("<dependency>")
		for i, part := range parts {
			tag := [...]string{"groupId", "artifactId", "version", "classifier", "type"}[i]
			fmt.Fprintf(&pom, "<%s>%s</%s>", tag, part, tag)
		}
		if !transitive {
			pom.WriteString("<exclusions><exclusion><groupId>*</groupId><artifactId>*</artifactId></exclusion></exclusions>")
		}
		pom.WriteString("</dependency>\n")
	}
	pom.WriteString("</dependencies></project>\n")
	return pom.String(), nil
}
