# shellcheck shell=bash
# What the manual's examples take for granted. A block marked <!-- given: site gateway --> begins with given_site and given_gateway.

events=$CHECKOUT/internal/dev/manual/testdata
export LAKEGATE_URL=http://$LISTEN EDITOR=edit
unset LAKEGATE_TOKEN LAKEGATE_CA
mkdir -p etc/trino

finish() {
	local status=$? job
	for job in $(jobs -p); do kill -9 "$job" || true; done
	wait
	if [ $status != 0 ]; then
		echo "failed: $failed"
		if [ -f lakegate.log ]; then cat lakegate.log; fi
	fi
	psql -q <<-EOF
		SET client_min_messages = error;
		DROP DATABASE IF EXISTS $OWN WITH (FORCE);
		DROP DATABASE IF EXISTS ${OWN}_iceberg;
		DROP DATABASE IF EXISTS ${OWN}_erp WITH (FORCE);
		DROP ROLE IF EXISTS ${OWN}_writer, ${OWN}_reader, ${OWN}_iceberg, ${OWN}_debezium, ${OWN}_source;
	EOF
	exit $status
}
failed=
set -E
trap 'failed=$BASH_COMMAND' ERR
trap finish EXIT

given() { for thing; do "given_$thing"; done; }

given_nothing() { :; }

# The embedded lake, with orders_tab.
given_orders() { lakegate ingest "$events/orders_tab.jsonl" --table orders_tab --history; }

# The same in the stack's lake, which Trino sees, with customers_tab too.
given_site() {
	printf '%s\n' "catalogs: {lake: $LAKE_FILE}" "namespaces: {bronze: $BRONZE, silver: $SILVER}" >lakegate.yaml
	given_orders
	lakegate ingest "$events/customers_tab.jsonl" --table customers_tab
}

# The database that orders_tab's events came from, prepared by the shipped SQL, and the variables of its catalog file.
given_source() {
	export LAKEGATE_SOURCE_URL=jdbc:postgresql://$PGHOST:$PGPORT/${OWN}_erp LAKEGATE_SOURCE_USER=${OWN}_source LAKEGATE_SOURCE_PASSWORD=SOURCE_PASSWORD
	psql -q -v ON_ERROR_STOP=1 <<-EOF
		CREATE DATABASE ${OWN}_erp;
		\\connect ${OWN}_erp
		CREATE SCHEMA ifsapp;
		CREATE TABLE ifsapp.orders_tab (order_no text PRIMARY KEY, contract text, customer_id bigint, qty bigint, state text);
		INSERT INTO ifsapp.orders_tab VALUES ('A-1', 'PL01', 1, 12, 'Open'), ('A-2', 'SE01', 1, 3, 'Closed'), ('A-3', 'PL01', 1, 40, 'Open');
	EOF
	DEBEZIUM_PASSWORD=DEBEZIUM_PASSWORD psql -q -d "${OWN}_erp" -v schema=ifsapp -v role="${OWN}_debezium" -v reader="$LAKEGATE_SOURCE_USER" \
		-f "$CHECKOUT/deploy/debezium/postgresql.sql"
}

# A table that another engine wrote. Trino stands in for Spark, whose tables the exporter's own tests read.
given_invoices() {
	"$PYTHON" - <<-EOF
		import trino
		cursor = trino.dbapi.connect("$TRINO", user="manual").cursor()
		cursor.execute("CREATE SCHEMA lake.$SALES").fetchall()
		cursor.execute("CREATE TABLE lake.$SALES.invoices AS SELECT * FROM (VALUES (1, 9.50), (2, 12.00)) t (id, amount)").fetchall()
	EOF
}

# A record in orders_tab's quarantine, whose id is in ID.
given_quarantine() {
	head -n 1 "$events/orders_tab.jsonl" | sed 's/"op":"c"/"op":"?"/' >bad.jsonl
	if lakegate ingest bad.jsonl --table orders_tab; then return 1; fi
	ID=$(lakegate quarantine list --json | grep -m 1 -oP '"id": ?"\K[^"]+')
	export ID
}

given_token() { lakegate token create analysts; }

# A gateway with TLS, and the variables that its clients read.
given_gateway() {
	openssl req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out ca.pem -subj /CN=lakegate -addext subjectAltName=IP:127.0.0.1 2>/dev/null
	LAKEGATE_TOKEN=$(lakegate token create reader)
	export LAKEGATE_TOKEN LAKEGATE_URL=https://$LISTEN LAKEGATE_CA=$PWD/ca.pem CURL_CA_BUNDLE=$PWD/ca.pem
	lakegate gateway --trino "$TRINO" --listen "$LISTEN" --tls-cert ca.pem --tls-key key.pem &
	await
}

# await waits until the command that was just sent to the background is serving.
await() {
	until (: <"/dev/tcp/${LISTEN/://}") 2>/dev/null && is_ready; do
		kill -0 $!
		sleep 0.2
	done
}

is_ready() {
	case $(jobs %+) in
	*"lakegate share"*) [ -s orders.share ] ;;
	*"lakegate run"*) [ -n "$(lakegate dump orders_tab 2>/dev/null)" ] && [ -n "$(lakegate dump orders_tab --layer track-a 2>/dev/null)" ] ;;
	esac
}

append_to() {
	mkdir -p "$(dirname "$1")"
	cat >>"$1"
}

# edit stands in for $EDITOR, and makes the changes that the page asks for.
edit() {
	case $1 in
	lakegate.env) fill_in ;;
	event.json) sed -i 's/"op":"?"/"op":"c"/' event.json ;;
	*) test -f "$1" ;;
	esac
}

# fill_in gives each variable that init wrote its value, and keeps the session apart from the stack's other users.
fill_in() {
	local names name
	export LAKEGATE_TRACKA_URL=jdbc:postgresql://$PGHOST:$PGPORT/$OWN LAKEGATE_TRACKA_USER=${OWN}_reader LAKEGATE_TRACKA_PASSWORD=READER_PASSWORD
	export LAKEGATE_TRACKA_WRITER_USER=${OWN}_writer LAKEGATE_TRACKA_WRITER_PASSWORD=WRITER_PASSWORD
	if grep -q ^LAKEGATE_SOURCE_URL lakegate.env; then given_source; fi
	names=$(grep -oE '^\w+' lakegate.env)
	for name in $names; do echo "$name='${!name}'"; done >lakegate.env
	for name in $names; do unset "$name"; done
	sed -i -e "s/^kafka:/&\n  group: $OWN/" -e "s/127.0.0.1:8470/$LISTEN/" lakegate.yaml
	sed -i '/^source:$/,/url:/d' lakegate.yaml # no Kafka Connect has made these events
	echo "namespaces: {bronze: $BRONZE, silver: $SILVER}" >>lakegate.yaml
}
