-- From 19, under wal_level = replica, the first logical slot turns logical decoding on.
SELECT pg_create_logical_replication_slot('switch_on', 'pgoutput');
CHECKPOINT;
CREATE TABLE packed (id int PRIMARY KEY, body text);
INSERT INTO packed SELECT i, 'row ' || i FROM generate_series(1, 300) i;
DELETE FROM packed WHERE id % 3 = 0;
REPACK packed;
REPACK (CONCURRENTLY) packed;
SELECT pg_drop_replication_slot('switch_on'), pg_sleep(0.5);
CHECKPOINT;
VACUUM packed;
UPDATE packed SET body = 'clears the visibility map' WHERE id = 1;
