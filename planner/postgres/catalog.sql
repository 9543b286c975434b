-- PostgreSQL's catalog, as far as clients read it, over the session's own. Each definition begins a line.

-- What the others are made of.
CREATE VIEW bobbin_pg_relations AS
  SELECT * FROM (
    SELECT table_oid AS oid, table_name AS name, database_name, schema_oid, temporary, 'r' AS kind, column_count,
      has_primary_key OR index_count > 0 AS has_index, check_constraint_count AS checks, comment, NULL AS sql
    FROM duckdb_tables() WHERE NOT internal
    UNION ALL
    SELECT view_oid, view_name, database_name, schema_oid, temporary, 'v', column_count, false, 0, comment, sql
    FROM duckdb_views() WHERE NOT internal)
  WHERE temporary OR database_name = current_database();
CREATE VIEW bobbin_pg_constraints AS
  SELECT 1000000000 + constraint_index AS oid, constraint_name AS name, schema_oid, table_oid, constraint_text AS text,
    lower(constraint_type[1]) AS kind, constraint_column_names AS columns, referenced_table,
    list_transform(constraint_column_indexes, lambda i: (i + 1)::SMALLINT) AS numbers
  FROM duckdb_constraints() WHERE constraint_type <> 'NOT NULL' AND database_name IN ('temp', current_database());

-- Schemas, tables and columns.
CREATE VIEW pg_namespace AS
  SELECT *, 10::BIGINT AS nspowner, NULL::VARCHAR[] AS nspacl FROM (
    SELECT oid, if(database_name = 'temp', 'pg_temp_1', schema_name) AS nspname
    FROM duckdb_schemas() WHERE database_name IN ('temp', current_database())
    UNION ALL VALUES (11, 'pg_catalog'), (13, 'information_schema'));
CREATE VIEW pg_class AS
  SELECT oid, name AS relname, schema_oid AS relnamespace, 0::BIGINT AS reltype, 0::BIGINT AS reloftype,
    10::BIGINT AS relowner, CASE kind WHEN 'r' THEN 2 WHEN 'i' THEN 403 ELSE 0 END::BIGINT AS relam,
    0::BIGINT AS relfilenode, 0::BIGINT AS reltablespace, 0 AS relpages, -1::FLOAT AS reltuples, 0 AS relallvisible,
    0::BIGINT AS reltoastrelid, has_index AS relhasindex, false AS relisshared, if(temporary, 't', 'p') AS relpersistence,
    kind AS relkind, column_count::SMALLINT AS relnatts, checks::SMALLINT AS relchecks, false AS relhasrules,
    oid IN (SELECT table_oid FROM bobbin_pg_constraints WHERE kind = 'f') AS relhastriggers, false AS relhassubclass,
    false AS relrowsecurity, false AS relforcerowsecurity, true AS relispopulated, 'd' AS relreplident,
    false AS relispartition, NULL::VARCHAR[] AS relacl, NULL::VARCHAR[] AS reloptions, NULL::VARCHAR AS relpartbound
  FROM (
    SELECT oid, name, schema_oid, temporary, kind, column_count, has_index, checks FROM bobbin_pg_relations
    UNION ALL
    SELECT oid, name, schema_oid, false, 'i', len(columns), false, 0 FROM bobbin_pg_constraints WHERE kind IN ('p', 'u'));
CREATE VIEW pg_attribute AS
  SELECT table_oid AS attrelid, column_name AS attname, type_oid AS atttypid, size AS attlen,
    column_index::SMALLINT AS attnum, data_type.ends_with(']')::INTEGER AS attndims, modifier AS atttypmod,
    NULL::INTEGER AS attstattarget, size > 0 AS attbyval, 'p' AS attstorage, '' AS attcompression,
    NOT is_nullable AS attnotnull, column_default IS NOT NULL AS atthasdef, false AS atthasmissing, '' AS attidentity,
    '' AS attgenerated, false AS attisdropped, true AS attislocal, 0 AS attinhcount, 0::BIGINT AS attcollation,
    NULL::VARCHAR[] AS attacl, NULL::VARCHAR[] AS attoptions, NULL::VARCHAR[] AS attfdwoptions
  FROM duckdb_columns() JOIN bobbin_pg_columns() USING (table_oid, column_index);
CREATE VIEW pg_attrdef AS
  SELECT table_oid * 10000 + column_index AS oid, table_oid AS adrelid, column_index::SMALLINT AS adnum,
    column_default AS adbin
  FROM duckdb_columns() WHERE column_default IS NOT NULL;
CREATE VIEW pg_description AS
  SELECT oid AS objoid, 1259::BIGINT AS classoid, 0 AS objsubid, comment AS description
  FROM bobbin_pg_relations WHERE comment IS NOT NULL
  UNION ALL
  SELECT table_oid, 1259, column_index, comment FROM duckdb_columns() WHERE comment IS NOT NULL;
CREATE VIEW pg_tables AS
  SELECT nspname AS schemaname, relname AS tablename, current_user AS tableowner, NULL::VARCHAR AS tablespace,
    relhasindex AS hasindexes, false AS hasrules, false AS hastriggers, false AS rowsecurity
  FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace WHERE relkind = 'r';
CREATE VIEW pg_views AS
  SELECT nspname AS schemaname, relname AS viewname, current_user AS viewowner, pg_get_viewdef(c.oid) AS definition
  FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE relkind = 'v';

-- Constraints, and the indexes that stand for keys.
CREATE VIEW pg_constraint AS
  SELECT c.oid, c.name AS conname, c.schema_oid AS connamespace, c.kind AS contype, false AS condeferrable,
    false AS condeferred, true AS convalidated, table_oid AS conrelid, 0::BIGINT AS contypid,
    if(c.kind IN ('p', 'u'), c.oid, 0) AS conindid, 0::BIGINT AS conparentid, coalesce(r.oid, 0) AS confrelid,
    'a' AS confupdtype, 'a' AS confdeltype, 's' AS confmatchtype, true AS conislocal, 0 AS coninhcount,
    false AS connoinherit, numbers AS conkey, NULL::SMALLINT[] AS confkey, NULL::VARCHAR AS conbin
  FROM bobbin_pg_constraints c
  LEFT JOIN bobbin_pg_relations r ON r.schema_oid = c.schema_oid AND lower(r.name) = lower(referenced_table);
CREATE VIEW pg_index AS
  SELECT oid AS indexrelid, table_oid AS indrelid, len(numbers)::SMALLINT AS indnatts, indnatts AS indnkeyatts,
    true AS indisunique, false AS indnullsnotdistinct, kind = 'p' AS indisprimary, false AS indisexclusion,
    true AS indimmediate, false AS indisclustered, true AS indisvalid, true AS indisready, true AS indislive,
    false AS indisreplident, numbers AS indkey, list_transform(numbers, lambda n: 0::BIGINT) AS indcollation,
    indcollation AS indclass, indcollation::int2vector AS indoption, NULL::VARCHAR AS indexprs,
    NULL::VARCHAR AS indpred
  FROM bobbin_pg_constraints WHERE kind IN ('p', 'u');

-- Types and the server.
CREATE VIEW pg_type AS
  SELECT oid, name AS typname, 11::BIGINT AS typnamespace, 10::BIGINT AS typowner, size::SMALLINT AS typlen,
    size BETWEEN 1 AND 8 AS typbyval, 'b' AS typtype, category AS typcategory, false AS typispreferred,
    true AS typisdefined, ',' AS typdelim, 0::BIGINT AS typrelid, element AS typelem, array_oid AS typarray,
    (functions || 'in')::regproc AS typinput, (functions || 'out')::regproc AS typoutput,
    (functions || 'recv')::regproc AS typreceive, (functions || 'send')::regproc AS typsend, 'p' AS typstorage,
    false AS typnotnull, 0::BIGINT AS typbasetype, -1 AS typtypmod, 0 AS typndims, 0::BIGINT AS typcollation,
    NULL::VARCHAR AS typdefault, NULL::VARCHAR[] AS typacl
  FROM (
    SELECT *, 0::BIGINT AS element FROM bobbin_pg_types()
    UNION ALL
    SELECT array_oid, 0, '_' || name, -1, 'A', 'array_', oid FROM bobbin_pg_types());
CREATE VIEW pg_am AS
  FROM (VALUES (2::BIGINT, 'heap', 't'), (403, 'btree', 'i')) AS methods(oid, amname, amtype);
CREATE VIEW pg_database AS
  SELECT database_oid AS oid, database_name AS datname, 10::BIGINT AS datdba, 6 AS encoding, 'c' AS datlocprovider,
    false AS datistemplate, true AS datallowconn, -1 AS datconnlimit, 0::BIGINT AS dattablespace, 'C' AS datcollate,
    'C' AS datctype, NULL::VARCHAR AS daticulocale, NULL::VARCHAR[] AS datacl
  -- Some drivers look only into the database that they asked for, whatever its name.
  FROM (
    SELECT database_oid, database_name FROM duckdb_databases() WHERE NOT internal
    UNION ALL
    SELECT 1, current_setting('bobbin.database') AS asked WHERE asked NOT IN (SELECT database_name FROM duckdb_databases()));
CREATE VIEW pg_roles AS
  SELECT 10::BIGINT AS oid, current_user AS rolname, false AS rolsuper, true AS rolinherit, false AS rolcreaterole,
    false AS rolcreatedb, true AS rolcanlogin, false AS rolreplication, -1 AS rolconnlimit,
    NULL::TIMESTAMPTZ AS rolvaliduntil, false AS rolbypassrls;
CREATE VIEW pg_user AS
  SELECT rolname AS usename, oid AS usesysid, false AS usecreatedb, false AS usesuper FROM pg_roles;

-- What Bobbin has none of.
CREATE VIEW pg_collation AS
  SELECT 0::BIGINT AS oid, '' AS collname, oid AS collnamespace WHERE false;
CREATE VIEW pg_enum AS
  SELECT 0::BIGINT AS oid, oid AS enumtypid, 0::FLOAT AS enumsortorder, '' AS enumlabel WHERE false;
CREATE VIEW pg_extension AS
  SELECT 0::BIGINT AS oid, '' AS extname, oid AS extowner, oid AS extnamespace, '' AS extversion WHERE false;
CREATE VIEW pg_inherits AS
  SELECT 0::BIGINT AS inhrelid, inhrelid AS inhparent, 0 AS inhseqno, false AS inhdetachpending WHERE false;
CREATE VIEW pg_matviews AS
  SELECT '' AS schemaname, '' AS matviewname, '' AS matviewowner, '' AS definition WHERE false;
CREATE VIEW pg_opclass AS
  SELECT 0::BIGINT AS oid, oid AS opcmethod, '' AS opcname, oid AS opcnamespace, oid AS opcintype, true AS opcdefault
  WHERE false;
CREATE VIEW pg_policy AS
  SELECT 0::BIGINT AS oid, '' AS polname, oid AS polrelid, '' AS polcmd, true AS polpermissive,
    NULL::VARCHAR AS polqual, polqual AS polwithcheck, [oid] AS polroles
  WHERE false;
CREATE VIEW pg_publication AS
  SELECT 0::BIGINT AS oid, '' AS pubname, false AS puballtables WHERE false;
CREATE VIEW pg_publication_namespace AS
  SELECT 0::BIGINT AS oid, oid AS pnpubid, oid AS pnnspid WHERE false;
CREATE VIEW pg_publication_rel AS
  SELECT 0::BIGINT AS oid, oid AS prpubid, oid AS prrelid, '' AS prqual, [0::SMALLINT] AS prattrs WHERE false;
CREATE VIEW pg_proc AS
  SELECT 0::BIGINT AS oid, '' AS proname, oid AS pronamespace, oid AS proowner, '' AS prokind, oid AS prorettype,
    [oid] AS proargtypes, proargtypes AS proallargtypes, [''] AS proargnames, [''] AS proargmodes
  WHERE false;
CREATE VIEW pg_range AS
  SELECT 0::BIGINT AS rngtypid, rngtypid AS rngsubtype, rngtypid AS rngmultitypid WHERE false;
CREATE VIEW pg_rewrite AS
  SELECT 0::BIGINT AS oid, '' AS rulename, oid AS ev_class, '' AS ev_enabled WHERE false;
CREATE VIEW pg_statistic_ext AS
  SELECT 0::BIGINT AS oid, oid AS stxrelid, '' AS stxname, oid AS stxnamespace, 0 AS stxstattarget, [''] AS stxkind
  WHERE false;
CREATE VIEW pg_trigger AS
  SELECT 0::BIGINT AS oid, oid AS tgrelid, oid AS tgparentid, '' AS tgname, '' AS tgenabled, false AS tgisinternal,
    oid AS tgconstraint, oid AS tgfoid
  WHERE false;

-- Functions. No subquery mentions a parameter, whose argument's names it could capture.
CREATE MACRO "current_user"() AS current_setting('session_authorization');
CREATE MACRO "session_user"() AS current_user;
CREATE MACRO "current_role"() AS current_user;
CREATE MACRO "user"() AS current_user;
CREATE MACRO pg_get_userbyid(role_id) AS current_user;
CREATE MACRO pg_backend_pid() AS current_setting('bobbin.process_id')::INTEGER;
CREATE MACRO pg_is_in_recovery() AS false;
CREATE MACRO pg_encoding_to_char(number) AS 'UTF8';
CREATE MACRO pg_client_encoding() AS 'UTF8';
CREATE MACRO pg_my_temp_schema() AS (SELECT oid FROM duckdb_schemas() WHERE database_name = 'temp' LIMIT 1);
CREATE MACRO pg_table_is_visible(relation) AS
  relation NOT IN (SELECT table_oid FROM bobbin_pg_columns() WHERE NOT is_visible);
CREATE MACRO to_regclass(given) AS try_cast(given::VARCHAR AS regclass);
CREATE MACRO to_regtype(given) AS try_cast(given::VARCHAR AS regtype);
CREATE MACRO format_type(type_id, type_modifier) AS
  replace(type_id::BIGINT::regtype::VARCHAR, 'numeric', 'numeric' ||
    if(type_modifier::INTEGER >= 4, concat('(', (type_modifier::INTEGER - 4) >> 16, ',', (type_modifier::INTEGER - 4) & 65535, ')'), ''));
CREATE MACRO pg_get_expr(source, relation, pretty := false) AS source::VARCHAR;
CREATE MACRO pg_get_viewdef(relation, pretty := false) AS
  (SELECT map(list(oid), list(regexp_replace(sql, '^.*? AS ', ''))) FROM bobbin_pg_relations)[relation::regclass::BIGINT];
CREATE MACRO pg_get_constraintdef(constraint_id, pretty := false) AS
  (SELECT map(list(oid), list(regexp_replace(text, '^([A-Z ]*[A-Z])\(', '\1 ('))) FROM bobbin_pg_constraints)[constraint_id];
CREATE MACRO pg_get_indexdef(index_id, place := 0, pretty := false) AS
  (SELECT map(list(oid), list(
      list_prepend(format('CREATE UNIQUE INDEX {} USING btree ({})', name, array_to_string(columns, ', ')), columns)))
    FROM bobbin_pg_constraints)[index_id][place + 1];
CREATE MACRO obj_description(object, catalog_name := NULL) AS col_description(object, 0);
CREATE MACRO col_description(relation, place) AS
  (SELECT map(list([objoid, objsubid]), list(description)) FROM pg_description)[[relation::BIGINT, place]];
CREATE MACRO pg_get_serial_sequence(relation, attribute) AS NULL::VARCHAR;
CREATE MACRO pg_get_statisticsobjdef_columns(object) AS NULL::VARCHAR;
CREATE MACRO pg_get_function_result(object) AS NULL::VARCHAR;
CREATE MACRO pg_get_function_arguments(object) AS NULL::VARCHAR;
CREATE MACRO pg_get_triggerdef(object, pretty := false) AS NULL::VARCHAR;
CREATE MACRO pg_get_ruledef(object, pretty := false) AS NULL::VARCHAR;
CREATE MACRO pg_get_partkeydef(relation) AS NULL::VARCHAR;
CREATE MACRO pg_partition_ancestors(relation) AS NULL::BIGINT;
CREATE MACRO pg_partition_ancestors(relation) AS TABLE SELECT 0::BIGINT AS relid, 0::BIGINT AS ordinality WHERE false;
CREATE MACRO pg_relation_is_publishable(relation) AS false;
CREATE MACRO pg_table_size(relation) AS NULL::BIGINT;
CREATE MACRO pg_total_relation_size(relation) AS NULL::BIGINT;
CREATE MACRO array_upper(elements, dimension) AS nullif(len(elements), 0);
CREATE MACRO array_lower(elements, dimension) AS if(len(elements) > 0, 1, NULL);
CREATE MACRO _pg_expandarray(elements) AS unnest(list_transform(elements, lambda x, n: {'x': x, 'n': n}));
CREATE MACRO bobbin_pg_to_timestamp(given, pattern) AS
  strptime(given, (pattern).replace('YYYY', '%Y').replace('MM', '%m').replace('DD', '%d')
    .replace('HH24', '%H').replace('MI', '%n').replace('MS', '%g').replace('SS', '%s').replace('US', '%f')
    .replace('%n', '%M').replace('%s', '%S'))::TIMESTAMPTZ;
CREATE MACRO to_date(given, pattern) AS bobbin_pg_to_timestamp(given, pattern)::DATE;
CREATE MACRO quote_ident(given) AS
  if(regexp_full_match(given, '[a-z_][a-z0-9_]*'), given, '"' || replace(given, '"', '""') || '"');
