-- For delivery.on_undeliverable: quarantine. `walpost run` creates both tables if its role may.
-- Otherwise run this as the schema's owner, and grant that role SELECT, INSERT, UPDATE and DELETE
-- on them.

-- Events that could not be sent, and the later events of their keys.
CREATE TABLE public.walpost_quarantine (
  relay          text        NOT NULL,
  commit_lsn     pg_lsn      NOT NULL,
  ordinal        bigint      NOT NULL,
  format_version smallint    NOT NULL,
  lane           bytea       NOT NULL,  -- rows of one lane (a topic and key) leave in order
  event_id       text        NOT NULL,
  topic          text        NOT NULL,
  key            bytea,
  record         bytea       NOT NULL,  -- a walpost.ParkedRecord: the rest, as Kafka would get it
  lacks          text        CHECK (lacks IN ('topic', 'content')),  -- what could not be made
  problem        text,                  -- NULL: it is sent as soon as its turn comes
  parked_at      timestamptz NOT NULL DEFAULT now(),
  polled_row     text,                  -- with source: poll, the row to mark when it leaves
  PRIMARY KEY (relay, commit_lsn, ordinal),
  CHECK (lacks IS NULL OR problem IS NOT NULL)
);
-- A key can be longer than an index entry may be.
CREATE INDEX ON public.walpost_quarantine (relay, sha256(lane), commit_lsn, ordinal);
CREATE INDEX ON public.walpost_quarantine (hashtext(polled_row)) WHERE polled_row IS NOT NULL;

-- Each parking raises its relay's mark, which then goes into the checkpoint. So a failover or a
-- restore that loses parked events is noticed.
CREATE TABLE IF NOT EXISTS public.walpost_quarantine_mark (
  relay      text   PRIMARY KEY,
  parked_lsn pg_lsn NOT NULL
);

-- These tables hold events, but have none of the outbox's grants or policies. So take back what
-- default privileges gave, except from roles that can read the log anyway. Where row-level security
-- is in use, also keep out pg_read_all_data, whose members need no grant.
DO $$
DECLARE
  made regclass;
  who  text;
BEGIN
  FOREACH made IN ARRAY '{public.walpost_quarantine, public.walpost_quarantine_mark}'::regclass[] LOOP
    FOR who IN SELECT DISTINCT CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END
               FROM pg_class, aclexplode(relacl) WHERE oid = made AND grantee <> relowner
               AND grantee NOT IN (SELECT oid FROM pg_roles WHERE rolreplication) LOOP
      EXECUTE format('REVOKE ALL ON %s FROM %s CASCADE', made, who);
    END LOOP;
    CONTINUE WHEN NOT EXISTS (SELECT FROM pg_auth_members WHERE roleid = 'pg_read_all_data'::regrole)
      OR (SELECT bool_or(oid = made) IS NOT FALSE FROM pg_class WHERE relrowsecurity);
    EXECUTE format('ALTER TABLE %s ENABLE ROW LEVEL SECURITY', made);
    EXECUTE format('CREATE POLICY walpost_readers ON %s TO %s USING (true)', made,
                   (SELECT string_agg(quote_ident(rolname), ', ') FROM pg_roles
                    WHERE rolreplication OR rolname IN ('rds_replication', current_user)));
  END LOOP;
END $$;
