package catalog

// SchemaQuery is a script for psql that prints the schema file of one database. It only
// reads, needs no privilege, and runs on a standby too.
//
// The file is ASCII. Each line is a word, some numbers, and then any names. A name that is
// more than letters, digits and underscores is written as % and its bytes in hex. The
// position in the WAL is taken before any row is read, so that a row's xmax shows whoever
// began to change it before that.
const SchemaQuery = `-- Run this in each database of interest: psql -XqAt DATABASE > FILE
BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;
SET LOCAL search_path = pg_catalog;
SET LOCAL DateStyle = ISO;
SET LOCAL TimeZone = UTC;
SET LOCAL IntervalStyle = postgres;
SET LOCAL extra_float_digits = 3;
SET LOCAL bytea_output = hex;
SET LOCAL lc_monetary = 'C';
SET LOCAL jit = off;
COPY (
  SELECT concat_ws(' ', fields, (
    SELECT string_agg(CASE WHEN name COLLATE "C" ~ '^[A-Za-z0-9_]+$' THEN name
                           ELSE '%' || encode(convert_to(name, getdatabaseencoding()), 'hex') END, ' ' ORDER BY place)
    FROM unnest(names) WITH ORDINALITY AS n (name, place)))
  FROM (
    SELECT 'walsift-schema 1' AS fields, NULL::text[] AS names
    UNION ALL
    SELECT concat_ws(' ', 'server', current_setting('server_version_num')::int / 10000, system_identifier,
             CASE WHEN pg_is_in_recovery() THEN (SELECT timeline_id FROM pg_control_checkpoint())
                  ELSE ('x' || left(pg_walfile_name(pg_current_wal_insert_lsn()), 8))::bit(32)::int END,
             CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn() ELSE pg_current_wal_insert_lsn() END,
             pg_snapshot_xmin(pg_current_snapshot()), pg_snapshot_xmax(pg_current_snapshot())), NULL
    FROM pg_control_system()
    UNION ALL
    SELECT concat_ws(' ', 'database', oid, dattablespace), ARRAY[pg_encoding_to_char(encoding), datname]::text[]
    FROM pg_database WHERE datname = current_database()
    UNION ALL
    SELECT concat_ws(' ', 'catalog', oid, pg_relation_filenode(oid)), NULL
    FROM pg_class WHERE relnamespace = 11
      AND relname IN ('pg_class', 'pg_attribute', 'pg_type', 'pg_enum', 'pg_range', 'pg_index', 'pg_namespace', 'pg_inherits')
    UNION ALL
    SELECT concat_ws(' ', 'schema', oid), ARRAY[nspname::text] FROM pg_namespace
    UNION ALL
    SELECT concat_ws(' ', 'class', ctid, xmin, xmax, oid, relnamespace, relkind, relpersistence, reltablespace, relfilenode,
             reltoastrelid, relrewrite, relnatts), ARRAY[relname::text]
    FROM pg_class WHERE oid >= 16384 AND relpersistence <> 't'
    UNION ALL
    SELECT concat_ws(' ', 'column', a.ctid, a.xmin, a.xmax, attrelid, attnum, atttypid, atttypmod, attlen, attalign,
             attisdropped, ascii(attidentity::text), ascii(attgenerated::text), atthasmissing AND NOT attisdropped),
           ARRAY[attname::text, CASE WHEN atthasmissing AND NOT attisdropped THEN array_to_string(attmissingval, '') END]
    FROM pg_attribute a JOIN pg_class c ON c.oid = attrelid
    WHERE attrelid >= 16384 AND attnum > 0 AND relpersistence <> 't' AND relkind NOT IN ('i', 'I', 't', 'S')
    UNION ALL
    SELECT concat_ws(' ', 'type', ctid, xmin, xmax, oid, typtype, typoutput::oid = 751, typlen, typalign, ascii(typdelim::text),
             typelem, typbasetype, typrelid), ARRAY[typname::text]
    FROM pg_type
    WHERE typisdefined AND (oid >= 16384 OR typtype = 'd' OR typelem IN (SELECT oid FROM pg_type WHERE typtype = 'd'))
    UNION ALL
    SELECT concat_ws(' ', 'label', ctid, xmin, xmax, oid, enumtypid), ARRAY[enumlabel::text] FROM pg_enum
    UNION ALL
    SELECT concat_ws(' ', 'range', ctid, xmin, xmax, rngtypid, rngsubtype, coalesce(to_jsonb(r) ->> 'rngmultitypid', '0')), NULL
    FROM pg_range r WHERE rngtypid >= 16384
    UNION ALL
    SELECT concat_ws(' ', 'key', ctid, xmin, xmax, indexrelid, indrelid, NOT indimmediate, array_to_string(indkey[0:indnkeyatts - 1], ' ')), NULL
    FROM pg_index WHERE indrelid >= 16384 AND indisprimary AND indisvalid
    UNION ALL
    SELECT concat_ws(' ', 'index', indexrelid, indrelid), NULL FROM pg_index WHERE indrelid >= 16384
    UNION ALL
    SELECT concat_ws(' ', 'parent', inhrelid, inhparent), NULL FROM pg_inherits
    UNION ALL
    SELECT 'end', NULL
  ) AS lines
) TO STDOUT;
COMMIT;
`
