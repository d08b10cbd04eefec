-- The outbox of outbox.sql with a partition for each day, so that `walpost prune` can drop old days
-- whole. It also creates the coming ones, each as wide as the newest.
CREATE TABLE public.outbox (
  id             uuid         NOT NULL DEFAULT gen_random_uuid(),
  aggregatetype  varchar(255) NOT NULL,  -- chooses the topic
  aggregateid    varchar(255) NOT NULL,  -- the key: its events stay in order
  type           varchar(255) NOT NULL,
  payload        jsonb,
  created_at     timestamptz  NOT NULL DEFAULT clock_timestamp(),
  schema_version integer      NOT NULL DEFAULT 1,
  PRIMARY KEY (id, created_at)
) PARTITION BY RANGE (created_at);
CREATE INDEX ON public.outbox (created_at);

-- Takes rows that no day has room for, so that an insert never fails because pruning has stopped.
CREATE TABLE public.outbox_default PARTITION OF public.outbox DEFAULT;

DO $$
DECLARE
  day timestamp;
BEGIN
  FOR n IN 0..7 LOOP
    day := date_trunc('day', now() AT TIME ZONE 'UTC') + n * interval '1 day';
    EXECUTE format('CREATE TABLE public.%I PARTITION OF public.outbox FOR VALUES FROM (%L) TO (%L)',
                   'outbox_p' || to_char(day, 'YYYYMMDD'),
                   day AT TIME ZONE 'UTC', (day + interval '1 day') AT TIME ZONE 'UTC');
  END LOOP;
END $$;

-- A partition has none of the outbox's grants or policies, and needs none to be used through it. So
-- take back what default privileges gave. Where row-level security is in use, also keep out
-- pg_read_all_data, whose members need no grant.
DO $$
DECLARE
  part regclass;
  who  text;
BEGIN
  FOR part IN SELECT inhrelid FROM pg_inherits WHERE inhparent = 'public.outbox'::regclass LOOP
    FOR who IN SELECT DISTINCT CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END
               FROM pg_class, aclexplode(relacl) WHERE oid = part AND grantee <> relowner LOOP
      EXECUTE format('REVOKE ALL ON %s FROM %s', part, who);
    END LOOP;
    IF EXISTS (SELECT FROM pg_class WHERE relrowsecurity)
       AND EXISTS (SELECT FROM pg_auth_members WHERE roleid = 'pg_read_all_data'::regrole) THEN
      EXECUTE format('ALTER TABLE %s ENABLE ROW LEVEL SECURITY', part);
    END IF;
  END LOOP;
END $$;
