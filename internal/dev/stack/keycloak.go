package stack

import (
	"context"
	"crypto/rand"
	"os"
	"os/exec"
	"path/filepath"
)

// Keycloak describes an identity provider, which has only the realm master.
type Keycloak struct {
	URL string
	// Admin and Password sign in to the client admin-cli.
	Admin, Password string
}

// StartKeycloak starts a Keycloak that keeps its realms in memory.
func (d *Description) StartKeycloak(ctx context.Context, dir string) (Keycloak, *Process, error) {
	kc, err := d.Cache.keycloak(ctx)
	if err != nil {
		return Keycloak{}, nil, err
	}
	host, err := FreeAddress()
	if err != nil {
		return Keycloak{}, nil, err
	}
	k := Keycloak{URL: "http://" + host, Admin: "admin", Password: rand.Text()}
	// Without a local cache it would open ports to look for a cluster.
	server := kc("start", "--optimized", "--cache=local", "--http-enabled=true", "--http-host="+loopback, "--http-port="+portOf(host), "--hostname="+k.URL)
	server.Env = append(server.Env, "KC_BOOTSTRAP_ADMIN_USERNAME="+k.Admin, "KC_BOOTSTRAP_ADMIN_PASSWORD="+k.Password)
	p, err := launch(ctx, server, dir, answers(k.URL+"/realms/master", "public_key"))
	return k, p, err
}

// keycloak installs Keycloak and has it build its server, which it would else do at each start. kc returns its commands.
func (c Cache) keycloak(ctx context.Context) (kc func(args ...string) *exec.Cmd, err error) {
	bin, err := c.Bin(ctx, Java)
	if err != nil {
		return nil, err
	}
	home, err := c.unpack(ctx, "keycloak", keycloakPin)
	if err != nil {
		return nil, err
	}
	kc = func(args ...string) *exec.Cmd {
		cmd := exec.Command(filepath.Join(home, "bin", "kc.sh"), args...)
		cmd.Env = append(os.Environ(), "JAVA="+filepath.Join(bin, "java"), "JAVA_OPTS="+quickJIT+" -XX:+UseSerialGC -XX:-UsePerfData -Xms512m -Xmx1g")
		return cmd
	}
	const database = "--db=dev-mem"
	return kc, Cache(home).ensure(ctx, "build", database, func() error { return runQuietly(ctx, kc("build", database)) })
}
