SET LOCAL standard_conforming_strings = on;
SET LOCAL DateStyle = 'ISO, YMD';
SET LOCAL TimeZone = 'UTC';
SET LOCAL IntervalStyle = postgres;
SET LOCAL extra_float_digits = 1;
SET LOCAL bytea_output = hex;
SET LOCAL lc_monetary = 'C';
SET LOCAL array_nulls = on;
SET LOCAL xmloption = content;
SET LOCAL row_security = off;
SET LOCAL statement_timeout = 0;
SET LOCAL jit = off;
SET LOCAL client_min_messages = warning;
SET LOCAL session_replication_role = replica;
-- The session's own schemas stay on the path, for the functions that checks and indexes call.
SELECT pg_catalog.set_config('search_path', pg_catalog.rtrim(pg_catalog.concat('pg_catalog, ', pg_catalog.current_setting('search_path')), ', '), true) AS walsift_path \gset
