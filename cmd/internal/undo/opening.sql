CREATE TEMPORARY TABLE walsift_conflicts (id bigint, action text, key text COLLATE "C", matches bigint) ON COMMIT DROP;
-- Foreign keys are not checked while triggers are still, so prepare a query that counts the rows that break each.
CREATE TEMPORARY TABLE walsift_foreign_keys ON COMMIT DROP AS
WITH touched AS (
  SELECT relation FROM pg_temp.walsift_tables UNION SELECT pg_partition_ancestors(relation) FROM pg_temp.walsift_tables
)
SELECT c.conname, c.conrelid::regclass AS child, c.confrelid::regclass AS parent, c.convalidated, 0::bigint AS broken_before,
  pg_catalog.format('SELECT count(*) FROM %s %s AS c WHERE pg_catalog.num_nonnulls(%s) >= %s AND ' ||
      CASE WHEN pg_catalog.to_jsonb(c) ->> 'conperiod' = 'true' THEN '((SELECT range_agg(p.%8$I) FROM %5$s %6$s AS p WHERE %7$s) @> c.%9$I) IS NOT TRUE'
        ELSE 'NOT EXISTS (SELECT FROM %s %s AS p WHERE %s)' END,
    (SELECT 'ONLY' FROM pg_class WHERE oid = c.conrelid AND relkind <> 'p'), c.conrelid::regclass,
    k.child_columns, CASE c.confmatchtype WHEN 'f' THEN 1 ELSE cardinality(c.conkey) END,
    (SELECT 'ONLY' FROM pg_class WHERE oid = c.confrelid AND relkind <> 'p'), c.confrelid::regclass,
    k.equal, k.parent_last, k.child_last) AS query
FROM pg_constraint AS c, LATERAL (
  SELECT string_agg(pg_catalog.format('c.%I', ca.attname), ', ') AS child_columns,
    string_agg(pg_catalog.format('p.%I::%s OPERATOR(%s.%s) c.%I::%s%s', pa.attname, format_type(o.oprleft, -1), o.oprnamespace::regnamespace, o.oprname,
      ca.attname, format_type(o.oprright, -1), CASE WHEN pa.attcollation NOT IN (0, ca.attcollation) THEN ' COLLATE ' || pa.attcollation::regcollation::text END), ' AND ') AS equal,
    (array_agg(pa.attname ORDER BY n DESC))[1] AS parent_last, (array_agg(ca.attname ORDER BY n DESC))[1] AS child_last
  FROM generate_subscripts(c.conkey, 1) AS n
  JOIN pg_attribute AS ca ON ca.attrelid = c.conrelid AND ca.attnum = c.conkey[n]
  JOIN pg_attribute AS pa ON pa.attrelid = c.confrelid AND pa.attnum = c.confkey[n]
  JOIN pg_operator AS o ON o.oid = c.conpfeqop[n]
) AS k
WHERE c.contype = 'f' AND c.conparentid = 0 AND pg_catalog.to_jsonb(c) ->> 'conenforced' IS DISTINCT FROM 'false'
  AND (c.conrelid IN (TABLE touched) OR c.confrelid IN (TABLE touched));
DO $$
DECLARE
  r record;
  broken bigint;
BEGIN
  FOR r IN SELECT relation FROM pg_temp.walsift_tables
    WHERE known_columns <> (SELECT count(*) FROM pg_attribute WHERE attrelid = relation AND attnum > 0 AND NOT attisdropped)
  LOOP
    RAISE EXCEPTION 'the columns of % have changed since this script was made', r.relation;
  END LOOP;
  FOR r IN SELECT tgname AS name, relation FROM pg_trigger JOIN pg_temp.walsift_tables ON tgrelid = relation WHERE tgenabled IN ('A', 'R')
    UNION ALL SELECT rulename, relation FROM pg_rewrite JOIN pg_temp.walsift_tables ON ev_class = relation WHERE ev_enabled IN ('A', 'R')
  LOOP
    RAISE WARNING 'the trigger or rule % on % is enabled for replicas, so it will fire', r.name, r.relation;
  END LOOP;
  FOR r IN SELECT * FROM pg_temp.walsift_foreign_keys WHERE NOT convalidated LOOP
    EXECUTE r.query INTO broken;
    UPDATE pg_temp.walsift_foreign_keys SET broken_before = broken WHERE conname = r.conname AND child = r.child;
  END LOOP;
END $$;
