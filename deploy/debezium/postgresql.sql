-- Prepares a PostgreSQL 15 or later database for postgresql.json. The server needs wal_level = logical.
-- Run it once as a superuser, with the connector's password in DEBEZIUM_PASSWORD:
--
--   psql -d erp -v schema=ifsapp -v role=debezium -f postgresql.sql

\set ON_ERROR_STOP on
\getenv password DEBEZIUM_PASSWORD
\if :{?password}
\else
DO $$ BEGIN RAISE 'DEBEZIUM_PASSWORD is not set: export the password that the connector is to have'; END $$;
\endif
BEGIN;

CREATE ROLE :"role" LOGIN REPLICATION PASSWORD :'password';
GRANT USAGE ON SCHEMA :"schema" TO :"role";
GRANT SELECT ON ALL TABLES IN SCHEMA :"schema" TO :"role";

-- The only tables that the connector writes to.
CREATE SCHEMA debezium;
CREATE TABLE debezium.signal (id varchar(64) PRIMARY KEY, type varchar(32) NOT NULL, data varchar(2048));
CREATE TABLE debezium.heartbeat (id integer PRIMARY KEY, beat timestamptz NOT NULL);
INSERT INTO debezium.heartbeat VALUES (1, now());
GRANT USAGE ON SCHEMA debezium TO :"role";
GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA debezium TO :"role";

-- Log the whole old row. Without it, a change of key loses the row's large values, and PostgreSQL refuses
-- updates and deletes on a published table that has no primary key. Do the same for each table created later.
SELECT format('ALTER TABLE %I.%I REPLICA IDENTITY FULL', schemaname, tablename)
FROM pg_tables WHERE schemaname = :'schema' \gexec

CREATE PUBLICATION lakegate FOR TABLES IN SCHEMA :"schema", debezium WITH (publish_via_partition_root = true);

COMMIT;
