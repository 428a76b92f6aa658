-- As much of pg_catalog as clients need to list tables, columns and keys, in DuckDB's SQL.

-- For each query, catalog_rows.cc hides these behind temporary tables that have rows.
CREATE TABLE pg_settings (name TEXT, setting TEXT);
CREATE TABLE known_schemas (oid BIGINT, name TEXT);
CREATE TABLE known_relations (oid BIGINT, schema_oid BIGINT, name TEXT, kind TEXT, comment TEXT);
CREATE TABLE known_columns (
  relation BIGINT, number SMALLINT, name TEXT, type BIGINT, modifier INT, is_required BOOL, key_place INT, comment TEXT);

CREATE TYPE regclass AS BIGINT;
CREATE TYPE regtype AS BIGINT;
CREATE TYPE regnamespace AS BIGINT;
CREATE TYPE regproc AS TEXT;
CREATE TYPE name AS TEXT;

CREATE VIEW known_keys AS
SELECT r.oid AS relation, r.schema_oid, r.name || '_pkey' AS name, list(c.number ORDER BY c.key_place) AS numbers,
  list(c.name ORDER BY c.key_place) AS columns
FROM known_relations r JOIN known_columns c ON c.relation = r.oid AND c.key_place > 0 GROUP BY ALL;

CREATE TABLE known_types (oid BIGINT, name TEXT, shown TEXT, size SMALLINT, category TEXT, array_oid BIGINT);
INSERT INTO known_types VALUES
  (16, 'bool', 'boolean', 1, 'B', 1000), (17, 'bytea', 'bytea', -1, 'U', 1001), (19, 'name', 'name', 64, 'S', 1003),
  (20, 'int8', 'bigint', 8, 'N', 1016), (21, 'int2', 'smallint', 2, 'N', 1005), (23, 'int4', 'integer', 4, 'N', 1007),
  (25, 'text', 'text', -1, 'S', 1009), (26, 'oid', 'oid', 4, 'N', 1028), (114, 'json', 'json', -1, 'U', 199),
  (700, 'float4', 'real', 4, 'N', 1021), (701, 'float8', 'double precision', 8, 'N', 1022),
  (1043, 'varchar', 'character varying', -1, 'S', 1015), (1082, 'date', 'date', 4, 'D', 1182),
  (1083, 'time', 'time without time zone', 8, 'D', 1183),
  (1114, 'timestamp', 'timestamp without time zone', 8, 'D', 1115),
  (1184, 'timestamptz', 'timestamp with time zone', 8, 'D', 1185),
  (1700, 'numeric', 'numeric', -1, 'N', 1231), (2950, 'uuid', 'uuid', 16, 'U', 2951);

CREATE VIEW pg_type AS
SELECT oid, name AS typname, 11 AS typnamespace, 10 AS typowner, size AS typlen, 'b' AS typtype,
  category AS typcategory, ',' AS typdelim, 0 AS typrelid, 0 AS typelem, array_oid AS typarray,
  name || 'in' AS typinput, false AS typnotnull, 0 AS typbasetype, -1 AS typtypmod, 0 AS typndims, 0 AS typcollation,
  'p' AS typstorage, NULL::TEXT AS typdefault, NULL::TEXT[] AS typacl
FROM known_types;

CREATE VIEW pg_namespace AS
SELECT oid, name AS nspname, 10 AS nspowner, NULL::TEXT[] AS nspacl
FROM (FROM known_schemas UNION ALL VALUES (11, 'pg_catalog'));

CREATE VIEW pg_class AS
SELECT oid, name AS relname, schema_oid AS relnamespace, 0 AS reltype, 0 AS reloftype, 10 AS relowner, 0 AS relam,
  0 AS reltablespace, 0 AS relpages, -1::FLOAT AS reltuples, 0 AS reltoastrelid, kind = 'r' AS relhasindex,
  'p' AS relpersistence, kind AS relkind, 0 AS relchecks, false AS relhasrules, false AS relhastriggers,
  false AS relhassubclass, false AS relrowsecurity, false AS relforcerowsecurity, true AS relispopulated,
  'd' AS relreplident, false AS relispartition, NULL::TEXT[] AS relacl, NULL::TEXT[] AS reloptions,
  NULL::TEXT AS relpartbound
FROM (SELECT oid, schema_oid, name, kind FROM known_relations
      UNION ALL SELECT relation + 1, schema_oid, name, 'i' FROM known_keys);

CREATE VIEW pg_attribute AS
SELECT relation AS attrelid, c.name AS attname, type AS atttypid, size AS attlen, number AS attnum,
  modifier AS atttypmod, 0 AS attndims, is_required OR key_place > 0 AS attnotnull, false AS atthasdef,
  '' AS attidentity, '' AS attgenerated, false AS attisdropped, true AS attislocal, 0 AS attinhcount,
  0 AS attcollation, 'p' AS attstorage, '' AS attcompression, -1 AS attstattarget, NULL::TEXT[] AS attacl,
  NULL::TEXT[] AS attoptions, NULL::TEXT[] AS attfdwoptions
FROM known_columns c JOIN known_types t ON t.oid = c.type;

CREATE VIEW pg_index AS
SELECT relation + 1 AS indexrelid, relation AS indrelid, len(numbers) AS indnatts, len(numbers) AS indnkeyatts,
  true AS indisunique, false AS indnullsnotdistinct, true AS indisprimary, false AS indisexclusion,
  false AS indisclustered, true AS indisvalid, false AS indisreplident, numbers AS indkey,
  [0 FOR n IN numbers] AS indclass, [0 FOR n IN numbers] AS indoption, NULL::TEXT AS indexprs, NULL::TEXT AS indpred
FROM known_keys;

CREATE VIEW pg_constraint AS
SELECT relation + 2 AS oid, name AS conname, schema_oid AS connamespace, 'p' AS contype, false AS condeferrable,
  false AS condeferred, true AS convalidated, relation AS conrelid, 0 AS contypid, relation + 1 AS conindid,
  0 AS conparentid, 0 AS confrelid, ' ' AS confupdtype, ' ' AS confdeltype, true AS conislocal,
  false AS connoinherit, numbers AS conkey, NULL::SMALLINT[] AS confkey
FROM known_keys;

CREATE VIEW pg_description AS
SELECT oid AS objoid, 1259 AS classoid, 0 AS objsubid, comment AS description FROM known_relations WHERE comment <> ''
UNION ALL SELECT relation, 1259, number, comment FROM known_columns WHERE comment <> '';

CREATE VIEW known_names AS
SELECT r.oid, s.name AS schema, r.name, kind FROM known_relations r JOIN known_schemas s ON s.oid = r.schema_oid;
CREATE VIEW pg_tables AS
SELECT schema AS schemaname, name AS tablename, 'admin' AS tableowner FROM known_names WHERE kind = 'r';
CREATE VIEW pg_matviews AS
SELECT schema AS schemaname, name AS matviewname, 'admin' AS matviewowner FROM known_names WHERE kind = 'm';
CREATE VIEW pg_database AS
SELECT 1 AS oid, 'lake' AS datname, 10 AS datdba, 6 AS encoding, 'c' AS datlocprovider, false AS datistemplate,
  true AS datallowconn, 'C' AS datcollate, 'C' AS datctype, NULL::TEXT AS daticulocale, NULL::TEXT AS daticurules,
  NULL::TEXT[] AS datacl;
CREATE VIEW pg_roles AS SELECT 10 AS oid, 'admin' AS rolname;

-- What Freshet has none of.
CREATE TABLE pg_views (schemaname TEXT, viewname TEXT, viewowner TEXT, definition TEXT);
CREATE TABLE pg_am (oid BIGINT, amname TEXT);
CREATE TABLE pg_attrdef (oid BIGINT, adrelid BIGINT, adnum SMALLINT, adbin TEXT);
CREATE TABLE pg_collation (oid BIGINT, collname TEXT, collnamespace BIGINT);
CREATE TABLE pg_enum (oid BIGINT, enumtypid BIGINT, enumsortorder FLOAT, enumlabel TEXT);
CREATE TABLE pg_inherits (inhrelid BIGINT, inhparent BIGINT, inhseqno INT, inhdetachpending BOOL);
CREATE TABLE pg_opclass (oid BIGINT, opcname TEXT, opcdefault BOOL);
CREATE TABLE pg_proc (oid BIGINT, proname TEXT, pronamespace BIGINT, prokind TEXT, prorettype BIGINT);
CREATE TABLE pg_sequence (
  seqrelid BIGINT, seqstart BIGINT, seqincrement BIGINT, seqmax BIGINT, seqmin BIGINT, seqcache BIGINT, seqcycle BOOL);
CREATE TABLE pg_statistic_ext (oid BIGINT, stxrelid BIGINT, stxname TEXT, stxnamespace BIGINT, stxstattarget INT, stxkind TEXT[]);
CREATE TABLE pg_tablespace (oid BIGINT, spcname TEXT);

CREATE MACRO current_setting(wanted) AS (SELECT setting FROM pg_settings WHERE pg_settings.name = lower(wanted));
CREATE MACRO version() AS 'PostgreSQL ' || current_setting('server_version') || ', as spoken by Freshet ' || freshet_version();
CREATE MACRO current_database() AS 'lake';
CREATE MACRO current_schema() AS 'public';
CREATE MACRO current_schemas(with_implicit) AS ['public'];
CREATE MACRO pg_get_userbyid(id) AS CASE WHEN id = 0 THEN current_setting('session_authorization') ELSE 'admin' END;
CREATE MACRO pg_encoding_to_char(id) AS 'UTF8';

-- A table must be named with its schema. They all count as visible, since clients would otherwise list none.
CREATE MACRO pg_table_is_visible(id) AS true;
CREATE MACRO pg_type_is_visible(id) AS true;
CREATE MACRO pg_collation_is_visible(id) AS true;
CREATE MACRO pg_table_size(id) AS NULL::BIGINT;
CREATE MACRO pg_size_pretty(size) AS NULL::TEXT;

CREATE MACRO to_regclass(wanted) AS (
  SELECT min(n.oid) FROM (SELECT oid, schema, name FROM known_names UNION ALL VALUES (1259, 'pg_catalog', 'pg_class')) n
  WHERE replace(wanted, '"', '') IN (n.name, n.schema || '.' || n.name));
CREATE MACRO to_regtype(wanted) AS (SELECT min(t.oid) FROM known_types t WHERE wanted IN (t.name, t.shown));
CREATE MACRO format_type(id, modifier) AS (SELECT t.shown FROM known_types t WHERE t.oid = id)
  || CASE WHEN id = 1700 AND modifier >= 4 THEN '(' || (modifier - 4) // 65536 || ',' || (modifier - 4) % 65536 || ')' ELSE '' END;
CREATE MACRO quote_ident(word) AS
  CASE WHEN regexp_full_match(word, '[a-z_][a-z0-9_]*') THEN word ELSE '"' || replace(word, '"', '""') || '"' END;
CREATE MACRO col_description(id, place) AS
  (SELECT d.description FROM pg_description d WHERE d.objoid = id AND d.objsubid = place);
CREATE MACRO obj_description(id) AS col_description(id, 0), (id, catalog) AS col_description(id, 0);

CREATE MACRO key_columns(id) AS (SELECT k.columns FROM known_keys k WHERE k.relation = id);
CREATE MACRO key_text(id) AS '(' || array_to_string(key_columns(id), ', ') || ')';
CREATE MACRO pg_get_constraintdef(id) AS 'PRIMARY KEY ' || key_text(id - 2),
  (id, is_pretty) AS 'PRIMARY KEY ' || key_text(id - 2);
CREATE MACRO pg_get_indexdef(id) AS key_text(id - 1),
  (id, place, is_pretty) AS CASE WHEN place = 0 THEN key_text(id - 1) ELSE key_columns(id - 1)[place] END;
CREATE MACRO pg_get_expr(tree, id) AS NULL::TEXT, (tree, id, is_pretty) AS NULL::TEXT;
CREATE MACRO pg_get_viewdef(id) AS NULL::TEXT, (id, is_pretty) AS NULL::TEXT;
CREATE MACRO pg_get_serial_sequence(relation, attribute) AS NULL::TEXT;
CREATE MACRO pg_get_statisticsobjdef_columns(id) AS NULL::TEXT;
CREATE MACRO pg_get_keywords() AS TABLE SELECT keyword_name AS word FROM duckdb_keywords();
