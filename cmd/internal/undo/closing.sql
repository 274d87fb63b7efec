-- Report the rows that were not as expected, and test the constraints that triggers would have tested.
DO $$
DECLARE
  skipping boolean := (SELECT skip_conflicts FROM pg_temp.walsift_options);
  r record;
  report text;
  broken bigint;
BEGIN
  SELECT sum(total), string_agg(pg_catalog.format('%s: %s to %s%s', relation, total, action, ', with key ' || keys), E'\n' ORDER BY relation::text, action)
  INTO broken, report FROM (
    SELECT id, action, count(*) AS total,
      string_agg('(' || nullif(key, '') || ')', ', ' ORDER BY n) FILTER (WHERE n <= 10) || CASE WHEN count(*) > 10 THEN ' and more' ELSE '' END AS keys
    FROM (SELECT *, row_number() OVER (PARTITION BY id, action ORDER BY length(key), key) AS n FROM pg_temp.walsift_conflicts) AS numbered
    GROUP BY id, action
  ) AS grouped JOIN pg_temp.walsift_tables USING (id);
  IF EXISTS (SELECT FROM pg_temp.walsift_conflicts WHERE matches > 1) THEN
    RAISE EXCEPTION 'a primary key names more than one row, so nothing was changed' USING DETAIL = report;
  ELSIF broken > 0 AND skipping THEN
    RAISE WARNING 'skipped % of the changes, which conflict with later work', broken USING DETAIL = report;
  ELSIF broken > 0 THEN
    RAISE EXCEPTION 'later work conflicts with % of the changes, so nothing was changed', broken
      USING DETAIL = report, HINT = 'These rows are not as the WAL left them. A script made with --skip-conflicts leaves them alone.';
  END IF;

  FOR r IN SELECT * FROM pg_temp.walsift_foreign_keys ORDER BY child::text, conname LOOP
    EXECUTE pg_catalog.format('LOCK TABLE %s, %s IN SHARE MODE', r.child, r.parent);
    EXECUTE r.query INTO broken;
    CONTINUE WHEN broken <= r.broken_before;
    report := pg_catalog.format('the foreign key %I would be broken by %s of the rows of %s', r.conname, broken - r.broken_before, r.child);
    IF r.convalidated OR NOT skipping THEN
      RAISE EXCEPTION '%, so nothing was changed', report USING ERRCODE = 'foreign_key_violation';
    END IF;
    RAISE WARNING '%; it is NOT VALID, so they may have broken it before', report;
  END LOOP;

  FOR r IN
    SELECT c.conname, t.relation, c.conexclop IS NOT NULL AS excludes, k.*, coalesce(pg_get_expr(i.indpred, i.indrelid), 'true') AS predicate,
      CASE WHEN pg_catalog.to_jsonb(i) ->> 'indnullsnotdistinct' = 'true' THEN 0 ELSE i.indnkeyatts END AS least_values
    FROM pg_temp.walsift_tables AS t JOIN pg_constraint AS c ON c.conrelid = t.relation JOIN pg_index AS i ON i.indexrelid = c.conindid, LATERAL (
      SELECT string_agg(e, ', ') AS keys, string_agg(pg_catalog.format('%s AS k%s', e, n), ', ') AS named_keys,
        string_agg(pg_catalog.format('a.k%s OPERATOR(%s.%s) b.k%1$s', n, o.oprnamespace::regnamespace, o.oprname), ' AND ') AS clash
      FROM generate_series(1, i.indnkeyatts::int) AS n LEFT JOIN pg_operator AS o ON o.oid = c.conexclop[n],
        pg_catalog.concat('(', pg_get_indexdef(i.indexrelid, n, false), ')', ' COLLATE ' || nullif(i.indcollation[n - 1], 0)::regcollation::text) AS e
    ) AS k
    WHERE c.condeferrable AND c.contype IN ('p', 'u', 'x') ORDER BY t.relation::text, c.conname
  LOOP
    IF r.excludes THEN
      EXECUTE pg_catalog.format('WITH v AS NOT MATERIALIZED (SELECT ctid AS place, %s FROM ONLY %s WHERE %s) SELECT 1 FROM v AS a, v AS b WHERE a.place <> b.place AND %s LIMIT 1',
        r.named_keys, r.relation, r.predicate, r.clash) INTO broken;
    ELSE
      EXECUTE pg_catalog.format('SELECT 1 FROM ONLY %s WHERE pg_catalog.num_nonnulls(%s) >= %s GROUP BY %2$s HAVING count(*) > 1 LIMIT 1',
        r.relation, r.keys, r.least_values) INTO broken;
    END IF;
    IF broken IS NOT NULL THEN
      RAISE EXCEPTION 'the constraint % of % would be broken, so nothing was changed', r.conname, r.relation USING ERRCODE = 'integrity_constraint_violation';
    END IF;
  END LOOP;
END $$;
