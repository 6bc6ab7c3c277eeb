"""Signing in with a real Keycloak, set up as docs/guides/gateway-access.md says. internal/dev/versions starts it."""

import base64
import json
import subprocess
from urllib.parse import urlsplit

import pytest
import requests
import trino
import trustme

import lakegate
from servers import Gateway, eventually, required, unique

SECRET = "s&=cret"
AUDIENCE = {
    "name": "audience",
    "protocol": "openid-connect",
    "protocolMapper": "oidc-audience-mapper",
    "config": {"included.custom.audience": "lakegate", "access.token.claim": "true"},
}
GRANTS = {
    "reader": {"user": "databricks"},
    "writer": {"user": "etl", "write": True},
    "operator": {"user": "ops", "operator": True},
    "brief": {"user": "brief"},
    "expired": {"user": "expired"},
    "elsewhere": {"user": "elsewhere"},
}
JDBC = """
class SignIn {
    public static void main(String[] url) throws Exception {
        var rows = java.sql.DriverManager.getConnection(url[0]).createStatement().executeQuery("SELECT current_user");
        rows.next();
        System.out.print(rows.getString(1));
        System.exit(0);
    }
}"""


def client(name, lifespan=None, mappers=(AUDIENCE,)):
    attributes = {"access.token.lifespan": str(lifespan)} if lifespan else {}
    settings = {"secret": SECRET, "serviceAccountsEnabled": True, "protocolMappers": mappers, "attributes": attributes}
    return {"clientId": name, **settings}


def claims(token):
    return json.loads(base64.urlsafe_b64decode(token.split(".")[1] + "=="))


def sign_in(issuer, **form):
    reply = requests.post(f"{issuer}/protocol/openid-connect/token", form)
    assert reply.ok, reply.text
    return reply.json()


class Realm:
    def __init__(self):
        self._keycloak, self.name = json.loads(required("LAKEGATE_TEST_KEYCLOAK")), unique("erp")
        self.issuer = f"{self._keycloak['URL']}/realms/{self.name}"
        clients = [
            *map(client, ["reader", "writer", "operator", "unlisted"]),
            client("brief", lifespan=2),
            # Its tokens are born older than the gateway's leeway.
            client("expired", lifespan=-120),
            client("elsewhere", mappers=()),
            {"clientId": "desktop", "publicClient": True, "directAccessGrantsEnabled": True},
        ]
        clients[-1]["protocolMappers"] = [AUDIENCE]
        anna = {"username": "anna", "firstName": "Anna", "lastName": "Nowak", "email": "anna@example.com"}
        anna |= {"enabled": True, "credentials": [{"type": "password", "value": SECRET}]}
        self.admin("POST", "", json={"realm": self.name, "enabled": True, "clients": clients, "users": [anna]})

    def admin(self, method, path, **arguments):
        url, login = (
            self._keycloak["URL"],
            {"username": self._keycloak["Admin"], "password": self._keycloak["Password"]},
        )
        token = sign_in(f"{url}/realms/master", grant_type="password", client_id="admin-cli", **login)["access_token"]
        reply = requests.request(
            method, f"{url}/admin/realms{path}", headers={"Authorization": f"Bearer {token}"}, **arguments
        )
        assert reply.ok, reply.text
        return reply

    def token(self, name):
        form = {"grant_type": "client_credentials", "client_id": name, "client_secret": SECRET}
        return sign_in(self.issuer, **form)["access_token"]

    def annas_tokens(self):
        form = {"grant_type": "password", "client_id": "desktop", "scope": "openid"}
        return sign_in(self.issuer, **form, username="anna", password=SECRET)

    def principal(self, name, secret=SECRET):
        return lakegate.ServicePrincipal.oidc(f"{self.issuer}/protocol/openid-connect/token", name, secret)


@pytest.fixture(scope="module")
def realm():
    return Realm()


@pytest.fixture(scope="module")
def guarded(realm, stack, tmp_path_factory):
    folder = tmp_path_factory.mktemp("oidc-gateway")
    gateway = Gateway(stack.url, folder, trustme.CA())
    gateway.kill()
    principals = {claims(realm.token(name))["sub"]: grant for name, grant in GRANTS.items()}
    principals[claims(realm.annas_tokens()["access_token"])["sub"]] = {"user": "anna"}
    oidc = {"issuer": realm.issuer, "audience": "lakegate", "claim": "sub", "principals": principals}
    (folder / "lakegate.yaml").write_text(json.dumps({"gateway": {"oidc": oidc}}))
    gateway.start()
    yield gateway
    gateway.kill()


def value(gateway, token, sql="SELECT current_user"):
    with gateway.connect(token=token) as conn:
        return conn.sql(sql).to_arrow()[0][0].as_py()


def test_a_client_signs_in_and_renews_its_token(realm, guarded):
    with guarded.connect(token=realm.principal("brief")) as conn:
        bearer = conn._client.transport._bearer
        first = bearer.headers()
        eventually(lambda: bearer.headers() != first)
        assert conn.sql("SELECT current_user").to_arrow()[0][0].as_py() == "brief"
    with pytest.raises(lakegate.AccessError, match="provider refused the application reader: Invalid client"):
        value(guarded, realm.principal("reader", "wrong"))


def test_a_person_signs_in_with_the_access_token_alone(realm, guarded):
    tokens = realm.annas_tokens()
    assert value(guarded, lambda: tokens["access_token"]) == "anna"
    for kind, cause in {"id_token": "not in gateway.oidc.audience", "refresh_token": "not a valid JWT"}.items():
        with pytest.raises(lakegate.AccessError, match=cause):
            value(guarded, tokens[kind])


def test_each_principal_has_its_own_rights(realm, guarded):
    table = f"memory.default.{unique('signed')}"
    write, watch = f"CREATE TABLE {table} AS SELECT 1 AS n", "SELECT count(*) > 0 FROM system.runtime.queries"
    with pytest.raises(lakegate.Error, match="read-only"):
        value(guarded, realm.principal("reader"), write)
    with pytest.raises(lakegate.Error, match="operator"):
        value(guarded, realm.principal("reader"), watch)
    assert value(guarded, realm.principal("operator"), watch)
    assert value(guarded, realm.principal("writer"), write) == 1
    assert value(guarded, realm.principal("reader"), f"TABLE {table}") == 1
    guarded.connect(token=realm.principal("writer")).sql(f"DROP TABLE {table}").to_arrow()


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("unlisted", "not listed in gateway.oidc.principals"),
        ("elsewhere", "not in gateway.oidc.audience"),
        ("expired", "has expired"),
    ],
)
def test_a_genuine_token_is_not_enough(realm, guarded, name, cause):
    with pytest.raises(lakegate.AccessError, match=cause):
        value(guarded, realm.token(name))


def test_stock_clients(realm, guarded, stack, tmp_path, monkeypatch):
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", guarded.ca)
    token = realm.token("reader")
    for auth in (trino.auth.JWTAuthentication(token), trino.auth.BasicAuthentication("me", token)):
        with trino.dbapi.connect(guarded.url, auth=auth) as conn:
            assert conn.cursor().execute("SELECT current_user").fetchall() == [["databricks"]]

    (tmp_path / "SignIn.java").write_text(JDBC)
    url = f"jdbc:trino://{urlsplit(guarded.url).netloc}?SSL=true&SSLTrustStorePath={guarded.ca}&accessToken={token}"
    java = [stack.description["java"], "-XX:TieredStopAtLevel=1", "-cp", stack.jar("io.trino:trino-jdbc:484")]
    assert subprocess.check_output([*java, tmp_path / "SignIn.java", url], text=True) == "databricks"


def test_a_rotated_key_replaces_the_old_one(realm, guarded):
    old, components = realm.token("reader"), f"/{realm.name}/components"
    assert value(guarded, old) == "databricks"
    (key,) = realm.admin("GET", components, params={"name": "rsa-generated"}).json()
    successor = {name: key[name] for name in ("providerId", "providerType", "parentId")}
    realm.admin("POST", components, json={**successor, "name": "next", "config": {"priority": ["200"]}})
    realm.admin("DELETE", f"{components}/{key['id']}")
    new = realm.token("reader")
    assert new.partition(".")[0] != old.partition(".")[0], "the header names another key"

    # The gateway asks for keys at most once in five seconds.
    listing, headers = f"{guarded.url}/api/v1/catalogs", {"Authorization": f"Bearer {new}"}
    with requests.Session() as session:
        session.trust_env = False
        eventually(lambda: session.get(listing, headers=headers, verify=guarded.ca).ok)
    with pytest.raises(lakegate.AccessError, match="not signed with a key that the identity provider publishes"):
        value(guarded, old)
